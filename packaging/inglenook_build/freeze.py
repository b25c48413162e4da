"""Freezes the app, with the engine of the environment that runs this."""

import re
import shutil
import sys
from inspect import ismodule
from pathlib import Path
from pkgutil import resolve_name

from .places import PACKAGING
from .steps import SetupError, run

PATCHED = re.compile(r"numpy|PIL|PySide6|shiboken6|.*\.libs$")
"""Folders whose libraries were rewritten by patchelf, after which `strip` can break them."""


def freeze(work: Path) -> Path:
    """Returns the bundle: a folder, or on macOS the .app."""
    # PyInstaller's own cache would not notice a new data file.
    shutil.rmtree(work, ignore_errors=True)
    places = ("--workpath", work / "work", "--distpath", work)
    spec = PACKAGING / "inglenook.spec"
    run(sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level=WARN", *places, spec)
    warnings = (work / "work" / "inglenook" / "warn-inglenook.txt").read_text("utf-8")
    if missing := missing_imports(warnings):
        raise SetupError(
            f"The app imports {', '.join(missing)}, which the bundle lacks. "
            "Name it in pyproject.toml's dependencies, or take it off UNUSED in contents.py."
        )
    if sys.platform == "darwin":
        return work / "Inglenook.app"
    bundle = work / "inglenook"
    if sys.platform == "linux":
        run("strip", *strippable(bundle / "_internal"))
    return bundle


def strippable(folder: Path) -> list[Path]:
    """Python and many wheels' native modules are mostly debug data."""
    return [
        path
        for path in folder.rglob("*.so*")
        if re.search(r"\.so[.\d]*$", path.name)
        and not path.is_symlink()
        and not PATCHED.match(path.relative_to(folder).parts[0])
    ]


def program_in(bundle: Path) -> Path:
    inside = {"win32": "inglenook.exe", "darwin": "Contents/MacOS/inglenook"}
    return bundle / inside.get(sys.platform, "inglenook")


def missing_imports(warnings: str) -> list[str]:
    """What our own modules import and would not find. Many import on first use, and fail late."""
    lines = re.findall(r"^\w+ module named '?([\w.]+)'? - imported by (.*)", warnings, re.MULTILINE)
    return [
        name
        for name, importers in lines
        if re.search(r"(^|, )inglenook", importers)
        # Parts of the standard library are for other systems.
        and name.partition(".")[0] not in sys.stdlib_module_names
        and not is_inside_a_module(name)
    ]


def is_inside_a_module(name: str) -> bool:
    """PyInstaller cannot see into a native module, and reports its functions as missing."""
    try:
        return not ismodule(resolve_name(name))
    except (ImportError, AttributeError):
        return False
