"""Typesets TeX on a background thread, and turns the results into a document's images."""

import math
import threading
import weakref
from functools import cache, lru_cache
from queue import SimpleQueue

from PySide6.QtCore import QByteArray, QRectF, Qt, QUrl
from PySide6.QtGui import QImage, QPainter, QTextCharFormat, QTextDocument, QTextImageFormat

from inglenook.chats.markdown.tex import INK, SCALE, SIZE, Formula, typeset
from inglenook.ui.transcript.formats import TEX, TextFormats

MOST_KEPT = 1000
"""How many formulas are remembered besides those that a document holds."""


class Typesetting:
    """One formula's place in the queue. Once `done`, no `formula` means that its TeX is shown."""

    def __init__(self, tex: str, display: bool) -> None:
        self.tex, self.display = tex, display
        self.formula: Formula | None = None
        self.done = False

    def run(self) -> None:
        self.formula = typeset(self.tex, self.display)
        self.done = True


@lru_cache(maxsize=MOST_KEPT)
def typeset_later(tex: str, display: bool) -> Typesetting:
    typesetting = Typesetting(tex, display)
    _queue().put(weakref.ref(typesetting))
    return typesetting


def typeset_now(tex: str, display: bool) -> Typesetting:
    typesetting = Typesetting(tex, display)
    typesetting.run()
    return typesetting


@cache
def _queue() -> SimpleQueue[weakref.ref[Typesetting]]:
    queue = SimpleQueue[weakref.ref[Typesetting]]()

    def work() -> None:
        while True:
            if typesetting := queue.get()():
                typesetting.run()

    threading.Thread(target=work, name="formulas", daemon=True).start()
    return queue


class FormulaImages:
    """Draws each of a document's formulas once for each size at which it is needed."""

    def __init__(self, document: QTextDocument, formats: TextFormats) -> None:
        self.pixel_ratio = 1.0
        self._document, self._formats = document, formats
        self._drawn: dict[tuple[str, bool], tuple[tuple[float, float], QTextImageFormat]] = {}

    def natural_width(self, formula: Formula) -> float:
        return formula.width * SCALE * self._formats.em / SIZE

    def image(self, source: Typesetting, formula: Formula, room: float) -> QTextImageFormat:
        """A formula cannot wrap, so one that is wider than `room` is scaled down."""
        scale = min(self.natural_width(formula), room) / formula.width
        key, size = (source.tex, source.display), (scale, self.pixel_ratio)
        if key not in self._drawn or self._drawn[key][0] != size:
            self._drawn[key] = size, self._draw(source, formula, scale)
        return self._drawn[key][1]

    def _draw(self, source: Typesetting, formula: Formula, scale: float) -> QTextImageFormat:
        formats = self._formats
        ascent, descent = formula.ascent * scale, formula.descent * scale
        image = QTextImageFormat()
        # Qt cannot be told where an image's baseline is. So pad the image until one of Qt's two
        # alignments puts the formula's baseline on the text's.
        if descent <= formats.metrics.descent() + 1:
            image.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignBaseline)
            descent = formats.metrics.descent()
        else:
            image.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignMiddle)
            axis = formats.metrics.xHeight() / 2
            ascent, descent = max(ascent, descent + axis), max(descent, ascent - axis)
        height = math.ceil(ascent + descent)
        picture = self._picture(formula, scale, height - descent, height)
        name = f"formula:{abs(hash((source.tex, source.display)))}"
        self._document.addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), picture)
        image.setFont(formats.font)
        image.setName(name)
        image.setWidth(picture.width() / self.pixel_ratio)
        image.setHeight(height)
        image.setProperty(TEX, f"$${source.tex}$$" if source.display else f"${source.tex}$")
        return image

    def _picture(self, formula: Formula, scale: float, baseline: float, height: int) -> QImage:
        from PySide6.QtSvg import QSvgRenderer

        width, ratio = formula.width * scale, self.pixel_ratio
        picture = QImage(
            math.ceil(width * ratio),
            math.ceil(height * ratio),
            QImage.Format.Format_ARGB32_Premultiplied,
        )
        picture.setDevicePixelRatio(ratio)
        picture.fill(Qt.GlobalColor.transparent)
        top = baseline - formula.ascent * scale
        box = QRectF(0, top, width, (formula.ascent + formula.descent) * scale)
        svg = formula.svg.replace(INK, self._formats.theme.colour(self._formats.ink).name())
        with QPainter(picture) as painter:
            QSvgRenderer(QByteArray(svg.encode())).render(painter, box)
        return picture
