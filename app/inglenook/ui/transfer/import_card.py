"""The card that offers an import, follows it, and says how it ended."""

import re

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QVBoxLayout

from inglenook.ui.style.theme import Theme
from inglenook.ui.transfer.import_queue import ImportQueue, ImportStatus
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.controls import Button, ElidedLabel, IconButton, Label, ThinProgress
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.shell import follow


class ImportCard(QFrame):
    reasons_wanted = Signal()

    def __init__(self, importer: ImportQueue, theme: Theme, beside_reasons: bool = False) -> None:
        super().__init__()
        self.setObjectName("importCard")
        self._importer, self._beside_reasons = importer, beside_reasons
        self._status: ImportStatus | None = None
        self.title = ElidedLabel()
        self.title.setObjectName("importTitle")
        self.text = Label(kind="small", wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.bar = ThinProgress()
        self.bar.setAccessibleName(self.tr("Progress"))
        self.dismiss = IconButton(theme, "x", self.tr("Dismiss"))
        size_policy = self.dismiss.sizePolicy()
        size_policy.setRetainSizeWhenHidden(True)
        self.dismiss.setSizePolicy(size_policy)
        self.accept = Button(self.tr("Import"), "link")
        self.cancel = Button(self.tr("Cancel"), "link")
        self.undo = Button(self.tr("Undo"), "link")
        self.reasons = Button(self.tr("Why skipped?"), "link")
        top, buttons = QHBoxLayout(), WrappingRow()
        top.addWidget(self.title, 1)
        top.addWidget(self.dismiss)
        buttons.setSpacing(12)
        for button in (self.accept, self.cancel, self.undo, self.reasons):
            buttons.addWidget(button)
        buttons.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(12, 6, 10, 10)
        column.setSpacing(4)
        column.addLayout(top)
        column.addWidget(self.bar)
        column.addWidget(self.text)
        column.addLayout(buttons)
        self.dismiss.clicked.connect(importer.dismiss)
        self.accept.clicked.connect(importer.accept_offer)
        self.cancel.clicked.connect(importer.cancel)
        self.undo.clicked.connect(self._undo)
        self.reasons.clicked.connect(self.reasons_wanted)
        follow(self, importer.status, self._show)

    def _show(self, status: ImportStatus | None) -> None:
        self._status = status
        if not status:
            return
        self.title.setText(status.title)
        self.text.setText(re.sub(r"(?<=\d) ", "\N{NO-BREAK SPACE}", status.text))
        self.bar.set_fraction(status.fraction)
        self.bar.setVisible(status.phase == "working")
        self.cancel.setVisible(status.phase == "working")
        self.dismiss.setVisible(status.phase != "working")
        self.accept.setVisible(status.phase == "offer")
        self.undo.setVisible(status.undoable is not None)
        self.reasons.setVisible(bool(status.skips) and not self._beside_reasons)
        if status.phase != "working" and self.isVisible():
            announce(self, status.text)

    def _undo(self) -> None:
        if self._status and self._status.undoable is not None:
            self._importer.undo(self._status.undoable)
