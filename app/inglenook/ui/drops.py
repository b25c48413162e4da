"""Files dropped on the window. What a file holds decides what becomes of it, not its name."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QMimeData, QObject

from inglenook.ui.importing.importer import Importer
from inglenook.ui.shell import Shell


def files_in(dropped: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in dropped.urls() if url.isLocalFile()]


def _is_model(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"GGUF"


def _contents(path: Path) -> tuple[bool, bool]:
    """Whether it is for the library, and whether for the importer. A folder can be for both."""
    from inglenook.transfer.importing.reading import holds_chats

    # A broken download still has its name, and its reader can say what is wrong with it.
    if not path.is_dir():
        model = _is_model(path) or path.suffix.lower() == ".gguf"
        return model, not model and holds_chats(path)
    chats = holds_chats(path)
    return not chats or any(path.rglob("*.[gG][gG][uU][fF]")), chats


class Drops(QObject):
    def __init__(
        self, shell: Shell, pick: Callable[[str], object], importer: Importer, parent: QObject
    ) -> None:
        super().__init__(parent)
        self._shell = shell
        self._pick = pick
        self._importer = importer

    def take(self, paths: list[Path]) -> None:
        self._shell.errands.start(self._take(paths))

    async def _take(self, paths: list[Path]) -> None:
        exports = []
        for path in paths:
            models, chats = await asyncio.to_thread(_contents, path)
            if chats:
                exports.append(path)
            if models:
                self._shell.errands.start(self._add_models(path))
            elif not chats:
                words = self.tr(
                    "{} is not a model. Drop a GGUF file, a folder that holds some, or chats from "
                    "ChatGPT, Claude, Open WebUI, llama.cpp, LM Studio, Jan or Inglenook."
                )
                self._shell.notice.warn(words.format(path.name))
        if exports:
            self._importer.bring_in(exports)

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
