"""The widths of the window's columns, and layouts that centre and scroll a column."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QHBoxLayout, QScrollArea, QVBoxLayout, QWidget

from inglenook.ui.style.theme import Theme

PAGE_WIDTH = 680
LEAST_BESIDE_SIDEBAR = 520


def sidebar_width(theme: Theme) -> int:
    return min(max(14 * QFontMetrics(theme.font).height(), 232), 360)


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
        sheet.setLayout(centred(content, side))
        self.setWidget(sheet)
        sheet.setAutoFillBackground(False)
