"""The trash: deleted chats, to restore or to delete for good."""

from PySide6.QtCore import QDateTime, QLocale, Qt
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QHBoxLayout, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from inglenook.chats.records import ChatSummary
from inglenook.ui.widgets.columns import PAGE_WIDTH, centred
from inglenook.ui.widgets.controls import Button, Label
from inglenook.ui.widgets.row_delegate import Role, RowDelegate
from inglenook.ui.window.shell import Shell, follow


class TrashPage(QWidget):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell = shell
        self._chats: tuple[ChatSummary, ...] = ()
        self._about = Label(kind="dim", wrap=True)
        self.list = QListWidget()
        self.list.setAccessibleName(self.tr("Deleted chats"))
        self.list.setItemDelegate(RowDelegate(shell.theme, self.list))
        self.list.setUniformItemSizes(True)
        self.list.setMouseTracking(True)
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.restore = Button(self.tr("Restore"))
        self.delete = Button(self.tr("Delete for good"))
        self.empty = Button(self.tr("Empty the trash"), "quiet")
        buttons = QHBoxLayout()
        buttons.setSpacing(8)
        buttons.addWidget(self.restore)
        buttons.addWidget(self.delete)
        buttons.addStretch()
        buttons.addWidget(self.empty)
        content = QWidget()
        content.setMaximumWidth(PAGE_WIDTH)
        column = QVBoxLayout(content)
        column.setContentsMargins(0, 24, 0, 24)
        column.setSpacing(12)
        column.addWidget(Label(self.tr("Trash"), "title"))
        column.addWidget(self._about)
        column.addLayout(buttons)
        column.addWidget(self.list, 1)
        self.setLayout(centred(content, 24))
        self.list.itemSelectionChanged.connect(self._enable)
        self.restore.clicked.connect(self._restore)
        self.delete.clicked.connect(self._delete)
        self.empty.clicked.connect(self._offer_to_empty)
        shell.theme.changed.connect(self.list.doItemsLayout)
        follow(self, shell.services.chats.trashed, self._show)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.list.setFocus()

    def _show(self, chats: tuple[ChatSummary, ...]) -> None:
        row = self.list.currentRow() if self._chats else 0
        self.list.clear()
        self._chats = chats
        for chat in chats:
            item = QListWidgetItem(chat.title or self.tr("New chat"), self.list)
            day = QDateTime.fromSecsSinceEpoch(int(chat.trashed or 0)).date()
            item.setData(Role.DETAIL, QLocale().toString(day, "d MMM yyyy"))
        self.list.setCurrentRow(min(row, len(chats) - 1))
        self._about.setText(
            self.tr("Deleted chats stay here until you delete them for good.")
            if chats
            else self.tr("The trash is empty.")
        )
        self._enable()

    def _selected(self) -> list[str]:
        return [self._chats[index.row()].id for index in self.list.selectedIndexes()]

    def _enable(self) -> None:
        for button in (self.restore, self.delete):
            button.setEnabled(bool(self.list.selectedItems()))
        self.empty.setEnabled(bool(self._chats))

    def _restore(self) -> None:
        for chat in self._selected():
            self._shell.services.chats.restore(chat)

    def _delete(self) -> None:
        self._shell.critical_tasks.start(self._shell.services.chats.delete(*self._selected()))
        # Clear the selection, or a double click on the button would delete the next chat too.
        self.list.setFocus()
        self.list.selectionModel().clear()

    def _offer_to_empty(self) -> None:
        shell, listed = self._shell, {chat.id for chat in self._chats}

        def empty() -> None:
            chats = shell.services.chats
            still_there = (chat.id for chat in chats.trashed.value if chat.id in listed)
            shell.critical_tasks.start(chats.delete(*still_there))

        question = self.tr("Delete everything in the trash? This cannot be undone.")
        shell.notice.warn(question, self.tr("Delete for good"), empty)
        shell.notice.button.setFocus()
