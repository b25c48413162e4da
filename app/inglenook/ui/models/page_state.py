"""What the parts of the Models page share: this computer's memory, the fits, and the tasks."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from itertools import islice
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from inglenook.models.fits import Fit, fits_of, when_unloaded
from inglenook.models.hardware import Hardware
from inglenook.models.library import LibraryModel
from inglenook.services import Services
from inglenook.tasks import Tasks
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.notice import SHOWN_MS, Notice
from inglenook.ui.window.shell import follow
from inglenook_engine.options import Device

LOT = 10
"""Fits are worked out so many at a time, so that the top of a long list does not wait."""


class ModelsPageState(QObject):
    changed = Signal()
    """`hardware` or `fits` has."""

    def __init__(self, services: Services, theme: Theme, page: QWidget) -> None:
        super().__init__(page)
        self.services, self.theme = services, theme
        self.notice = Notice(theme, page)
        self.hardware: Hardware | None = None
        self.fits: dict[str, Fit] = {}
        self.tasks = tasks = Tasks(self.notice.report)
        self._page = page
        self._devices: list[Device] = []
        self._fitted: dict[LibraryModel, object] = {}
        """What each fit was worked out from."""
        self._ready: object = None
        self._working = False
        self._hidden: set[LibraryModel] = set()
        self._undo_ends = QTimer(self, singleShot=True, interval=SHOWN_MS + 1000)
        self._undo_ends.timeout.connect(self.finish_deleting)
        self.destroyed.connect(lambda: tasks.cancel())
        follow(self, services.library.models, self._review)
        follow(self, services.settings, self._review)
        follow(self, services.models.status, self._review)

    def start(self, work: Coroutine[Any, Any, object]) -> None:
        self.tasks.start(work)

    def refresh(self) -> None:
        """Files and free memory change behind the app's back, so each visit looks again."""
        self._ready = None
        self.start(self.services.library.scan())
        self.start(self.services.downloads.restore())
        self._review(None)

    async def devices(self) -> list[Device]:
        """With the memory that is free once the loaded models have made way."""
        if not self._devices:
            await self._measure()
        return self._devices

    def model(self, name: str) -> LibraryModel | None:
        return next((m for m in self.services.library.models.value if m.name == name), None)

    def can_remove(self, model: LibraryModel) -> bool:
        return model.ours or str(model.path) in self.services.settings.value.model_paths

    def remove(self, model: LibraryModel) -> None:
        if model.ours:
            self.start(self._delete(model))
        else:
            self.forget(str(model.path))

    def forget(self, path: str) -> None:
        async def work() -> None:
            library = self.services.library
            await library.remove(path)
            text = self.tr("{} is no longer listed. Nothing was deleted.").format(path)
            self._offer_undo(text, lambda: library.add(path))

        self.start(work())

    def finish_deleting(self) -> None:
        while self._hidden:
            self.start(self.services.library.delete(self._hidden.pop(), if_hidden=True))

    def add(self, folder: bool) -> None:
        title = self.tr("Add a folder of models") if folder else self.tr("Add a model file")
        self.ask_for_path(title, folder, self._add)

    def ask_for_path(
        self, title: str, folder: bool, use: Callable[[str], Coroutine[Any, Any, object]]
    ) -> None:
        dialog = QFileDialog(self._page, title)
        if folder:
            dialog.setFileMode(QFileDialog.FileMode.Directory)
            dialog.setOption(QFileDialog.Option.ShowDirsOnly)
        else:
            dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
            dialog.setNameFilters([self.tr("Models (*.gguf *.GGUF)"), self.tr("All files (*)")])
        dialog.fileSelected.connect(lambda path: self.start(use(path)))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    async def _add(self, path: str) -> None:
        added = [m for m in await self.services.library.add(path) if m.kind == "chat"]
        if len(added) == 1:
            self.notice.tell(self.tr("Added {}.").format(added[0].name))
        elif added:
            self.notice.tell(self.tr("Added {} models.").format(len(added)))
        else:
            self.notice.tell(self.tr("No model for chatting was found in {}.").format(path))

    async def _delete(self, model: LibraryModel) -> None:
        library = self.services.library
        await self.services.models.eject(model.name)
        await library.hide(model)
        self._hidden.add(model)
        self._undo_ends.start()
        self._offer_undo(self.tr("Deleted {}.").format(model.name), lambda: library.restore(model))

    def _offer_undo(self, text: str, undo: Callable[[], Coroutine[Any, Any, object]]) -> None:
        self.notice.tell(text, self.tr("Undo"), lambda: self.start(undo()))
        self.notice.button.setFocus()

    def _review(self, _: object) -> None:
        if self._page.isVisible() and not self._working:
            self._working = True
            self.start(self._catch_up())

    async def _catch_up(self) -> None:
        services = self.services
        try:
            while True:
                ready = [one.name for one in services.models.status.value if one.state.info]
                if ready != self._ready:
                    self._ready = ready
                    await self._measure()
                elif self._devices and (lot := dict(islice(self._unfitted(), LOT))):
                    self._fitted |= lot
                    self.fits |= await asyncio.to_thread(
                        fits_of, lot, services.library, services.settings.value, self._devices
                    )
                else:
                    return
                self.changed.emit()
        finally:
            self._working = False

    def _unfitted(self) -> Iterator[tuple[LibraryModel, object]]:
        for model in self.services.library.models.value:
            basis = self.services.settings.value.models.get(model.name), self._devices
            if self._fitted.get(model) != basis:
                yield model, basis

    async def _measure(self) -> None:
        self.hardware = await self.services.models.hardware()
        loaded = [one.state.info for one in self.services.models.status.value if one.state.info]
        self._devices = when_unloaded(self.hardware.devices, loaded)
