"""This computer: its devices with their free memory, and the folders that hold models."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from inglenook.models.hardware import Hardware
from inglenook.models.units import size_text
from inglenook.settings import Settings
from inglenook.ui.models import wording
from inglenook.ui.models.fit_tracker import FitTracker
from inglenook.ui.models.library_actions import LibraryActions
from inglenook.ui.widgets.cards import CardList, ItemCard
from inglenook.ui.widgets.columns import ScrollingColumn
from inglenook.ui.widgets.controls import Label
from inglenook.ui.window.shell import Shell, follow


class IdleGpuCard(ItemCard):
    def __init__(self, tracker: FitTracker, parent: QWidget) -> None:
        super().__init__(wording.tr("Your GPU is not being used"), parent=parent)
        follow(self, tracker.hardware, self._show_reason)

    def _show_reason(self, hardware: Hardware | None) -> None:
        self.detail.setText((hardware and hardware.idle_gpu) or "")
        self.setVisible(bool(self.detail.text()))


class ComputerTab(ScrollingColumn):
    def __init__(self, shell: Shell, tracker: FitTracker, actions: LibraryActions) -> None:
        super().__init__(side=24, top=16)
        self._library, self._actions = shell.services.library, actions
        self.devices = CardList[ItemCard](self.tr("Memory"))
        self.folder = ItemCard(self.tr("Download folder"))
        self.change = self.folder.add_button(self.tr("Change…"), actions.choose_download_folder)
        self.added = CardList[ItemCard](self.tr("Files and folders that you added"))
        self.column.addWidget(self.devices)
        self.column.addWidget(IdleGpuCard(tracker, self))
        self.column.addSpacing(8)
        self.column.addWidget(Label(self.tr("Storage"), "dim"))
        self.column.addWidget(self.folder)
        self.column.addSpacing(8)
        self.column.addWidget(self.added)
        self.column.addStretch()
        follow(self, tracker.hardware, self._show_hardware)
        follow(self, shell.services.settings, self._show_folders)

    def _show_hardware(self, hardware: Hardware | None) -> None:
        if not hardware:
            return
        kinds = {
            "cpu": self.tr("CPU"),
            "gpu": self.tr("GPU"),
            "integrated": self.tr("Built-in GPU"),
        }
        self.devices.keep((device.name for device in hardware.devices), lambda _: ItemCard())
        for device in hardware.devices:
            card = self.devices.cards[device.name]
            card.title.setText(device.description.strip())
            remote = device.name.startswith("RPC")
            card.tag.setText(self.tr("RPC server") if remote else kinds[device.kind])
            sizes = size_text(device.free), size_text(device.total)
            card.detail.setText(self.tr("{} free of {}").format(*sizes))
            card.set_progress(True, 1 - device.free / max(device.total, 1))

    def _show_folders(self, settings: Settings) -> None:
        self.folder.set_path(str(self._library.download_folder))
        self.added.keep(settings.model_paths, self._added_card)

    def _added_card(self, path: str) -> ItemCard:
        card = ItemCard(Path(path).name or path)
        card.set_path(path)
        card.add_button(self.tr("Stop listing"), lambda: self._actions.stop_listing(path))
        return card
