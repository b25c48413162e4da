"""Notices that a loaded model's file was written to. The weights are mapped from that file."""

import time
from contextlib import suppress
from pathlib import Path

from inglenook_engine.errors import UnavailableError
from inglenook_engine.weights.header import parts_of

Stamp = tuple[int, int, int]
"""A file's inode, size and time of change."""
_CHECK_SECONDS = 0.1
"""Reading a stamp for every token would slow a reply, most of all from a network drive."""


class FileWatch:
    def __init__(self, path: Path) -> None:
        self._parts = parts_of(path)
        self._stamps = self._stamp()
        self._due = 0.0

    def replaced(self) -> bool:
        """Whether the path now holds other contents. A deleted file does not count."""
        return any(self._stamps.get(part) != now for part, now in self._stamp().items())

    def check(self, at_once: bool) -> None:
        """Raise if the file was changed in place. A rename over it leaves the old one intact.

        Unless `at_once`, a check that closely follows another is skipped.
        """
        if not at_once and time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _CHECK_SECONDS
        for part, now in self._stamp().items():
            if (before := self._stamps.get(part, now)) != now and before[0] == now[0]:
                raise UnavailableError(
                    f"{part} was changed while the model was loaded. Try again, to load it afresh."
                )

    def _stamp(self) -> dict[Path, Stamp]:
        stamps = {}
        for part in self._parts:
            with suppress(OSError):
                status = part.stat()
                stamps[part] = status.st_ino, status.st_size, status.st_mtime_ns
        return stamps
