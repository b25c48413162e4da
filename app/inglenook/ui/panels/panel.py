"""The frame of a side panel: its title and the button that closes it."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout, QVBoxLayout, QWidget

from inglenook.ui.widgets.controls import ElidedLabel, IconButton
from inglenook.ui.window.shell import Shell


class Panel(QFrame):
    close_requested = Signal()

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self.setObjectName("panel")
        self._shell = shell
        self.first: QWidget = self
        """The widget to focus when the panel opens.

        A focus proxy would make Tab skip the widgets before it.
        """
        self._title = ElidedLabel(kind="heading")
        close = IconButton(shell.theme, "x", self.tr("Close the panel"))
        close.clicked.connect(self.close_requested)
        top = QHBoxLayout()
        top.setContentsMargins(16, 10, 8, 8)
        top.addWidget(self._title, 1)
        top.addWidget(close)
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(0)
        self.column.addLayout(top)

    def set_title(self, title: str) -> None:
        self._title.setText(title)
        self.setAccessibleName(title)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.close_requested.emit()
        else:
            super().keyPressEvent(event)
