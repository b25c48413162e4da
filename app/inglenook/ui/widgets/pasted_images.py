"""Finds the image in what was pasted or dropped, and leaves the slow work for a thread."""

import re
from collections.abc import Callable

from PySide6.QtCore import QBuffer, QIODevice, QMimeData
from PySide6.QtGui import QImage

_TYPES = ("image/png", "image/jpeg", "image/webp", "image/gif", "image/tiff", "image/bmp")
_WINDOWS_PNG = 'application/x-qt-windows-mime;value="PNG"'
"""Qt's name for a PNG file on the clipboard of Windows. `formats()` may not list it."""
_ADDRESS = re.compile(r"\s*((https?|file|data|blob):\S*\s*)?")


def holds_image(data: QMimeData) -> bool:
    """Spreadsheets add a picture of copied cells, so text wins unless it is the image's address."""
    has_image = data.hasImage() or any(map(data.hasFormat, _TYPES))
    return has_image and bool(_ADDRESS.fullmatch(data.text()))


def image_reader(data: QMimeData) -> Callable[[], bytes]:
    """A function that gives the image as a file, and may be called on any thread."""
    listed = data.formats()
    for kind in (*(each for each in _TYPES if each in listed), _WINDOWS_PNG):
        if content := bytes(data.data(kind).data()):
            return lambda: content
    pixels = data.imageData()  # Windows and macOS may hand over pixels in place of a file.

    def encoded() -> bytes:
        file = QBuffer()
        file.open(QIODevice.OpenModeFlag.WriteOnly)
        if isinstance(pixels, QImage):
            pixels.save(file, "PNG", 85)  # type: ignore[call-overload]
        return bytes(file.data().data())

    return encoded
