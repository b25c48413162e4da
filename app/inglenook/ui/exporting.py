"""Exporting a chat from the window: the save dialog, and the PDF that only Qt can print."""

import asyncio
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QBuffer, QIODevice, QMarginsF, QStandardPaths
from PySide6.QtGui import QFont, QPageLayout, QPageSize, QPdfWriter, QTextDocument
from PySide6.QtWidgets import QFileDialog, QWidget
from qasync import QThreadExecutor

from inglenook.chats.records import Chat
from inglenook.chats.store.archive import Archive
from inglenook.files import write_atomically
from inglenook.transfer import export
from inglenook.ui.shell import Shell, open_folder
from inglenook_engine.errors import InglenookError

Format = Literal["md", "html", "json", "pdf"]


def write_pdf(archive: Archive, path: Path) -> None:
    """Call it on a QThread: Qt lays a long document out with timers, which need one."""
    pdf = QBuffer()
    pdf.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(pdf)
    writer.setTitle(archive.chat.title)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF(), QPageLayout.Unit.Millimeter)
    document = QTextDocument()
    font = QFont()
    font.setPointSize(10)
    document.setDefaultFont(font)
    document.setHtml(export.render(archive, "html"))
    document.print_(writer)
    try:
        write_atomically(path, bytes(pdf.data().data()))
    except OSError as error:
        raise InglenookError(f"{path}: {error.strerror}. Export to another folder.") from None


class ExportDialog(QFileDialog):
    def __init__(self, shell: Shell, chat: Chat, kind: Format, parent: QWidget) -> None:
        super().__init__(parent)
        self._shell, self._chat, self._kind = shell, chat.id, kind
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        self.setWindowTitle(self.tr("Export the chat"))
        self.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        self.setDirectory(shell.services.chats.recall("export_folder") or documents)
        self.setNameFilter(f"{kind.upper()} (*.{kind})")
        self.setDefaultSuffix(kind)
        self.selectFile(f"{export.file_stem(chat.title)}.{kind}")
        self.fileSelected.connect(self._save)
        self.finished.connect(self.deleteLater)

    def _save(self, name: str) -> None:
        done, show = self.tr("Exported to {}."), self.tr("Open the folder")
        shell, chat, kind, path = self._shell, self._chat, self._kind, Path(name)

        async def save() -> None:
            archive = await shell.services.chats.archive(chat)
            if kind == "pdf":
                with QThreadExecutor(1) as thread:
                    await asyncio.wrap_future(thread.submit(write_pdf, archive, path))
            else:
                await asyncio.to_thread(export.write, archive, kind, path)
            shell.services.chats.remember("export_folder", str(path.parent))
            shell.notice.tell(done.format(path.name), show, lambda: open_folder(path.parent))

        shell.errands.start(save())
