"""Gives empty and imported chats a model, and tells the panes when a newcomer needs guiding."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QObject

from inglenook.models import naming
from inglenook.models.hub.downloads import Download
from inglenook.models.library import is_starter
from inglenook.models.library_model import LibraryModel
from inglenook.ui.panes.pane import Pane
from inglenook.ui.panes.panes import Panes
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.window.shell import Shell, follow


class DefaultModel(QObject):
    def __init__(self, shell: Shell, panes: Panes) -> None:
        super().__init__(panes)
        self._shell, self._library, self._panes = shell, shell.services.library, panes
        self._remote = shell.services.models.remote
        self._downloading: set[str] = set()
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
        follow(self, shell.services.downloads.all, self._watch_downloads)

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

    def _watch_downloads(self, downloads: Sequence[Download]) -> None:
        before, self._downloading = self._downloading, {d.id for d in downloads if d.running}
        for download in downloads:
            if download.running == (download.id in before):
                continue
            if download.model and download.model.can_chat:
                self._offer(download.model)
            else:
                self._announce(download)

    def _announce(self, download: Download) -> None:
        words = {
            "failed": self.tr("The download of {0} failed. {1}"),
            "paused": self.tr("{0} is paused."),
            "done": self.tr("{0} is ready."),
        }.get(download.phase, self.tr("Downloading {0}."))
        title = naming.title(download.spec.repo.partition("/")[2])
        announce(self._panes, words.format(title, download.error))

    def _offer(self, model: LibraryModel) -> None:
        """Say that a download is ready. It replaces the starter in a chat that has not begun."""
        pane, words = self._panes.active, self.tr("{} is ready.").format(model.title)
        current = self._library.named(pane.conversation.model or "")
        if not pane.conversation.branch and current and is_starter(current):
            pane.choose_model(model.name)
        if not self._panes.isVisible():
            announce(self._panes.window(), words)
        elif pane.conversation.model in (None, model.name):
            self._shell.notice.tell(words)
        else:
            self._shell.notice.ask(
                words,
                self.tr("Use it in this chat"),
                lambda: self._choose(self._panes.active, model.name),
            )
