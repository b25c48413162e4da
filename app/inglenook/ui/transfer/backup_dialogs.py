"""Choosing the file of a backup, to write it or to restore from it."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QDir
from PySide6.QtWidgets import QWidget

from inglenook.transfer.backup.writing import write_backup
from inglenook.ui.widgets.file_dialog import FileDialog
from inglenook.ui.window.shell import Shell, open_folder
from inglenook_engine.helper.call import run_in_helper

FOLDER = "backup_folder"


class _BackupFileDialog(FileDialog):
    def __init__(self, shell: Shell, parent: QWidget) -> None:
        super().__init__(parent)
        self._shell = shell
        self.setDirectory(shell.services.window_state.recall(FOLDER, str) or QDir.homePath())
        self.setNameFilters([self.tr("Backups (*.zip)"), self.tr("All files (*)")])


class BackupDialog(_BackupFileDialog):
    def __init__(self, shell: Shell, parent: QWidget) -> None:
        super().__init__(shell, parent)
        self.setWindowTitle(self.tr("Back up chats, projects and settings"))
        self.setAcceptMode(FileDialog.AcceptMode.AcceptSave)
        self.setDefaultSuffix("zip")
        self.selectFile(f"inglenook-backup-{time.strftime('%Y-%m-%d')}.zip")
        self.fileSelected.connect(self._save)

    def _save(self, name: str) -> None:
        shell, path = self._shell, Path(name)
        working, show = self.tr("Writing {}… {:.0%}"), self.tr("Open the folder")
        unsaved = self.tr("The latest changes could not be saved, and so are not in it.")

        def tell(share: float) -> None:
            shell.notice.tell(working.format(path.name, share))

        async def save() -> None:
            tell(0)
            await shell.services.settings.keep_quietly()
            is_whole = await shell.services.chats.workspace.store.save()
            written = await run_in_helper("The backup", partial(write_backup, path), tell)
            shell.services.window_state.remember(FOLDER, str(path.parent))
            say = shell.notice.tell if is_whole and not written.too_large else shell.notice.warn
            words = str(written) if is_whole else f"{written} {unsaved}"
            say(words, show, lambda: open_folder(path.parent))

        shell.critical_tasks.start(save())


class RestoreDialog(_BackupFileDialog):
    def __init__(self, shell: Shell, restore: Callable[[Path], object], parent: QWidget) -> None:
        super().__init__(shell, parent)
        self.setWindowTitle(self.tr("Restore a backup, keeping all that is here"))
        self.setFileMode(FileDialog.FileMode.ExistingFile)
        self.fileSelected.connect(lambda name: restore(Path(name)))
