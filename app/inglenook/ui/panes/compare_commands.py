"""The way into a comparison and the way out: Compare, Keep this one, and undoing that."""

import asyncio

from PySide6.QtCore import QObject

from inglenook.chats.conversation import Conversation
from inglenook.ui.panes.panes import MOST_PANES, Panes
from inglenook.ui.panes.saved_layout import SavedLayout, reopen
from inglenook.ui.window.shell import Shell
from inglenook_engine.status import Watched


class CompareCommands(QObject):
    def __init__(self, shell: Shell, panes: Panes) -> None:
        super().__init__(panes)
        self._shell, self._panes = shell, panes
        self.before_keep = Watched[SavedLayout | None](None)
        """The panes as they were before the last "Keep this one"."""
        self._working = shell.latest_task(self)

    def compare(self) -> None:
        """Share one box among the panes. A single pane first gets a copy of its chat beside it."""
        if self._panes.all[1:]:
            self._panes.set_to_all(True)
        else:
            self._add_copy()

    def split(self) -> None:
        """A pane that joins a comparison needs the chat so far, to answer the same question."""
        if self._panes.comparison:
            self._add_copy()
        else:
            self._panes.split()

    def keep(self) -> None:
        self.before_keep.set(self._panes.saved())
        for pane in self._panes.all:
            if pane is not self._panes.active:
                pane.stop()  # Its reply would slow the winner's, or keep its model waiting.
        self._panes.close_others()
        words = self.tr("Going on with this chat. The others stay in the list.")
        self._shell.notice.offer_undo(words, self.undo_keep)

    def undo_keep(self) -> None:
        if layout := self.before_keep.value:
            self.before_keep.set(None)
            self._shell.notice.hide()
            self._working.start(self._bring_back(layout))

    def _add_copy(self) -> None:
        if not self._working.running:
            self._working.start(self._compare_with_copy(self._panes.active.conversation))

    async def _compare_with_copy(self, conversation: Conversation) -> None:
        copy, lead = await self._shell.services.chats.fork(conversation), self._panes.active
        self._panes.split(copy)
        self._panes.set_to_all(True, lead)
        await asyncio.sleep(0)  # Lets the new pane be laid out, so that the list opens under it.
        self._panes.active.offer_models()

    async def _bring_back(self, layout: SavedLayout) -> None:
        chats, panes = self._shell.services.chats, self._panes
        closed = {at: seat for at, seat in enumerate(layout.seats) if at != layout.active}
        reopened = {at: await reopen(chats, seat) for at, seat in closed.items()}
        for at, conversation in reopened.items():
            if len(panes.all) < MOST_PANES and not panes.showing(conversation.id):
                panes.insert(conversation, at)
        panes.grid.widths = layout.widths
        panes.set_to_all(layout.to_all)
