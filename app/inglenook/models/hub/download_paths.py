"""Where a download's files go, and deleting those of one that was not finished."""

import contextlib
import re
import shutil
from pathlib import Path

from filelock import FileLock, Timeout

from inglenook.models import naming


def local_name(path: str) -> str:
    """One harmless file name, on any system, for a path that came from outside."""
    *folders, name = path.split("/")
    if folders and not naming.quantisation_in(name):
        name = f"{folders[-1]}-{name}"
    name = re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)[-150:].strip(".")
    return f"_{name}" if re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d|)(\.|$)", name) else name


def unfinished(folder: Path, name: str) -> Path:
    """The folder for a partial download: hidden, and on the same disk so finishing is a rename."""
    return folder / ".unfinished" / local_name(name)


def discard(work: Path, locks: Path) -> None:
    """Delete what has arrived, unless another download is adding to it."""
    with contextlib.suppress(Timeout), FileLock(locks / f"{work.name}.lock", blocking=False):
        shutil.rmtree(work, ignore_errors=True)
