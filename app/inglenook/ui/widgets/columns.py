"""The widths of the window's columns, and layouts that centre and scroll a column."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics, QResizeEvent
from PySide6.QtWidgets import QApplication, QHBoxLayout, QScrollArea, QVBoxLayout, QWidget

from inglenook.ui.style.theme import Theme

PAGE_WIDTH = 680
USUAL_LINE = 18
SCREEN_SHARE = 0.9
"""How much of the screen a window may take at first. The rest is for its title bar, and for the
desktop's panels, which Wayland does not report."""


def sidebar_width(theme: Theme) -> int:
    return min(max(14 * QFontMetrics(theme.font).height(), 232), 360)


def sidebar_fits(theme: Theme, width: int) -> bool:
    return width - sidebar_width(theme) >= max(520, for_text_size(360))


def for_text_size(width: int) -> int:
    """Widen what was measured for the usual text size, if the text is larger."""
    return max(width, width * QFontMetrics(QApplication.font()).height() // USUAL_LINE)


def centred(widget: QWidget, side: int) -> QHBoxLayout:
    """A layout that centres `widget`, as wide as it allows, with a margin at each side."""
    row = QHBoxLayout()
    row.setContentsMargins(side, 0, side, 0)
    row.setSpacing(0)
    row.addStretch()
    row.addWidget(widget, 1000)
    row.addStretch()
    return row


class ScrollingColumn(QScrollArea):
    def __init__(self, side: int, top: int) -> None:
        super().__init__()
        self._side = side
        self.setObjectName("scrollingColumn")
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        content = QWidget()
        content.setMaximumWidth(PAGE_WIDTH)
        self.column = QVBoxLayout(content)
        self.column.setContentsMargins(0, top, 0, side)
        self.column.setSpacing(12)
        sheet = QWidget()
        self._row = centred(content, side)
        sheet.setLayout(self._row)
        self.setWidget(sheet)
        sheet.setAutoFillBackground(False)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Balance the scroll bar where there is room, so the column stays under its heading."""
        super().resizeEvent(event)
        bar = self.width() - self.viewport().width()
        spare = max(0, self.viewport().width() - PAGE_WIDTH - 2 * self._side)
        self._row.setContentsMargins(self._side + min(bar, spare), 0, self._side, 0)

    def size_window(self, width: int) -> None:
        """Size a dialog that is only this column, so that it scrolls only on a small screen."""
        room = self.screen().availableSize() * SCREEN_SHARE
        width = min(for_text_size(width), PAGE_WIDTH, room.width())
        height = self.column.totalHeightForWidth(width - 2 * self._side)
        self.window().resize(width, min(height, room.height()))
