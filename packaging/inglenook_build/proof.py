"""Proves each way to install on Linux: the installers on a bare system, a wheel, and git."""

import argparse
import os
import shutil
import sys
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from . import bare_system, checks, desktop, pip_installs
from .clean_root import CleanRoot, InstalledApp
from .driver import App
from .places import BUILD, program
from .steps import SetupError, exit_status, say, timed
from .system import DistroPackage

TOOLS = {
    "debootstrap": DistroPackage("debootstrap", "debootstrap", "debootstrap"),
    "qemu-x86_64-static": DistroPackage("qemu-user-static", "qemu-user-static", "qemu-user-static"),
    "weston": DistroPackage("weston", "weston", "weston"),
}
WITH_PIP = {"wheel": pip_installs.from_a_wheel, "git": pip_installs.from_git}
PIP_CHECKS = (
    *checks.EVERYWHERE,
    *checks.BESIDE_THE_SOURCE,
    pip_installs.explains_that_it_has_no_rpc,
)
SHOTS = BUILD / "proof"


def prove_deb(only: Collection[str], *, reuse: bool) -> None:
    if os.geteuid():
        raise SetupError("The .deb is proved in a chroot, so this must be run as root.")
    desktop.need(TOOLS)
    root = CleanRoot()
    if not (reuse and root.outside(bare_system.BUNDLE).exists()):
        with timed("Installing the .deb on a bare Debian"):
            bare_system.install_deb(root)
    app = InstalledApp(root, "/usr/bin/inglenook", shots=SHOTS / "deb")
    checks.run_checks(app, checks.EVERYWHERE, only)
    for step in bare_system.STEPS:
        if not only or step.__name__ in only:
            with timed(step.__name__):
                step(app)


def prove_pip(way: str, only: Collection[str], *, reuse: bool) -> None:
    venv = BUILD / f"from-{way}"
    if not (reuse and program(venv, "inglenook").exists()):
        with timed(f"Installing from {way} with pip"):
            WITH_PIP[way](venv)
    with TemporaryDirectory() as scratch:
        app = App(program(venv, "inglenook"), Path(scratch, "data"), SHOTS / way)
        checks.run_checks(app, PIP_CHECKS, only)


def main() -> int:
    ways = ["deb", *WITH_PIP]
    names = [each.__name__ for each in (*PIP_CHECKS, *bare_system.STEPS)]
    parser = argparse.ArgumentParser("prove", description=__doc__)
    parser.add_argument("--way", nargs="+", choices=ways, default=ways, help="by default, all")
    parser.add_argument(
        "--only", nargs="+", choices=names, default=(), metavar="STEP", help="of %(choices)s"
    )
    parser.add_argument("--reuse", action="store_true", help="keep what the last run installed")
    options = parser.parse_args()
    # With this set, an installation could import the checkout's code in place of its own.
    os.environ.pop("PYTHONPATH", None)
    for way in options.way:
        if not options.only:
            shutil.rmtree(SHOTS / way, ignore_errors=True)
        with timed(f"Proving the {way} install"):
            if way == "deb":
                prove_deb(options.only, reuse=options.reuse)
            else:
                prove_pip(way, options.only, reuse=options.reuse)
    say(f"All that was asked is proved. Look at the screenshots in {SHOTS}.")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
