"""Freezes, tests and wraps the app. It runs in the environment whose engine is to be shipped."""

import shutil
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from . import checks
from .driver import App
from .freeze import freeze, program_in
from .models import small_model
from .places import BUILD, DIST
from .steps import exit_status, say, timed


def package(*, quick: bool) -> int:
    work = BUILD / ("quick" if quick else "release")
    with timed("Freezing the app"):
        bundle = freeze(work)
    # On Windows a helper may hold its log for a moment after the app has gone.
    with timed("The smoke test"), TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        app = App(program_in(bundle), Path(scratch, "data"), work / "screenshots")
        small_model(app, again=not quick)
        checks.run_checks(app, (*checks.EVERYWHERE, *checks.BESIDE_THE_SOURCE))
    # A quick build may hold an engine for this CPU alone, so it never goes to dist/.
    out = work / "installers" if quick else DIST
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    system = {"win32": ".windows", "darwin": ".macos"}.get(sys.platform, ".linux")
    with timed("Wrapping the bundle"):
        made: list[Path] = import_module(system, __package__).wrap(bundle, out, quick=quick)
    for path in made:
        say(f"Made {path} ({path.stat().st_size / 1e6:.1f} MB)")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(lambda: package(quick="--quick" in sys.argv)))
