"""Routes files dropped on the window by their contents: add as models, import, or attach."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject

from inglenook.ui.transfer.import_queue import ImportQueue
from inglenook.ui.window.shell import Shell


def _is_model(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"GGUF"


def _contents(path: Path) -> tuple[bool, bool]:
    """Whether `path` holds models, and whether it holds chats. If neither, it is attached."""
    from inglenook.transfer.importing.chat_reader import holds_chats

    # A damaged file named .gguf still counts as a model, so that the GGUF reader explains the
    # damage.
    if not path.is_dir():
        model = _is_model(path) or path.suffix.lower() == ".gguf"
        return model, not model and holds_chats(path)
    # An empty folder is taken as a place for future models. Ollama keeps its models in `blobs`.
    models = not any(path.iterdir()) or (path / "blobs").is_dir()
    return models or any(path.rglob("*.[gG][gG][uU][fF]")), holds_chats(path)


class FileDrops(QObject):
    def __init__(
        self,
        shell: Shell,
        pick: Callable[[str], object],
        attach: Callable[[list[Path]], object],
        importer: ImportQueue,
        parent: QObject,
    ) -> None:
        super().__init__(parent)
        self._shell = shell
        self._pick, self._attach = pick, attach
        self._importer = importer

    def take(self, paths: list[Path]) -> None:
        self._shell.critical_tasks.start(self._take(paths))

    async def _take(self, paths: list[Path]) -> None:
        exports, documents = [], []
        for path in paths:
            models, chats = await asyncio.to_thread(_contents, path)
            if chats:
                exports.append(path)
            if models:
                self._shell.critical_tasks.start(self._add_models(path))
            elif not chats:
                documents.append(path)
        if documents:
            self._attach(documents)
        if exports:
            self._importer.bring_in(exports)

    async def _add_models(self, path: Path) -> None:
        library = self._shell.services.library
        added = sorted(await library.add(path), key=lambda model: not model.can_chat)
        if not added:
            words = self.tr("{} holds no models yet. Any that you put there will be listed.")
            self._shell.notice.warn(words.format(path.name))
            return
        if not (model := added[0]).can_embed:
            self._pick((await library.find(model.name)).name)
        self._shell.notice.tell(self.tr("{} is in your library now.").format(model.title))
