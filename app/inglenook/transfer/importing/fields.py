"""Reading another app's JSON, in which any field may be missing, null or of another type."""

from datetime import UTC, datetime
from typing import Any

LATEST = 1e11
"""A larger timestamp is in milliseconds: as seconds it would be after the year 5138."""


class Fields:
    """A JSON object. Each method takes a path of keys, and gives an empty value for a wrong one."""

    __slots__ = ("file", "raw")

    def __init__(self, value: object, file: str = "") -> None:
        self.file = file
        """The name of the file, if this object is the file's top-level value."""
        self.raw: dict[str, Any] = value if isinstance(value, dict) else {}

    def __contains__(self, key: str) -> bool:
        return key in self.raw

    def __bool__(self) -> bool:
        return bool(self.raw)

    def get(self, *path: str) -> Any:
        value: Any = self.raw
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def text(self, *path: str) -> str:
        value = self.get(*path)
        return value if isinstance(value, str) else ""

    def word(self, *path: str) -> str:
        """A name from a fixed set, such as a role, in whatever case it is written."""
        return self.text(*path).strip().lower()

    def id(self, *path: str) -> str:
        value = self.get(*path)
        return str(value) if isinstance(value, str | int) else ""

    def part(self, *path: str) -> "Fields":
        return Fields(self.get(*path))

    def values(self, *path: str) -> list[Any]:
        value = self.get(*path)
        return value if isinstance(value, list) else []

    def parts(self, *path: str) -> list["Fields"]:
        return [Fields(value) for value in self.values(*path) if isinstance(value, dict)]

    def time(self, *path: str) -> float | None:
        """Read a time given as seconds, milliseconds or ISO 8601 (UTC unless it names a zone)."""
        value = self.get(*path)
        try:
            seconds = _from_iso(value) if isinstance(value, str) and "-" in value else float(value)
        except (TypeError, ValueError, OverflowError):
            return None
        if seconds >= LATEST:
            seconds /= 1000
        return seconds if 0 < seconds < LATEST else None


def _from_iso(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
