"""The frame that the archive and the trash share: a title, a note and buttons above a list."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QListWidget, QVBoxLayout, QWidget

from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.columns import PAGE_WIDTH, centred
from inglenook.ui.widgets.controls import Label
from inglenook.ui.widgets.row_delegate import RowDelegate


class ListPage(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._about = Label(kind="dim", wrap=True)
        self.list = QListWidget()
        self.list.setItemDelegate(RowDelegate(theme, self.list))
        self.list.setUniformItemSizes(True)
        self.list.setMouseTracking(True)
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        theme.changed.connect(self.list.doItemsLayout)

    def _lay_out(self, title: str, list_name: str, buttons: QHBoxLayout) -> None:
        self.list.setAccessibleName(list_name)
        buttons.setSpacing(8)
        content = QWidget()
        content.setMaximumWidth(PAGE_WIDTH)
        column = QVBoxLayout(content)
        column.setContentsMargins(0, 24, 0, 24)
        column.setSpacing(12)
        column.addWidget(Label(title, "title"))
        column.addWidget(self._about)
        column.addLayout(buttons)
        column.addWidget(self.list, 1)
        self.setLayout(centred(content, 24))
