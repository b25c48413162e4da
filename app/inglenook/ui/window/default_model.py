"""Assigns a default model to empty and imported chats, and notices when no model exists."""

from PySide6.QtCore import QObject

from inglenook.ui.panes.pane import Pane
from inglenook.ui.panes.panes import Panes
from inglenook.ui.window.shell import Shell, follow


class DefaultModel(QObject):
    def __init__(self, shell: Shell, panes: Panes) -> None:
        super().__init__(panes)
        self._library, self._panes = shell.services.library, panes
        self._remote = shell.services.models.remote
        self._first_run = False
        self._assigning = shell.latest_task(self)
        panes.added.connect(self._show_first_run)
        self._assigning.start(self._assign())
        follow(self, self._library.models, self._review)
        follow(self, shell.services.settings, self._review)

    async def _assign(self) -> None:
        default = await self._library.default()
        for pane in self._panes_without_model():
            if default:
                pane.choose_model(default.name)
        self._update()

    def _review(self, _: object) -> None:
        if not self._assigning.running:
            self._update()

    def _update(self) -> None:
        if self._usable() and self._panes_without_model():
            self._assigning.start(self._assign())
        else:
            self._first_run = not (self._usable() or self._remote.all)
            for pane in self._panes.all:
                self._show_first_run(pane)

    def _usable(self) -> set[str]:
        return {model.name for model in self._library.models.value if model.can_chat}

    def _panes_without_model(self) -> list[Pane]:
        usable = self._usable() | {model.name for model in self._remote.all}
        return [
            pane
            for pane in self._panes.all
            if not (pane.conversation.branch and pane.conversation.chat.value.model)
            and pane.conversation.model not in usable
        ]

    def _show_first_run(self, pane: Pane) -> None:
        pane.welcome.show_first_run(self._first_run)
