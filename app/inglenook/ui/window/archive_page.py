"""The archive: chats that have left the list, to open or to put back."""

from PySide6.QtCore import QDateTime, QLocale
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QListWidgetItem, QMenu

from inglenook.chats.records import ChatSummary
from inglenook.ui.sidebar.chat_commands import ChatCommands
from inglenook.ui.widgets.controls import Button
from inglenook.ui.widgets.row_delegate import Role
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.actions import pop_up
from inglenook.ui.window.list_page import ListPage
from inglenook.ui.window.shell import Shell, follow


class ArchivePage(ListPage):
    def __init__(self, shell: Shell, commands: ChatCommands) -> None:
        super().__init__(shell.theme)
        self._services, self._commands = shell.services, commands
        self._chats: tuple[ChatSummary, ...] = ()
        self.setFocusProxy(self.list)
        buttons = WrappingRow()
        self._buttons = []
        for title, act in (
            (self.tr("Open"), self._open),
            (self.tr("Unarchive"), self._unarchive),
            (self.tr("Export"), self._export),
            (self.tr("Delete"), self._delete),
        ):
            self._buttons.append(button := Button(title))
            button.clicked.connect(act)
            buttons.addWidget(button)
        buttons.addStretch()
        self._lay_out(self.tr("Archive"), self.tr("Archived chats"), buttons)
        self.list.itemSelectionChanged.connect(self._enable)
        self.list.itemActivated.connect(self._open)
        follow(self, shell.services.chats.archived, self._show_if_visible)

    def showEvent(self, event: QShowEvent) -> None:
        self._show()

    def _show_if_visible(self, _: object) -> None:
        if self.isVisible():
            self._show()

    def _show(self) -> None:
        row = max(0, self.list.currentRow())
        self.list.clear()
        self._chats = self._services.chats.archived.value
        for chat in self._chats:
            item = QListWidgetItem(chat.title or self.tr("New chat"), self.list)
            day = QLocale().toString(QDateTime.fromSecsSinceEpoch(int(chat.updated)), "d MMM yyyy")
            project = self._services.projects.get(chat.project)
            item.setData(Role.DETAIL, f"{project.name} · {day}" if project else day)
        self.list.setCurrentRow(min(row, len(self._chats) - 1))
        self._about.setText(
            self.tr("Search still finds these chats. Writing in one puts it back on the list.")
            if self._chats
            else self.tr("The archive is empty.")
        )
        self._enable()

    def _selected(self) -> list[ChatSummary]:
        return [self._chats[index.row()] for index in self.list.selectedIndexes()]

    def _enable(self) -> None:
        for button in self._buttons:
            button.setEnabled(self.list.selectionModel().hasSelection())

    def _open(self) -> None:
        self._commands.open(self._chats[self.list.currentRow()].id)

    def _unarchive(self) -> None:
        self._commands.filing.archive(self._selected())

    def _export(self) -> None:
        menu = self._commands.filing.fill_export_menu(QMenu(self), self._selected())
        pop_up(menu, self._buttons[2])

    def _delete(self) -> None:
        self._commands.delete([chat.id for chat in self._selected()])
