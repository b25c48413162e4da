"""Gives empty and imported chats a model, and tells the panes when a newcomer needs guiding."""

from functools import partial

from PySide6.QtCore import QObject

from inglenook.ui.panes.pane import Pane
from inglenook.ui.panes.panes import Panes
from inglenook.ui.window.shell import Shell, follow


class DefaultModel(QObject):
    def __init__(self, shell: Shell, panes: Panes) -> None:
        super().__init__(panes)
        self._library, self._panes = shell.services.library, panes
        self._remote = shell.services.models.remote
        chats, first = shell.services.chats, panes.active.conversation
        listed = {chat.id for chat in chats.all.value + chats.archived.value + chats.trashed.value}
        self._newcomer = not first.branch and listed <= {first.id}
        """Whether no chat has been had yet. One with only a draft does not count."""
        self._assigning = shell.latest_task(self)
        self._assigning.start(self._assign())
        panes.added.connect(self._connect_pane)
        for pane in panes.all:
            self._connect_pane(pane)
        follow(self, self._library.models, self._review)
        follow(self, shell.services.settings, self._review)
        panes.changed.connect(self._note_first_chat)

    def _connect_pane(self, pane: Pane) -> None:
        pane.welcome.chosen.connect(partial(self._choose, pane))
        self._review(None)

    def _choose(self, pane: Pane, model: str) -> None:
        pane.choose_model(model)
        self._panes.activate(pane)

    async def _assign(self) -> None:
        default = await self._library.default() or next(iter(self._remote.all), None)
        for pane in self._panes_without_model():
            if default:
                pane.choose_model(default.name)
        self._update()

    def _review(self, _: object) -> None:
        if not self._assigning.running:
            self._update()

    def _update(self) -> None:
        usable = self._usable()
        if usable and self._panes_without_model():
            self._assigning.start(self._assign())
            return
        for pane in self._panes.all:
            pane.welcome.show_first_run(not usable, self._newcomer and len(self._panes.all) == 1)

    def _note_first_chat(self) -> None:
        if self._newcomer and self._panes.active.conversation.branch:
            self._newcomer = False
        if self._newcomer or self._panes.active.welcome.guiding:
            self._review(None)

    def _usable(self) -> set[str]:
        local = {model.name for model in self._library.models.value if model.can_chat}
        return local | {model.name for model in self._remote.all}

    def _panes_without_model(self) -> list[Pane]:
        usable = self._usable()
        return [
            pane
            for pane in self._panes.all
            if not (pane.conversation.branch and pane.conversation.chat.value.model)
            and pane.conversation.model not in usable
        ]
