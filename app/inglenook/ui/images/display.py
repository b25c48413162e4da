"""Reads stored images for the window, and decodes them on a thread."""

import asyncio
from collections.abc import Callable, Sequence

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from inglenook.images.records import ImageInfo
from inglenook.images.sizes import Size
from inglenook.ui.images.viewer import ImageViewer, NamedImage
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError


class ImageDisplay:
    def __init__(self, shell: Shell) -> None:
        self._shell, self._images = shell, shell.services.chats.images

    def thumbnail(self, image: ImageInfo, owner: QWidget, show: Callable[[QImage], object]) -> None:
        """Call `show` later, unless `owner` is gone. A lost or damaged image gives a null one."""

        async def load() -> None:
            try:
                decoded = await _decoded(await self._images.read(image.id, "thumbnail"))
            except InglenookError:
                decoded = QImage()
            if isValid(owner):
                show(decoded)

        self._shell.tasks.start(load())

    def open(self, images: Sequence[NamedImage], index: int, parent: QWidget) -> None:
        ImageViewer(self._shell, images, index, self._full, parent.window()).show()

    async def _full(self, image: ImageInfo, size: Size | None) -> tuple[bytes, QImage]:
        content = await self._images.read(image.id)
        if size:  # A reply's report has only the size that was sent, and not the stored one.
            stored = (await _decoded(content)).size()
            whole = ImageInfo(image.id, stored.width(), stored.height())
            content = await self._images.scaled.load(whole, size)
        return content, await _decoded(content)


async def _decoded(content: bytes) -> QImage:
    def decode() -> QImage:
        from inglenook.images.decoding import pixels

        try:
            raw, (width, height) = pixels(content)
        except (OSError, SyntaxError, KeyError):
            raise InglenookError("This image is damaged, and cannot be shown.") from None
        view = QImage(raw, width, height, QImage.Format.Format_RGBX8888)
        return view.convertToFormat(QImage.Format.Format_RGB32)

    return await asyncio.to_thread(decode)
