"""A thin bar that shows how full something is."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from inglenook.ui.style.theme import Theme

HEIGHT = 4


class Meter(QWidget):
    """Not a `QProgressBar`, of which a screen reader would speak every change."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme, self._fraction = theme, 0.0
        self.setFixedHeight(HEIGHT)

    def set_fraction(self, fraction: float) -> None:
        self._fraction = min(fraction, 1.0)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            for colour, share in ("line", 1.0), (self.property("kind") or "accent", self._fraction):
                painter.setBrush(self._theme.colour(colour))
                bar = QRectF(0, 0, self.width() * share, HEIGHT)
                painter.drawRoundedRect(bar, HEIGHT / 2, HEIGHT / 2)
