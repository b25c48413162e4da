"""The folders that set-up reads and writes."""

import os
import sys
from pathlib import Path

PACKAGING = Path(__file__).resolve().parents[1]
ROOT = PACKAGING.parent
CONSTRAINTS = PACKAGING / "constraints.txt"
VENV = ROOT / ".venv"
BUILD = ROOT / "build"
DIST = ROOT / "dist"


def cache() -> Path:
    """Slow things that every checkout shares, such as built engines."""
    if moved := os.environ.get("INGLENOOK_BUILD_CACHE"):
        return Path(moved).absolute()
    if sys.platform == "win32":
        usual = Path(os.environ["LOCALAPPDATA"])
    elif sys.platform == "darwin":
        usual = Path.home() / "Library" / "Caches"
    else:
        usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return usual / "inglenook-build"


def program(venv: Path, name: str) -> Path:
    return venv / "Scripts" / f"{name}.exe" if sys.platform == "win32" else venv / "bin" / name
