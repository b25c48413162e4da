"""Keeps the most recently used images in memory, up to a number of bytes."""

from collections.abc import Hashable


class RecentImages:
    def __init__(self, most_bytes: int = 64_000_000) -> None:
        self._images: dict[Hashable, bytes] = {}
        self._most_bytes = most_bytes

    def get(self, key: Hashable) -> bytes | None:
        if (content := self._images.pop(key, None)) is not None:
            self._images[key] = content
        return content

    def put(self, key: Hashable, content: bytes) -> None:
        self._images[key] = content
        while sum(map(len, self._images.values())) > self._most_bytes:
            del self._images[next(iter(self._images))]

    def clear(self) -> None:
        self._images.clear()
