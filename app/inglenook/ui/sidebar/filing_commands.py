"""Commands that put one chat or many away: move to a project, archive, export, and their Undo."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QPoint
from PySide6.QtWidgets import QMenu

from inglenook.chats.records import Chat, ChatSummary
from inglenook.ui.sidebar.sidebar import Sidebar
from inglenook.ui.widgets.chooser import Choice, Chooser, top_centre
from inglenook.ui.widgets.line_prompt import LinePrompt
from inglenook.ui.window.actions import pop_up
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import Watched

if TYPE_CHECKING:
    from inglenook.transfer.export import TextFormat

CHOOSER_WIDTH = 340
Targets = Sequence[Chat | ChatSummary]


class FilingCommands(QObject):
    def __init__(self, shell: Shell, sidebar: Sidebar) -> None:
        super().__init__(sidebar)
        self._shell, self._list = shell, sidebar.chats
        self._chats, self._projects = shell.services.chats, shell.services.projects
        self.last_undo = Watched[Callable[[], object] | None](None)
        chats, bar = sidebar.chats, sidebar.selection
        chats.dropped.connect(self.move)
        chats.undo_requested.connect(self.undo)
        bar.file.clicked.connect(lambda: self.offer_projects(chats.picked))
        bar.archive.clicked.connect(lambda: self.archive(chats.picked))
        bar.export.clicked.connect(
            lambda: pop_up(self.fill_export_menu(QMenu(bar), chats.picked), bar.export)
        )

    def done(self, words: str, undo: Callable[[], object]) -> None:
        """Say what was done, and offer to undo it."""
        self.last_undo.set(undo)
        self._shell.notice.offer_undo(words, self.undo)

    def undo(self) -> None:
        if undo := self.last_undo.value:
            self.last_undo.set(None)
            self._shell.notice.hide()
            undo()

    def offer_projects(self, chats: Targets) -> None:
        ids, corner = [chat.id for chat in chats], self._corner(chats[0].id)
        now = {chat.project if self._projects.get(chat.project) else "" for chat in chats}
        choices = [
            Choice(each.name, partial(self.move, ids, each.id))
            for each in self._projects.all
            if now != {each.id}
        ]
        if now != {""}:
            choices.append(Choice(self.tr("No project"), partial(self.move, ids, "")))

        def to_new_project() -> None:
            typed = chooser.field.text()
            take = partial(self._move_to_new, ids)
            LinePrompt(self.tr("Name the project"), typed, take, window).open(corner)

        choices.append(Choice(self.tr("New project…"), to_new_project, always=True))
        window = self._list.window()
        chooser = Chooser(self.tr("Move to a project"), choices, self._shell.theme, window)
        chooser.open(corner, CHOOSER_WIDTH)

    def move(self, chats: list[str], project: str) -> None:
        listing, target = self._chats.workspace.listing, self._projects.get(project)
        chats = [
            chat
            for chat in chats
            if not (listed := listing.get(chat)) or self._projects.get(listed.project) is not target
        ]
        if not chats:
            return
        self._list.unpick()
        undo = self._chats.move(chats, project)
        if target:
            words = self.tr("Moved {} to “{}”.").format(self._counted(len(chats)), target.name)
        else:
            words = self.tr("Took {} out of the project.").format(self._counted(len(chats)))
        self.done(words, undo)

    def archive(self, chats: Targets) -> None:
        """Archive chats, or if they are archived, put them back on the list."""
        away = not all(chat.archived for chat in chats)
        self._list.unpick()
        undo = self._chats.set_archived([chat.id for chat in chats], away)
        words = self.tr("Archived {}." if away else "Put {} back on the list.")
        self.done(words.format(self._counted(len(chats))), undo)

    def fill_export_menu(self, menu: QMenu, chats: Targets) -> QMenu:
        titles: dict[TextFormat, str] = {
            "md": self.tr("As Markdown…"),
            "html": self.tr("As HTML…"),
            "json": self.tr("As JSON…"),
        }
        for kind, title in titles.items():
            menu.addAction(title, partial(self.export, chats, kind))
        return menu

    def export(self, chats: Targets, kind: "TextFormat") -> None:
        from inglenook.ui.transfer.folder_export import FolderExportDialog

        FolderExportDialog(self._shell, chats, kind, self._list.window()).open()

    def _move_to_new(self, chats: list[str], name: str) -> str | None:
        try:
            project = self._projects.create(name)
        except InglenookError as error:
            return str(error)
        self.move(chats, project.id)
        self._list.fold(project.id, True)
        self._list.scrollTo(self._list.chats.index_of(project.id))
        return None

    def _corner(self, chat: str) -> QPoint:
        """Under the chat's row if that is in view, or else near the top of the window."""
        view, window = self._list, self._list.window()
        row = view.visualRect(view.chats.index_of(chat))
        if view.isVisible() and view.viewport().rect().intersects(row):
            return view.corner(chat)
        return top_centre(window, CHOOSER_WIDTH)

    def _counted(self, count: int) -> str:
        return self.tr("the chat") if count == 1 else self.tr("{:,} chats").format(count)
