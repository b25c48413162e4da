"""Notices that a loaded model's file was written to. The weights are mapped from that file."""

from contextlib import suppress
from pathlib import Path

from inglenook_engine.errors import UnavailableError
from inglenook_engine.weights.header import parts_of

Stamp = tuple[int, int, int]
"""A file's inode, size and time of change."""


class FileWatch:
    def __init__(self, path: Path) -> None:
        self._parts = parts_of(path)
        self._stamps = self._stamp()

    def replaced(self) -> bool:
        """Whether the path now holds other contents. A deleted file does not count."""
        return any(self._stamps.get(part) != now for part, now in self._stamp().items())

    def check(self) -> None:
        """Raise if the file was changed in place. A rename over it leaves the old one intact."""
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
