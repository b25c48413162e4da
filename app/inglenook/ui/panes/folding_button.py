"""A button whose words give way to an icon where there is no room for them."""

from PySide6.QtCore import QSize
from PySide6.QtGui import QFontMetrics, QIcon

from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.controls import Button, ButtonKind, set_tooltip


class FoldingButton(Button):
    def __init__(self, theme: Theme, kind: ButtonKind = "") -> None:
        super().__init__("", kind)
        self._theme, self._colour = theme, "on_accent" if kind == "primary" else "text"
        self._words = self._icon = self._tip = ""
        self._folded = False
        theme.changed.connect(self._draw)

    def change(self, words: str, icon: str, tip: str = "") -> None:
        self._words, self._icon, self._tip = words, icon, tip
        self.setAccessibleName(words)
        self._draw()

    def fold(self, folded: bool) -> None:
        if folded != self._folded:
            self._folded = folded
            self._draw()

    def sizeHint(self) -> QSize:
        size = super().sizeHint()
        return QSize(size.height(), size.height()) if self._folded else size

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def _draw(self) -> None:
        self.setText("" if self._folded else self._words)
        self.setIcon(self._theme.icon(self._icon, self._colour) if self._folded else QIcon())
        self.setIconSize(QSize(side := QFontMetrics(self._theme.font).ascent(), side))
        set_tooltip(self, self._tip or self._words * self._folded)
