"""The Models page's changes to the library: add, stop listing, delete, and undo."""

from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QWidget

from inglenook.models.library_model import LibraryModel
from inglenook.ui.widgets.file_dialog import FileDialog
from inglenook.ui.widgets.notice import SHOWN_MS
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError


def ask_for_path(parent: QWidget, title: str, folder: bool, use: Callable[[str], object]) -> None:
    """Have the user choose one folder, or one model file."""
    dialog = FileDialog(parent, title)
    if folder:
        dialog.setFileMode(FileDialog.FileMode.Directory)
        dialog.setOption(FileDialog.Option.ShowDirsOnly)
    else:
        dialog.setFileMode(FileDialog.FileMode.ExistingFile)
        dialog.setNameFilters([dialog.tr("Models (*.gguf *.GGUF)"), dialog.tr("All files (*)")])
    dialog.fileSelected.connect(use)
    dialog.open()


class LibraryActions(QObject):
    def __init__(self, shell: Shell, page: QWidget) -> None:
        super().__init__(page)
        self._services, self._library = shell.services, shell.services.library
        self._notice, self._start, self._page = shell.notice, shell.critical_tasks.start, page
        self._hidden: set[LibraryModel] = set()
        """Deleted downloads, whose files are kept for as long as Undo is offered."""
        self._undo_ends = QTimer(self, singleShot=True, interval=SHOWN_MS + 1000)
        self._undo_ends.timeout.connect(self.finish_deleting)

    def can_remove(self, model: LibraryModel) -> bool:
        return model.ours or str(model.path) in self._services.settings.value.model_paths

    def remove(self, model: LibraryModel) -> None:
        if model.ours:
            self._start(self._delete(model))
        else:
            self.stop_listing(str(model.path))

    def stop_listing(self, path: str) -> None:
        self._start(self._stop_listing(path))

    def finish_deleting(self) -> None:
        while self._hidden:
            self._start(self._library.delete(self._hidden.pop(), if_hidden=True))

    def add(self, folder: bool) -> None:
        title = self.tr("Add a folder of models") if folder else self.tr("Add a model file")
        self._ask_for_path(title, folder, self._add)

    def choose_projector(self, model: LibraryModel) -> None:
        title = self.tr("Choose the mmproj file of {}").format(model.title)
        self._ask_for_path(title, False, lambda path: self._library.pair(model, path))

    def choose_download_folder(self) -> None:
        self._ask_for_path(self.tr("Choose the download folder"), True, self._download_to)

    def _ask_for_path(
        self, title: str, folder: bool, use: Callable[[str], Coroutine[Any, Any, object]]
    ) -> None:
        ask_for_path(self._page, title, folder, lambda path: self._start(use(path)))

    async def _add(self, path: str) -> None:
        added = [m for m in await self._library.add(path) if m.kind == "chat"]
        if len(added) == 1:
            self._notice.tell(self.tr("Added {}.").format(added[0].name))
        elif added:
            self._notice.tell(self.tr("Added {} models.").format(len(added)))
        else:
            self._notice.tell(self.tr("No model for chatting was found in {}.").format(path))

    async def _download_to(self, folder: str) -> None:
        await self._library.choose_download_folder(Path(folder))
        self._notice.tell(self.tr("New downloads go there. Earlier ones stay where they are."))

    async def _stop_listing(self, path: str) -> None:
        await self._library.remove(path)
        text = self.tr("{} is no longer listed. Nothing was deleted.").format(path)
        self._offer_undo(text, lambda: self._library.add(path))

    async def _delete(self, model: LibraryModel) -> None:
        await self._services.models.eject(model.name)
        try:
            await self._library.hide(model)
        except InglenookError as error:
            # Undo needs a file to be written, and a full disk is a common reason to delete.
            words = self.tr("{} {} can still be deleted, but with no Undo.")
            self._notice.warn(
                words.format(error, model.name),
                self.tr("Delete for good"),
                lambda: self._start(self._library.delete(model)),
            )
            return
        self._hidden.add(model)
        self._undo_ends.start()
        text = self.tr("Deleted {}.").format(model.name)
        self._offer_undo(text, lambda: self._library.restore(model))

    def _offer_undo(self, text: str, undo: Callable[[], Coroutine[Any, Any, object]]) -> None:
        self._notice.offer_undo(text, lambda: self._start(undo()))
        self._notice.button.setFocus()
