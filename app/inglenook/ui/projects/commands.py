"""Commands on a whole project: make, open, rename, search, export and delete it."""

from functools import partial

from PySide6.QtCore import QObject, QPoint, Signal
from PySide6.QtWidgets import QMenu

from inglenook.ui.sidebar.chat_commands import ChatCommands
from inglenook.ui.sidebar.chat_rows import ProjectRow
from inglenook.ui.sidebar.side_column import SideColumn
from inglenook.ui.widgets.line_prompt import LinePrompt
from inglenook.ui.window.actions import pop_up
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError


class ProjectCommands(QObject):
    opened = Signal(str)
    """Emitted to show a project's page."""

    def __init__(self, shell: Shell, side: SideColumn, chats: ChatCommands) -> None:
        super().__init__(side)
        self._shell, self._projects = shell, shell.services.projects
        self._side, self._list, self.chats = side, side.sidebar.chats, chats
        self._list.project_opened.connect(self.opened)
        self._list.project_menu_requested.connect(self.offer_menu)
        self._list.project_delete_requested.connect(self.delete)
        self._list.new_project_requested.connect(self.create)
        self._list.new_chat_requested.connect(self.new_chat)

    @property
    def pointed(self) -> str | None:
        """The project whose row has the keyboard's focus."""
        row = self._list.current
        return row.id if self._list.hasFocus() and isinstance(row, ProjectRow) else None

    def create(self) -> None:
        self._ask_for_name("", None, self._side.mapToGlobal(QPoint(12, 120)))

    def rename(self, project: str, at: QPoint | None = None) -> None:
        name = self._projects.stored.value[project].name
        self._ask_for_name(name, project, at or self._list.corner(project))

    def new_chat(self, project: str) -> None:
        self.chats.new(project=project)

    def delete(self, project: str, with_chats: bool = False) -> None:
        name = self._projects.stored.value[project].name
        inside = self._projects.chats_in(project)
        taken = inside if with_chats else []
        self.chats.trash(taken)
        self._projects.trash(project, taken)
        words = self.tr("“{}” is in the trash.").format(name)
        if inside:
            fate = self.tr("So are its chats.") if taken else self.tr("Its chats are kept.")
            words = f"{words} {fate}"
        self.chats.filing.done(words, partial(self._projects.restore, project))

    def offer_menu(self, project: str, at: QPoint) -> None:
        listing = self._shell.services.chats.workspace.listing
        inside = [chat for each in self._projects.chats_in(project) if (chat := listing.get(each))]
        menu = QMenu(self._list)
        menu.addAction(self.tr("New chat in this project"), partial(self.new_chat, project))
        menu.addAction(
            self.tr("Instructions, files and settings"), lambda: self.opened.emit(project)
        )
        menu.addAction(self.tr("Search this project"), partial(self._side.search, project))
        menu.addSeparator()
        menu.addAction(self.tr("Rename project"), partial(self.rename, project, at))
        export = self.chats.filing.fill_export_menu(
            menu.addMenu(self.tr("Export its chats")), inside
        )
        export.setEnabled(bool(inside))
        menu.addSeparator()
        menu.addAction(self.tr("Delete project"), lambda: self.delete(project))
        if inside:
            menu.addAction(
                self.tr("Delete project and its chats"), lambda: self.delete(project, True)
            )
        pop_up(menu, at)

    def _ask_for_name(self, name: str, project: str | None, at: QPoint) -> None:
        def take(name: str) -> str | None:
            try:
                if project:
                    self._projects.rename(project, name)
                else:
                    self.opened.emit(self._projects.create(name).id)
            except InglenookError as error:
                return str(error)
            return None

        LinePrompt(self.tr("Name the project"), name, take, self._side).open(at)
