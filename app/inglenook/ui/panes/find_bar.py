"""The "Find in this chat" bar above a transcript."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLineEdit

from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.view import Transcript
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.controls import IconButton, Label


class FindBar(QFrame):
    closed = Signal()

    def __init__(self, theme: Theme, transcript: Transcript) -> None:
        super().__init__()
        self.setObjectName("paneStrip")
        self._transcript = transcript
        self.field = QLineEdit(placeholderText=self.tr("Find in this chat"))
        self.field.setAccessibleName(self.field.placeholderText())
        self.count = Label(kind="small")
        row = QHBoxLayout(self)
        row.setContentsMargins(16, 6, 8, 6)
        row.setSpacing(2)
        row.addWidget(self.field, 1)
        row.addSpacing(8)
        row.addWidget(self.count)
        for icon, label, act in (
            ("caret-up", self.tr("Previous match (Shift+Enter)"), self._previous),
            ("caret-down", self.tr("Next match (Enter)"), self._next),
            ("x", self.tr("Close (Esc)"), self.dismiss),
        ):
            button = IconButton(theme, icon, label)
            button.clicked.connect(act)
            row.addWidget(button)
        self.field.textChanged.connect(self._next)

    def open(self) -> None:
        if self.isHidden():
            self.show()
            self._next()
        self.field.setFocus()
        self.field.selectAll()

    def dismiss(self) -> None:
        if not self.isHidden():
            self._transcript.find("")
            self.closed.emit()
            self.hide()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.dismiss()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._step(bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        else:
            super().keyPressEvent(event)

    def _previous(self) -> None:
        self._step(True)

    def _next(self) -> None:
        self._step(False)

    def _step(self, backwards: bool) -> None:
        number, count = self._transcript.find(self.field.text(), backwards)
        found = self.tr("{} of {}").format(number, count) if count else self.tr("No matches")
        self.count.setText(found if self.field.text() else "")
        announce(self, self.count.text(), replacing="find")
