"""The app's icon in each system's format, drawn from its one SVG."""

import struct
import sys
from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import QBuffer
from PySide6.QtGui import QImage, QImageWriter, QPainter
from PySide6.QtSvg import QSvgRenderer

SVG = Path(str(files("inglenook_resources") / "icon.svg"))
ICO_SIDES = (16, 24, 32, 48, 64, 256)
ICNS_SIDES = {b"ic11": 32, b"ic12": 64, b"ic07": 128, b"ic08": 256, b"ic09": 512, b"ic10": 1024}


def png(side: int) -> bytes:
    image = QImage(side, side, QImage.Format.Format_ARGB32)
    image.fill(0)
    with QPainter(image) as painter:
        QSvgRenderer(str(SVG)).render(painter)
    buffer = QBuffer()
    QImageWriter(buffer, b"png").write(image)
    return bytes(buffer.data().data())


def ico() -> bytes:
    index, images = struct.pack("<3H", 0, 1, len(ICO_SIDES)), b""
    for side in ICO_SIDES:
        image, offset = png(side), 6 + 16 * len(ICO_SIDES) + len(images)
        index += struct.pack("<4B2H2I", side % 256, side % 256, 0, 0, 1, 32, len(image), offset)
        images += image
    return index + images


def icns() -> bytes:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return kind + struct.pack(">I", len(body) + 8) + body

    return chunk(b"icns", b"".join(chunk(kind, png(side)) for kind, side in ICNS_SIDES.items()))


def for_this_system(folder: Path) -> Path | None:
    """Write the icon that goes inside the program. On Linux there is none."""
    draw = {"win32": ico, "darwin": icns}.get(sys.platform)
    if not draw:
        return None
    path = folder / f"inglenook.{draw.__name__}"
    path.write_bytes(draw())
    return path
