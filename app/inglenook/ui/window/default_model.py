"""Gives empty and imported chats a model, and knows when there is none to give."""

from PySide6.QtCore import QObject

from inglenook.ui.panes.pane import Pane
from inglenook.ui.panes.panes import Panes
from inglenook.ui.window.shell import Shell, follow


class DefaultModel(QObject):
    def __init__(self, shell: Shell, panes: Panes) -> None:
        super().__init__(panes)
        self._library, self._panes, self._tasks = shell.services.library, panes, shell.tasks
        self._remote = shell.services.models.remote
        self._first_run = False
        self._looking = False
        panes.added.connect(self._tell)
        self._look()
        follow(self, self._library.models, self._review)
        follow(self, shell.services.settings, self._review)

    def _look(self) -> None:
        self._looking = True
        self._tasks.start(self._hand_out())

    async def _hand_out(self) -> None:
        try:
            default = await self._library.default()
        finally:
            self._looking = False
        for pane in self._lacking():
            if default:
                pane.choose_model(default.name)
        self._review(None)

    def _review(self, _: object) -> None:
        if self._looking:
            return
        if self._usable() and self._lacking():
            self._look()
        else:
            self._first_run = not (self._usable() or self._remote.all)
            for pane in self._panes.all:
                self._tell(pane)

    def _usable(self) -> set[str]:
        return {model.name for model in self._library.models.value if model.can_chat}

    def _lacking(self) -> list[Pane]:
        usable = self._usable() | {model.name for model in self._remote.all}
        return [
            pane
            for pane in self._panes.all
            if not (pane.conversation.branch and pane.conversation.chat.value.model)
            and pane.conversation.model not in usable
        ]

    def _tell(self, pane: Pane) -> None:
        pane.welcome.show_first_run(self._first_run)
