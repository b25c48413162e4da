"""Freezes, tests and wraps the app. It runs in the environment whose engine is to be shipped."""

import shutil
import sys
from importlib import import_module
from pathlib import Path

from .freeze import freeze, program_in
from .places import BUILD, DIST
from .smoke import smoke
from .steps import exit_status, say


def package(*, quick: bool) -> int:
    work = BUILD / ("quick" if quick else "release")
    bundle = freeze(work)
    smoke(program_in(bundle), work / "screenshots", pull=not quick)
    # A quick build may hold an engine for this CPU alone, so it never goes to dist/.
    out = work / "installers" if quick else DIST
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    system = {"win32": ".windows", "darwin": ".macos"}.get(sys.platform, ".linux")
    made: list[Path] = import_module(system, __package__).wrap(bundle, out, quick=quick)
    for path in made:
        say(f"Made {path} ({path.stat().st_size / 1e6:.1f} MB)")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(lambda: package(quick="--quick" in sys.argv)))
