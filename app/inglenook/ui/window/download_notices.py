"""Says when a download starts, stops or is ready, wherever the user is in the window."""

from collections.abc import Sequence

from PySide6.QtCore import QObject

from inglenook.models.hub.downloads import Download
from inglenook.models.library import is_starter
from inglenook.models.library_model import LibraryModel
from inglenook.ui.panes.panes import Panes
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.window.shell import Shell, follow


class DownloadNotices(QObject):
    def __init__(self, shell: Shell, panes: Panes) -> None:
        super().__init__(panes)
        self._shell, self._panes = shell, panes
        self._downloading: set[str] = set()
        follow(self, shell.services.downloads.all, self._watch_downloads)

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
        announce(self._panes, words.format(download.title, download.error))

    def _offer(self, model: LibraryModel) -> None:
        """Say that a download is ready. It replaces the starter in a chat that has not begun."""
        pane, words = self._panes.active, self.tr("{} is ready.").format(model.title)
        current = self._shell.services.library.named(pane.conversation.model or "")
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
                lambda: self._panes.active.choose_model(model.name),
            )
