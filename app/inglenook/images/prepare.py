"""Decodes images from outside in a helper process, and remembers the latest results."""

import asyncio
import hashlib
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial

from inglenook.images.recent import RecentImages
from inglenook.images.records import ImageData, ImageInfo
from inglenook.images.sizes import Largest, for_remote_model
from inglenook_engine.errors import CrashError, InglenookError
from inglenook_engine.helper.call import run_in_helper
from inglenook_engine.weights.projector import Projector

NamedImage = tuple[bytes, str]
"""An image file's bytes, and what an error is to call it."""


class ImagePreparer:
    """For a server, whose clients send every image of a chat again with each request."""

    def __init__(self) -> None:
        self._recent = RecentImages()
        self._decoding = asyncio.Lock()  # One at a time, so that the cap on memory holds for all.

    async def prepare(
        self, images: Sequence[NamedImage], projector: Projector | None = None
    ) -> list[bytes]:
        """Each image as the engine takes it, scaled for the projector or for a remote model."""
        keys: list[Hashable] = await asyncio.to_thread(
            lambda: [(hashlib.sha256(content).digest(), projector) for content, _ in images]
        )
        ready = {key: found for key in keys if (found := self._recent.get(key))}
        if new := {key: each for key, each in zip(keys, images, strict=True) if key not in ready}:
            async with self._decoding:
                largest = projector.largest if projector else for_remote_model
                ready |= zip(new, await _decode_in_helper([*new.values()], largest), strict=True)
            for key in new:
                self._recent.put(key, ready[key])
        return [ready[key] for key in keys]


async def decode_for_chat(images: Sequence[NamedImage]) -> list[tuple[ImageInfo, ImageData]]:
    """Those of the images that can be read, ready to store."""
    done: list[tuple[ImageInfo, ImageData]] = []
    if images:
        with suppress(CrashError):
            await run_in_helper("Its decoder", partial(_decode_readable, images), done.append)
    return done


def _decode_readable(images: Sequence[NamedImage], write: Callable[[object], object]) -> None:
    from inglenook.images.decoding import decode

    for content, name in images:
        with suppress(InglenookError):
            write(decode(content, name).for_chat())


async def _decode_in_helper(images: list[NamedImage], largest: Largest) -> list[bytes]:
    done: list[bytes] = []
    try:
        await run_in_helper("Its decoder", partial(_decode_all, images, largest), done.append)
    except CrashError as crash:
        if len(done) < len(images):
            raise InglenookError(f"{images[len(done)][1]} may be damaged. {crash}") from None
    return done


def _decode_all(
    images: list[NamedImage], largest: Largest, write: Callable[[bytes], object]
) -> None:
    from inglenook.images.decoding import decode

    for content, name in images:
        write(decode(content, name, largest).content)
