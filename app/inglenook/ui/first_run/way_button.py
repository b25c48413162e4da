"""A quiet button with an icon, whose words wrap in a narrow pane."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QWidget

from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.controls import Button, Label


class WayButton(Button):
    def __init__(self, theme: Theme, icon: str, title: str, parent: QWidget) -> None:
        super().__init__("", "quiet", parent)
        self.setAccessibleName(title)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        self._theme, self._glyph = theme, icon
        self._icon, self._title = Label(), Label(title, wrap=True)
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(12, 7, 4, 7)
        self._row.setSpacing(8)
        for stretch, label in enumerate((self._icon, self._title)):
            label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            self._row.addWidget(label, stretch)
        theme.changed.connect(self._draw_icon)
        self._draw_icon()

    def sizeHint(self) -> QSize:
        """Its size with the words on one line."""
        metrics, margins = self._title.fontMetrics(), self._row.contentsMargins()
        words = metrics.horizontalAdvance(self._title.text())
        return QSize(metrics.height() + 12 + words, metrics.height()).grownBy(margins)

    def minimumSizeHint(self) -> QSize:
        return self._row.minimumSize()

    def _draw_icon(self) -> None:
        side = round(self._theme.font.pointSizeF() * self.logicalDpiY() / 72 * 1.15)
        icon = self._theme.icon(self._glyph)
        self._icon.setPixmap(icon.pixmap(QSize(side, side), self.devicePixelRatioF()))
