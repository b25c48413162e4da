"""Exporting many chats from the window, each to its own file in a folder."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QDir
from PySide6.QtWidgets import QWidget

from inglenook.chats.records import Chat, ChatSummary
from inglenook.transfer.export import ExportFolder, TextFormat
from inglenook.ui.widgets.file_dialog import FileDialog
from inglenook.ui.window.shell import Shell, open_folder

REPORT_EVERY = 100


class FolderExportDialog(FileDialog):
    def __init__(
        self, shell: Shell, chats: Sequence[Chat | ChatSummary], kind: TextFormat, parent: QWidget
    ) -> None:
        super().__init__(parent)
        self._shell = shell
        self._kind: TextFormat = kind
        # Oldest first, so that chats with one title get the same numbers in each export.
        self._chats = [chat.id for chat in sorted(chats, key=lambda chat: chat.created)]
        self.setWindowTitle(self.tr("Choose a folder for the chats"))
        self.setFileMode(FileDialog.FileMode.Directory)
        self.setDirectory(
            shell.services.window_state.recall("export_folder", str) or QDir.homePath()
        )
        self.fileSelected.connect(self._save)

    def _save(self, name: str) -> None:
        shell, chats, kind, path = self._shell, self._chats, self._kind, Path(name)
        done = self.tr("Exported {:,} chats to {}." if chats[1:] else "Exported {} chat to {}.")
        working, show = self.tr("Exporting {:,} of {:,}…"), self.tr("Open the folder")

        async def save() -> None:
            folder = await asyncio.to_thread(ExportFolder, path, kind)
            for number, chat in enumerate(chats):
                if not number % REPORT_EVERY:
                    shell.notice.tell(working.format(number + 1, len(chats)))
                await asyncio.to_thread(folder.add, await shell.services.chats.archive(chat))
            shell.services.window_state.remember("export_folder", name)
            shell.notice.tell(done.format(len(chats), path.name), show, lambda: open_folder(path))

        shell.critical_tasks.start(save())
