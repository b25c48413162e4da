"""Exporting a chat from the window."""

import asyncio
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QDir, QStandardPaths
from PySide6.QtWidgets import QWidget

from inglenook.chats.records import Chat
from inglenook.transfer import export
from inglenook.transfer.export_files import file_stem, write_bytes
from inglenook.ui.transfer.pdf import as_pdf
from inglenook.ui.widgets.file_dialog import FileDialog
from inglenook.ui.window.shell import Shell, open_folder

Format = Literal["md", "html", "json", "pdf"]


class ExportDialog(FileDialog):
    def __init__(self, shell: Shell, chat: Chat, kind: Format, parent: QWidget) -> None:
        super().__init__(parent)
        self._shell, self._chat, self._kind = shell, chat.id, kind
        documents = QStandardPaths.locate(
            QStandardPaths.StandardLocation.DocumentsLocation,
            "",
            QStandardPaths.LocateOption.LocateDirectory,
        )
        self.setWindowTitle(self.tr("Export the chat"))
        self.setAcceptMode(FileDialog.AcceptMode.AcceptSave)
        self.setDirectory(
            shell.services.window_state.recall("export_folder", str) or documents or QDir.homePath()
        )
        self.setNameFilter(f"{kind.upper()} (*.{kind})")
        self.setDefaultSuffix(kind)
        self.selectFile(f"{file_stem(chat.title)}.{kind}")
        self.fileSelected.connect(self._save)

    def _save(self, name: str) -> None:
        done, show = self.tr("Exported to {}."), self.tr("Open the folder")
        printing = self.tr("Writing {}…")
        shell, chat, kind, path = self._shell, self._chat, self._kind, Path(name)

        async def save() -> None:
            archive = await shell.services.chats.archive(chat)
            if kind == "pdf":
                shell.notice.tell(printing.format(path.name))
                await asyncio.to_thread(write_bytes, path, await as_pdf(archive))
            else:
                await asyncio.to_thread(export.write, archive, kind, path)
            shell.services.window_state.remember("export_folder", str(path.parent))
            shell.notice.tell(done.format(path.name), show, lambda: open_folder(path.parent))

        shell.critical_tasks.start(save())
