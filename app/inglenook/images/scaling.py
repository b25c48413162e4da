"""Scales stored images for a model, on a thread, and remembers the latest results."""

import asyncio
from collections.abc import Awaitable, Callable

from inglenook.images.recent import RecentImages
from inglenook.images.records import ImageInfo
from inglenook.images.sizes import Size
from inglenook_engine.errors import InglenookError

_MOST_BYTES = 128_000_000


class ScaledImages:
    def __init__(self, read: Callable[[str], Awaitable[bytes]]) -> None:
        """`read` gives a stored image's content, by its id."""
        self._read = read
        self._recent = RecentImages(_MOST_BYTES)
        self._turn = asyncio.Lock()  # The meter and reading ahead ask for the same images at once.

    async def load(self, image: ImageInfo, size: Size) -> bytes:
        async with self._turn:
            if (content := self._recent.get((image.id, size))) is None:
                content = await self._read(image.id)
                if size != image.size:
                    content = await asyncio.to_thread(_scaled, content, size)
                self._recent.put((image.id, size), content)
            return content

    def clear(self) -> None:
        self._recent.clear()


def _scaled(content: bytes, size: Size) -> bytes:
    from inglenook.images.decoding import scaled

    try:
        return scaled(content, size)
    except (OSError, SyntaxError, KeyError):
        raise InglenookError("An image in this chat is damaged. Attach it again.") from None
