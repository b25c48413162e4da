"""The system's dialog for choosing files or a folder."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget


class FileDialog(QFileDialog):
    """Show it with `open`, which nests no event loop. It is deleted when it closes."""

    def __init__(self, parent: QWidget, title: str = "") -> None:
        super().__init__(parent, title)
        self.finished.connect(self.deleteLater)

    def ask_for_files(self, use: Callable[[Sequence[Path]], object], *, folder: bool) -> None:
        """Open it, and pass `use` the chosen files, or with `folder` the one chosen folder."""
        self.setFileMode(self.FileMode.Directory if folder else self.FileMode.ExistingFiles)
        self.filesSelected.connect(lambda names: use([*map(Path, names)]))
        self.open()
