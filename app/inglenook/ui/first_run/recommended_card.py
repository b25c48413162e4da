"""The card that offers the best model for this computer, and says why it fits."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout

from inglenook.models.fits import fit_by_size
from inglenook.models.hub.browse import CatalogueEntry
from inglenook.models.units import size_text
from inglenook.ui.widgets.controls import Button, Label
from inglenook_engine.options import Device


class RecommendedCard(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("kind", "card")
        self.title = Label(kind="heading", wrap=True)
        self.reason = Label(self.tr("Finding the best model for this computer…"), "dim", wrap=True)
        self.button = Button(self.tr("Download"), "primary")
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(16, 12, 12, 12)
        self._grid.setHorizontalSpacing(12)
        self._grid.setVerticalSpacing(2)
        self._grid.setColumnStretch(0, 1)
        self._grid.addWidget(self.title, 0, 0)
        self._grid.addWidget(self.reason, 1, 0)
        self.arrange(wide=False)
        self.button.hide()

    def arrange(self, wide: bool) -> None:
        """Put the button beside the words, or under them."""
        self._grid.removeWidget(self.button)
        place = (0, 1, 2, 1) if wide else (2, 0, 1, 1)
        self._grid.addWidget(self.button, *place, Qt.AlignmentFlag.AlignVCenter)

    def show_best(self, entry: CatalogueEntry, devices: Sequence[Device]) -> None:
        fit = fit_by_size(entry.size, devices)
        on_gpu = fit.verdict == "gpu"
        free = sum(device.free for device in (devices[1:] if on_gpu else devices))
        memory = self.tr("GPU memory") if on_gpu else self.tr("memory")
        why = self.tr("Best for this computer: it needs about {} of {}, and {} is free.")
        title = self.tr("{}, about {}").format(entry.title, size_text(entry.size))
        self.show_offer(title, why.format(size_text(fit.memory), memory, size_text(free)))

    def show_offer(self, title: str, reason: str) -> None:
        self.title.setText(title)
        self.reason.setText(reason)
        self.button.setAccessibleName(self.tr("Download {}").format(title))
        self.button.setAccessibleDescription(reason)
        self.button.show()
