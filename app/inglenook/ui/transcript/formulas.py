"""Typesets TeX on a background thread, and caches the results."""

import math
import threading
from collections import deque
from functools import cache

from msgspec import Struct
from PySide6.QtCore import QByteArray, QObject, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter

SIZE = 20
"""Formulas are typeset once at this font size, and scaled when they are drawn."""
MOST_KEPT = 1000
LONGEST_TEX = 3000
LARGEST_SIDE = 200 * SIZE
_INK = "#010203"


class Formula(Struct, frozen=True):
    svg: str
    width: float
    ascent: float
    descent: float

    def image(self, scale: float, colour: QColor, above: float, height: float) -> QImage:
        """Draw the formula at `scale`, with its baseline `above` pixels from the image's top."""
        from PySide6.QtSvg import QSvgRenderer

        width = self.width * scale
        image = QImage(
            math.ceil(width), math.ceil(height), QImage.Format.Format_ARGB32_Premultiplied
        )
        image.fill(Qt.GlobalColor.transparent)
        box = QRectF(0, above - self.ascent * scale, width, (self.ascent + self.descent) * scale)
        with QPainter(image) as painter:
            svg = QByteArray(self.svg.replace(_INK, colour.name()).encode())
            QSvgRenderer(svg).render(painter, box)
        return image


def typeset(tex: str, display: bool) -> Formula | None:
    """Typeset `tex`, or return None if ziamath cannot draw it."""
    from ziamath.config import config
    from ziamath.zmath import Latex

    # The maths font would draw empty boxes for Chinese, Japanese or Korean words.
    if len(tex) > LONGEST_TEX or any("\u2e80" <= character <= "\ud7ff" for character in tex):
        return None
    config.svg2 = False
    # ziamath lacks `aligned`, and would draw its ampersands.
    tex = tex.replace("{aligned}", "{align*}").replace("{align}", "{align*}")
    try:
        svg = Latex(tex, size=SIZE, inline=not display, color=_INK).svg()
        box = svg.partition('viewBox="')[2].partition('"')[0]
        _, top, width, height = map(float, box.split())
    except Exception:  # Bad TeX raises errors of many unrelated classes.
        return None
    # Refuse an SVG that refers to anything, since it could name a file, or has an absurd size.
    if (
        "href" in svg
        or "url(" in svg
        or not 0 < min(width, height) <= max(width, height) < LARGEST_SIDE
    ):
        return None
    return Formula(svg, width, -top, height + top)


class Typesetter(QObject):
    ready = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._done: dict[tuple[str, bool], Formula | None] = {}
        self._waiting: deque[tuple[str, bool]] = deque()
        self._lock = threading.Lock()

    def get(self, tex: str, display: bool) -> Formula | None:
        """Return a formula if it is typeset. Otherwise queue it and raise KeyError.

        `ready` is emitted each time that a queued formula is done.
        """
        key = (tex, display)
        with self._lock:
            if key not in self._done and key not in self._waiting:
                self._waiting.append(key)
                if len(self._waiting) == 1:
                    threading.Thread(target=self._work, name="formulas", daemon=True).start()
            return self._done[key]

    def _work(self) -> None:
        has_work = True
        while has_work:
            formula = typeset(*self._waiting[0])
            with self._lock:
                self._done[self._waiting.popleft()] = formula
                if len(self._done) > MOST_KEPT:
                    del self._done[next(iter(self._done))]
                has_work = bool(self._waiting)
            self.ready.emit()


@cache
def typesetter() -> Typesetter:
    """ziamath keeps global state, so all transcripts share one typesetter."""
    return Typesetter()
