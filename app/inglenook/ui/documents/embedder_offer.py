"""The link that fetches the embedding model in one click, and then shows its progress."""

from inglenook.documents.search import EMBEDDER, embedder_in
from inglenook.models.hub import specs
from inglenook.models.hub.downloads import id_of
from inglenook.services import Services
from inglenook.ui.widgets.controls import Button, set_tooltip
from inglenook.ui.window.shell import follow


class EmbedderOffer(Button):
    def __init__(self, services: Services) -> None:
        super().__init__("", "link")
        self.setObjectName("smallLink")
        self._services, self._spec = services, specs.parse(EMBEDDER)
        self.clicked.connect(self._press)

    def follow_library(self) -> None:
        """Call this only once the widget has a parent, or Qt would show it as its own window."""
        follow(self, self._services.downloads.all, self._show_state)
        follow(self, self._services.library.models, self._show_state)

    def _show_state(self, _: object) -> None:
        download = self._services.downloads.get(id_of(self._spec))
        tip = self.tr(
            "Download a small model, all-MiniLM-L6-v2, that finds passages in other words than "
            "your question’s. It runs on this computer, and is best at English."
        )
        if download and download.running:
            self.setText(self.tr("Downloading {:.0%} · Cancel").format(download.fraction))
        elif download and download.error:
            self.setText(self.tr("The download failed · Try again"))
        else:
            self.setText(self.tr("Search by meaning (91 MB)"))
        set_tooltip(self, (download and download.error) or tip)
        self.setVisible(embedder_in(self._services.library) is None)

    def _press(self) -> None:
        downloads = self._services.downloads
        if (download := downloads.get(id_of(self._spec))) and download.running:
            downloads.cancel(id_of(self._spec))
        else:
            downloads.start(self._spec)
