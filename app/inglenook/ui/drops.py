"""Files dropped on the window. What a file holds decides what becomes of it, not its name."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QMimeData, QObject

from inglenook.ui.shell import Shell


def files_in(dropped: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in dropped.urls() if url.isLocalFile()]


def _may_hold_models(path: Path) -> bool:
    if path.is_dir():
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"GGUF"


class Drops(QObject):
    def __init__(self, shell: Shell, pick: Callable[[str], object], parent: QObject) -> None:
        super().__init__(parent)
        self._shell = shell
        self._pick = pick

    def take(self, paths: list[Path]) -> None:
        for path in paths:
            self._shell.errands.start(self._take(path))

    async def _take(self, path: Path) -> None:
        # A broken download still has its name, and the library can say what is wrong with it.
        if await asyncio.to_thread(_may_hold_models, path) or path.suffix.lower() == ".gguf":
            await self._add_models(path)
        else:
            words = self.tr("{} is not a model. Drop a GGUF file, or a folder that holds some.")
            self._shell.notice.warn(words.format(path.name))

    async def _add_models(self, path: Path) -> None:
        library = self._shell.services.library
        added = sorted(await library.add(path), key=lambda model: not model.can_chat)
        if not added:
            words = self.tr("{} holds no models yet. Any that you put there will be listed.")
            self._shell.notice.warn(words.format(path.name))
            return
        model = await library.find(added[0].name)
        self._pick(model.name)
        self._shell.notice.tell(self.tr("{} is in your library now.").format(model.title))
