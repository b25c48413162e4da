"""Saving a code block as a file."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QDir, QStandardPaths
from PySide6.QtWidgets import QWidget

from inglenook.atomic_write import replacing
from inglenook.chats.markdown.code_files import named_file, usual_file
from inglenook.transfer.export_files import file_stem
from inglenook.ui.widgets.file_dialog import FileDialog
from inglenook.ui.window.shell import Shell, open_folder
from inglenook_engine.errors import InglenookError


def suggested_name(label: str, code: str) -> str:
    """A name that every system takes. A reply chooses no folder, and no hidden file."""
    named, usual = named_file(label), usual_file(label, code)
    if not any(character.isalnum() for character in named):
        return usual
    stem, dot, suffix = named.rpartition(".")
    if not dot:
        is_whole = named.lower().endswith("file")
        return file_stem(named) + ("" if is_whole else Path(usual).suffix)
    return file_stem(f"{file_stem(stem) if stem.strip('.') else 'code'}.{suffix}")


def write_code(path: Path, code: str) -> None:
    """A file that is replaced keeps its permissions, and a link to it stays a link."""
    try:
        target = Path(os.path.realpath(path))
        mode = target.stat().st_mode if target.exists() else None
        with replacing(target, 0o666 if mode is None else 0o600) as file:
            file.write(f"{code}\n".encode(errors="replace"))
        if mode is not None:
            target.chmod(mode)
    except OSError as error:
        raise InglenookError(
            f"The code cannot be saved to {path}: {error.strerror}. Choose another folder."
        ) from None


class SaveCodeDialog(FileDialog):
    """It is not modal, so a reply can be read and stopped while it is open."""

    def __init__(self, shell: Shell, label: str, code: Callable[[], str], parent: QWidget) -> None:
        """`code` is read when a file is chosen, since a reply may have added to it by then."""
        super().__init__(parent)
        self._shell, self._code = shell, code
        downloads = QStandardPaths.locate(
            QStandardPaths.StandardLocation.DownloadLocation,
            "",
            QStandardPaths.LocateOption.LocateDirectory,
        )
        self.setWindowTitle(self.tr("Save the code"))
        self.setAcceptMode(FileDialog.AcceptMode.AcceptSave)
        self.setDirectory(
            shell.services.window_state.recall("code_folder", str) or downloads or QDir.homePath()
        )
        self.selectFile(suggested_name(label, code()))
        self.fileSelected.connect(self._save)

    def _save(self, name: str) -> None:
        done, show = self.tr("Saved as {}."), self.tr("Open the folder")
        shell, code, path = self._shell, self._code(), Path(name)

        async def save() -> None:
            await asyncio.to_thread(write_code, path, code)
            shell.services.window_state.remember("code_folder", str(path.parent))
            shell.notice.tell(done.format(path.name), show, lambda: open_folder(path.parent))

        shell.critical_tasks.start(save())
