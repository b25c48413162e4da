"""Temporary files and folders that do not pile up when the process that made them is killed."""

import functools
import hashlib
import os
import re
import shutil
import socket
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NAME = re.compile(r"\.inglenook-[0-9a-f]{8}-(?P<process>[0-9]{1,9})-[0-9a-f]{32}\.tmp")


@contextmanager
def scratch_path(folder: Path) -> Iterator[Path]:
    """An unused path in `folder`. What is left there goes when the block ends, or after a kill,
    when the next process asks for a path in that folder."""
    _remove_abandoned(folder)
    path = folder / f".inglenook-{_machine()}-{os.getpid()}-{uuid.uuid4().hex}.tmp"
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


def _machine() -> str:
    """A mark for this computer, or this container. A folder may be shared with others, whose
    running processes would look dead from here."""
    namespace = os.path.realpath("/proc/self/ns/pid").rpartition("pid")[2]  # Empty unless on Linux.
    return hashlib.sha256(os.fsencode(socket.gethostname() + namespace)).hexdigest()[:8]


@functools.cache  # Once is enough, and an export writes thousands of files to one folder.
def _remove_abandoned(folder: Path) -> None:
    for path in folder.glob(f".inglenook-{_machine()}-*.tmp"):
        import psutil

        if (name := _NAME.fullmatch(path.name)) and not psutil.pid_exists(int(name["process"])):
            _remove(path)


def _remove(path: Path) -> None:
    with suppress(OSError):  # It may be gone already, or be another user's.
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
