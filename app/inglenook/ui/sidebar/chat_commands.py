"""Commands on a whole chat: open, rename, pin, delete, and undo a deletion."""

from functools import partial

from PySide6.QtCore import QObject, QPoint, Signal
from PySide6.QtWidgets import QMenu

from inglenook.chats.conversation import Conversation
from inglenook.chats.records import Chat, ChatSummary, SearchHit
from inglenook.ui.panes.panes import MOST_PANES, Panes
from inglenook.ui.sidebar.filing_commands import FilingCommands, Targets
from inglenook.ui.sidebar.sidebar import Sidebar
from inglenook.ui.widgets.line_prompt import LinePrompt
from inglenook.ui.window.actions import Command, pop_up
from inglenook.ui.window.shell import Shell


class ChatCommands(QObject):
    opened = Signal()

    def __init__(self, shell: Shell, sidebar: Sidebar, panes: Panes) -> None:
        super().__init__(sidebar)
        self._shell, self._chats = shell, shell.services.chats
        self._list, self._search, self._panes = sidebar.chats, sidebar.search, panes
        self._opening = shell.latest_task(self)
        self._heading_for: str | None = None
        self._list.opened.connect(self.open)
        self._list.menu_requested.connect(self._offer_menu)
        self._list.delete_requested.connect(self.delete)
        self.filing = FilingCommands(shell, sidebar)
        sidebar.selection.delete.clicked.connect(self.delete_targets)
        sidebar.search.chosen.connect(self._open_hit)

    @property
    def target(self) -> Chat | ChatSummary:
        """The chat that a command applies to.

        This is the sidebar's current chat while its list has the focus, or else the open chat.
        """
        pointed = self._list.chats.chat_at(self._list.currentIndex())
        return (self._list.hasFocus() and pointed) or self._panes.active.conversation.chat.value

    @property
    def targets(self) -> Targets:
        """The selected chats if there are several, or else `target` alone."""
        return self._list.picked or [self.target]

    def new(self, model: str | None = None, project: str | None = None) -> None:
        self._opening.cancel()
        self._list.unpick()
        self._search.clear()  # Its results would hide the list in which the new chat appears.
        for pane in self._panes.addressed:
            old, chat = pane.conversation, pane.conversation.chat.value
            in_use = old.branch or chat.has_unsent or old.files.extracting.value
            # The next comparison is of the same models and settings.
            settings = chat.settings if self._panes.comparison and not project else None
            if in_use or project or chat.project:
                pane.open(self._chats.new(old.model, settings, project))
        if model:
            self._panes.active.choose_model(model)
        self.opened.emit()

    def open(self, chat: str) -> None:
        self._heading_for = chat
        self._opening.start(self._open(chat))

    def go_to_waiting_call(self) -> None:
        """Focus a call that waits for approval: the open chat's, or else another chat's."""
        asking, here = self._chats.asking.value, self._panes.active.conversation.id
        if here in asking:
            self._show_call(self._panes.active.conversation)
        elif chat := next(iter(asking), None):
            self._heading_for = chat
            self._opening.start(self._open_at_call(chat))

    def step(self, step: int) -> None:
        panes = self._panes
        elsewhere = {pane.conversation.id for pane in panes.all if pane is not panes.active}
        here = self._heading_for if self._opening.running else self._panes.active.conversation.id
        if ids := [chat for chat in self._list.chats.in_order(here) if chat not in elsewhere]:
            self.open(ids[(ids.index(here) + step) % len(ids) if here in ids else 0])

    def rename(self, chat: Chat | ChatSummary) -> None:
        header = self._panes.active.header
        corner = header.mapToGlobal(header.rect().bottomLeft() + QPoint(8, 4))
        row = self._list.visualRect(self._list.chats.index_of(chat.id))
        if self._list.isVisible() and self._list.viewport().rect().intersects(row):
            corner = self._list.corner(chat.id)
        rename = partial(self._chats.rename, chat.id)
        LinePrompt(Command.RENAME.title, chat.title, rename, self._panes).open(corner)

    def pin(self, chat: Chat | ChatSummary) -> None:
        self._chats.pin(chat.id, not chat.pinned)

    def delete_targets(self) -> None:
        self.delete([chat.id for chat in self.targets])

    def delete(self, chats: list[str]) -> None:
        undo = partial(self._restore, chats, self.trash(chats))
        several = self.tr("{:,} chats are in the trash.").format(len(chats))
        self.filing.done(several if chats[1:] else self.tr("The chat is in the trash."), undo)

    def trash(self, chats: list[str]) -> str | None:
        """Move chats to the trash and out of their panes. Returns one that was showing, if any."""
        showing = {chat: pane for chat in chats if (pane := self._panes.showing(chat))}
        self._chats.trash(*chats)
        for pane in showing.values():
            pane.open(self._chats.new(pane.conversation.model))
        return next(iter(showing), None)

    def undo_delete(self) -> None:
        if trashed := self._chats.trashed.value:
            self._shell.notice.hide()
            together = [chat.id for chat in trashed if chat.trashed == trashed[0].trashed]
            self._restore(together, together[0])

    def _restore(self, chats: list[str], reopen: str | None) -> None:
        self._chats.restore(*chats)
        if reopen:
            self.open(reopen)

    async def _open(self, chat: str) -> None:
        self._panes.open(await self._chats.open_chat(chat))
        self.opened.emit()

    async def _open_at_call(self, chat: str) -> None:
        self._show_call(await self._chats.open_chat(chat))

    def _show_call(self, conversation: Conversation) -> None:
        pane = self._panes.open(conversation)
        self.opened.emit()
        pane.transcript.focus_waiting_call()

    async def _open_beside(self, chat: str) -> None:
        self._panes.split(await self._chats.open_chat(chat))
        self.opened.emit()

    def _open_hit(self, hit: SearchHit, words: str) -> None:
        self._opening.start(self._jump(hit, words))

    async def _jump(self, hit: SearchHit, words: str) -> None:
        conversation = await self._chats.open_chat(hit.chat)
        if hit.message:
            await conversation.state.show(hit.message)
        pane = self._panes.open(conversation)
        self.opened.emit()
        if hit.message:
            pane.transcript.reveal(hit.message, words)

    def _offer_menu(self, chats: list[ChatSummary], at: QPoint) -> None:
        menu, filing = QMenu(self._list), self.filing
        if len(chats) == 1:
            self._add_single_actions(menu, chats[0])
        menu.addAction(Command.MOVE.title, lambda: filing.offer_projects(chats))
        filing.fill_export_menu(menu.addMenu(self.tr("Export")), chats)
        menu.addAction(self.tr("Archive"), lambda: filing.archive(chats))
        several = self.tr("Delete {:,} chats").format(len(chats))
        ids = [chat.id for chat in chats]
        menu.addAction(several if chats[1:] else Command.DELETE.title, lambda: self.delete(ids))
        pop_up(menu, at)

    def _add_single_actions(self, menu: QMenu, chat: ChatSummary) -> None:
        beside = menu.addAction(
            self.tr("Open in a new pane"), lambda: self._opening.start(self._open_beside(chat.id))
        )
        beside.setEnabled(len(self._panes.all) < MOST_PANES and not self._panes.showing(chat.id))
        menu.addSeparator()
        menu.addAction(Command.RENAME.title, lambda: self.rename(chat))
        menu.addAction(self.tr("Unpin") if chat.pinned else self.tr("Pin"), lambda: self.pin(chat))
