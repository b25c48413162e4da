"""The link that fetches the projector of a model that is here, and then shows its progress."""

from inglenook.models.hub.downloads import Download, id_of
from inglenook.models.hub.specs import Spec
from inglenook.services import Services
from inglenook.ui.widgets.controls import Button, set_tooltip
from inglenook.ui.window.shell import follow


class ProjectorOffer(Button):
    def __init__(self, services: Services) -> None:
        super().__init__("", "link")
        self._services = services
        self._name = ""
        self.setAccessibleName(self.tr("Download the model’s projector"))
        self.hide()
        self.clicked.connect(self._press)
        follow(self, services.downloads.all, self._show_state)
        follow(self, services.library.models, self._show_state)

    def show_model(self, name: str) -> None:
        """Call this only once the widget has a parent, or Qt would show it as its own window."""
        self._name = name
        self._show_state(None)

    def _spec(self) -> Spec | None:
        model = self._services.library.named(self._name)
        if model and model.repo and model.usually_sees and not model.sees_images:
            return Spec(model.repo, model.quantisation)
        return None

    def _download(self) -> Download | None:
        return self._services.downloads.get(id_of(spec)) if (spec := self._spec()) else None

    def _show_state(self, _: object) -> None:
        spec, download = self._spec(), self._download()
        self.setVisible(spec is not None)
        if not spec:
            return
        trouble = download and (download.error or download.note)
        if download and download.running:
            self.setText(self.tr("Downloading {:.0%} · Cancel").format(download.fraction))
        elif trouble:
            self.setText(self.tr("No projector arrived · Try again"))
        else:
            self.setText(self.tr("Download its projector, to see images"))
        set_tooltip(self, trouble or self.tr("From {} on Hugging Face.").format(spec.repo))

    def _press(self) -> None:
        if (download := self._download()) and download.running:
            self._services.downloads.cancel(download.id)
        elif spec := self._spec():
            self._services.downloads.start(spec, ("mmproj",))
