"""The window that explains why the app cannot start, such as a damaged database."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QVBoxLayout

from inglenook.ui.widgets.columns import ScrollingColumn
from inglenook.ui.widgets.controls import Button, Label
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.shell import open_folder

WIDTH = 660


class StartupErrorWindow(QDialog):
    def __init__(
        self, reason: str, folder: Path, set_aside: Callable[[], object] | None = None
    ) -> None:
        """`set_aside` moves a damaged history out of the way."""
        super().__init__()
        self.setWindowTitle(self.tr("Inglenook cannot start"))
        self.reason = Label(reason, wrap=True)
        self.reason.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        show = Button(self.tr("Open the data folder"))
        leave = Button(self.tr("Quit"))
        self.again = Button(self.tr("Try again"), "primary")
        self.again.setDefault(True)
        buttons = WrappingRow()
        buttons.setSpacing(8)
        buttons.addWidget(show)
        if set_aside:
            self.start_anew = Button(self.tr("Keep it aside, and start anew"))
            self.start_anew.clicked.connect(lambda: self._try(set_aside))
            buttons.addWidget(self.start_anew)
        buttons.addStretch()
        buttons.addWidget(leave)
        buttons.addWidget(self.again)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(body := ScrollingColumn(side=24, top=24))
        column = body.column
        column.setSpacing(16)
        column.addWidget(Label(self.windowTitle(), "title", wrap=True))
        column.addWidget(self.reason)
        column.addLayout(buttons)
        show.clicked.connect(lambda: open_folder(folder))
        leave.clicked.connect(self.reject)
        self.again.clicked.connect(self.accept)
        self.again.setFocus()
        body.size_window(WIDTH)

    def _try(self, remedy: Callable[[], object]) -> None:
        try:
            remedy()
        except OSError as error:
            self.reason.setText(str(error))
        else:
            self.accept()

    async def wait(self, ending: asyncio.Event) -> None:
        """Show the window until the user chooses Try again or `ending` is set, as Quit does."""
        waiting = asyncio.ensure_future(ending.wait())
        self.rejected.connect(ending.set)
        self.accepted.connect(lambda: waiting.cancel())
        self.show()
        await asyncio.wait([waiting])
        self.hide()
        self.deleteLater()
