"""Temporary files and folders that do not pile up when the process that made them is killed."""

import functools
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NAME = re.compile(r"\.inglenook-(?P<process>\d{1,9})-[0-9a-f]{32}\.tmp")


@contextmanager
def scratch_path(folder: Path) -> Iterator[Path]:
    """An unused path in `folder`. What is left there goes when the block ends, or after a kill,
    when the next process asks for a path in that folder."""
    _remove_abandoned(folder)
    path = folder / f".inglenook-{os.getpid()}-{uuid.uuid4().hex}.tmp"
    try:
        yield path
    finally:
        _remove(path)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A new, private folder among the system's temporary files."""
    with scratch_path(Path(tempfile.gettempdir())) as path:
        path.mkdir(0o700)
        yield path


@functools.cache  # Once is enough, and an export writes thousands of files to one folder.
def _remove_abandoned(folder: Path) -> None:
    for path in folder.glob(".inglenook-*.tmp"):
        import psutil

        if (name := _NAME.fullmatch(path.name)) and not psutil.pid_exists(int(name["process"])):
            _remove(path)


def _remove(path: Path) -> None:
    with suppress(OSError):  # It may be gone already, or be another user's.
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
