"""The bar under the list of chats that shows while several are selected."""

from PySide6.QtWidgets import QFrame, QHBoxLayout

from inglenook.ui.sidebar.chat_list import ChatList
from inglenook.ui.widgets.controls import ElidedLabel, IconButton
from inglenook.ui.window.shell import Shell


class SelectionBar(QFrame):
    def __init__(self, shell: Shell, chats: ChatList) -> None:
        super().__init__()
        self.setObjectName("selectionBar")
        self._chats = chats
        self._count = ElidedLabel(kind="small")
        self.file = IconButton(shell.theme, "folder-simple", self.tr("Move the selected chats"))
        self.archive = IconButton(shell.theme, "archive", self.tr("Archive the selected chats"))
        self.export = IconButton(shell.theme, "export", self.tr("Export the selected chats"))
        self.delete = IconButton(shell.theme, "trash", self.tr("Delete the selected chats"))
        clear = IconButton(shell.theme, "x", self.tr("Clear the selection"))
        row = QHBoxLayout(self)
        row.setContentsMargins(10, 4, 2, 4)
        row.setSpacing(0)
        row.addWidget(self._count, 1)
        for button in (self.file, self.archive, self.export, self.delete, clear):
            row.addWidget(button)
        clear.clicked.connect(chats.unpick)
        chats.picked_changed.connect(self._show)
        self.hide()

    def _show(self) -> None:
        count = len(self._chats.picked)
        self._count.setText(self.tr("{:,} chats").format(count))
        self.setVisible(count > 0)
