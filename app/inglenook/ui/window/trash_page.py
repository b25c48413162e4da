"""The trash: deleted chats and projects, to restore or to delete for good."""

from PySide6.QtCore import QDateTime, QLocale
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QListWidgetItem

from inglenook.chats.project import Project
from inglenook.chats.records import ChatSummary
from inglenook.ui.widgets.controls import Button
from inglenook.ui.widgets.row_delegate import Role
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.list_page import ListPage
from inglenook.ui.window.shell import Shell, follow


class TrashPage(ListPage):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell.theme)
        self._shell = shell
        self._chats: tuple[ChatSummary, ...] = ()
        self._projects: list[Project] = []
        self.restore = Button(self.tr("Restore"))
        self.delete = Button(self.tr("Delete for good"))
        self.empty = Button(self.tr("Empty the trash"), "quiet")
        buttons = WrappingRow()
        buttons.addWidget(self.restore)
        buttons.addWidget(self.delete)
        buttons.addStretch()
        buttons.addWidget(self.empty)
        self._lay_out(self.tr("Trash"), self.tr("Deleted chats"), buttons)
        self.list.itemSelectionChanged.connect(self._enable)
        self.restore.clicked.connect(self._restore)
        self.delete.clicked.connect(self._delete)
        self.empty.clicked.connect(self._offer_to_empty)
        follow(self, shell.services.chats.trashed, self._show)
        follow(self, shell.services.projects.stored, self._show)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.list.setFocus()

    def _show(self, _: object) -> None:
        chats, projects = (
            self._shell.services.chats.trashed.value,
            self._shell.services.projects.trashed,
        )
        row = self.list.currentRow() if self.list.count() else 0
        self.list.clear()
        self._chats, self._projects = chats, projects
        for project in projects:
            QListWidgetItem(project.name, self.list).setData(Role.DETAIL, self.tr("Project"))
        for chat in chats:
            item = QListWidgetItem(chat.title or self.tr("New chat"), self.list)
            day = QDateTime.fromSecsSinceEpoch(int(chat.trashed or 0)).date()
            item.setData(Role.DETAIL, QLocale().toString(day, "d MMM yyyy"))
        self.list.setCurrentRow(min(row, self.list.count() - 1))
        self._about.setText(
            self.tr("Deleted chats stay here until you delete them for good.")
            if chats or projects
            else self.tr("The trash is empty.")
        )
        self._enable()

    def _selected(self) -> tuple[list[str], list[str]]:
        """The ids of the selected projects, and those of the selected chats."""
        rows, first = [index.row() for index in self.list.selectedIndexes()], len(self._projects)
        projects = [self._projects[row].id for row in rows if row < first]
        return projects, [self._chats[row - first].id for row in rows if row >= first]

    def _erase(self, projects: list[str], chats: list[str]) -> None:
        services, tasks = self._shell.services, self._shell.critical_tasks
        if projects:
            tasks.start(services.projects.delete(projects))
        if chats:
            tasks.start(services.chats.delete(*chats))

    def _enable(self) -> None:
        for button in (self.restore, self.delete):
            button.setEnabled(bool(self.list.selectedItems()))
        self.empty.setEnabled(bool(self._chats or self._projects))

    def _restore(self) -> None:
        projects, chats = self._selected()
        for project in projects:
            self._shell.services.projects.restore(project)
        self._shell.services.chats.restore(*chats)

    def _delete(self) -> None:
        self._erase(*self._selected())
        # Clear the selection, or a double click on the button would delete the next chat too.
        self.list.setFocus()
        self.list.selectionModel().clear()

    def _offer_to_empty(self) -> None:
        shell, listed = self._shell, {*(c.id for c in self._chats), *(p.id for p in self._projects)}

        def empty() -> None:
            self._erase(
                [each.id for each in shell.services.projects.trashed if each.id in listed],
                [each.id for each in shell.services.chats.trashed.value if each.id in listed],
            )

        question = self.tr("Delete everything in the trash? This cannot be undone.")
        shell.notice.warn(question, self.tr("Delete for good"), empty)
        shell.notice.button.setFocus()
