"""The card for one download: its progress, and the buttons that apply in its current state."""

from PySide6.QtCore import Signal

from inglenook.models.hub.downloads import Download, Downloads
from inglenook.ui.models import wording
from inglenook.ui.models.token_card import open_page
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.cards import ItemCard
from inglenook.ui.widgets.controls import IconButton, set_kind


class DownloadCard(ItemCard):
    chosen = Signal(str)

    def __init__(self, downloads: Downloads, theme: Theme, key: str) -> None:
        super().__init__()
        self._downloads, self._key = downloads, key
        self.phase = ""
        self.page_link = self.add_button(self.tr("Open its page"), self._open_page, "link")
        self.button = self.add_button(self.tr("Pause"), self._press)
        self.cancel = IconButton(theme, "x", self.tr("Cancel download"))
        self.cancel.clicked.connect(lambda: downloads.cancel(key))
        self.row.addWidget(self.cancel)

    def show_download(self, download: Download) -> None:
        phase = download.phase
        self.title.setText(download.title)
        self.tag.setText(download.quantisation)
        self.detail.setText(wording.progress(download))
        self.set_note(download.error or "", "error")
        self.page_link.setVisible(download.needs_token)
        unknown = phase == "starting" and not download.total
        shown = download.running or (phase == "paused")
        self.set_progress(shown, None if unknown else download.fraction)
        self.button.setAccessibleDescription(self.title.text())
        if phase == self.phase:
            return
        actions = {
            "paused": self.tr("Resume"),
            "failed": self.tr("Try again"),
            "done": self.tr("Chat"),
        }
        self.button.setText(actions.get(phase, self.tr("Pause")))
        self.button.setVisible(not download.model or download.model.can_chat)
        set_kind(self.button, "primary" if phase == "done" else "")
        self.cancel.change(
            "x", self.tr("Dismiss") if download.model else self.tr("Cancel download")
        )
        self.phase = phase

    def _open_page(self) -> None:
        if download := self._downloads.get(self._key):
            open_page(download.spec.repo)

    def _press(self) -> None:
        if not (download := self._downloads.get(self._key)):
            return
        if download.model:
            self._downloads.cancel(self._key)
            self.chosen.emit(download.model.name)
        elif download.running:
            self._downloads.pause(self._key)
        else:
            self._downloads.resume(self._key)
