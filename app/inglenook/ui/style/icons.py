"""Icons drawn from the outlines of one icon font, so they are sharp at any scale."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec
from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QIconEngine, QPainter, QPainterPath, QPixmap, QRawFont

EM = 256


@cache
def _font() -> tuple[QRawFont, dict[str, str]]:
    # QtAwesome is used for its files alone: its own API loads all twelve of its fonts.
    package = find_spec("qtawesome")
    assert package is not None
    folder = Path(str(package.origin)).parent / "fonts"
    names = msgspec.json.decode(next(folder.glob("phosphor-charmap-*.json")).read_bytes())
    return QRawFont(str(next(folder.glob("phosphor-*.ttf"))), EM), names


@cache
def outline(name: str) -> QPainterPath:
    """The named Phosphor glyph, within a square of side `EM`."""
    font, names = _font()
    glyph = font.glyphIndexesForString(chr(int(names[name], 16)))[0]
    return font.pathForGlyph(glyph).translated(0, font.ascent())


def draw_glyph(painter: QPainter, name: str, box: QRect, colour: QColor) -> None:
    side = min(box.width(), box.height())
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.translate(box.x() + (box.width() - side) / 2, box.y() + (box.height() - side) / 2)
    painter.scale(side / EM, side / EM)
    painter.fillPath(outline(name), colour)
    painter.restore()


class GlyphIcon(QIconEngine):
    """An icon that looks up its colour each time it is drawn, so that it follows the theme."""

    def __init__(self, name: str, token: str, colour: Callable[[str], QColor]) -> None:
        super().__init__()
        outline(name)  # Fail on a wrong name here, not in the middle of painting.
        self._name, self._token, self._colour = name, token, colour
        self._drawn: tuple[object, QPixmap] | None = None
        """The last pixmap and what decided it. A button asks for it again at every repaint."""

    def _colour_in(self, mode: QIcon.Mode) -> QColor:
        token = self._token
        if mode == QIcon.Mode.Disabled:
            token = "faint"
        elif token == "dim" and mode != QIcon.Mode.Normal:
            token = "text"
        return self._colour(token)

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        draw_glyph(painter, self._name, rect, self._colour_in(mode))

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        key = size.width(), size.height(), self._colour_in(mode).rgba()
        if self._drawn is None or self._drawn[0] != key:
            pixmap = QPixmap(size)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                self.paint(painter, QRect(QPoint(), size), mode, state)
            self._drawn = key, pixmap
        return self._drawn[1]

    def clone(self) -> QIconEngine:
        return GlyphIcon(self._name, self._token, self._colour)
