"""Editing a message where it stands."""

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QInputMethodEvent, QKeyEvent, QTextCursor
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPlainTextEdit, QVBoxLayout, QWidget

from inglenook.ui.controls import Button, ElidedLabel

MOST_LINES = 14


class Editor(QFrame):
    """Ctrl+Enter confirms and Esc gives up. Enter only breaks the line."""

    confirmed = Signal(str)
    abandoned = Signal()
    grown = Signal()

    def __init__(self, text: str, confirm: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("messageEditor")
        self.box = QPlainTextEdit(self)
        self.box.setAccessibleName(self.tr("Edit the message"))
        self.box.setTabChangesFocus(True)
        self.box.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.box.setPlainText(text)
        self.box.moveCursor(QTextCursor.MoveOperation.End)
        self.box.installEventFilter(self)
        self.box.textChanged.connect(self._changed)
        self._composing = False
        cancel = Button(self.tr("Cancel"), "quiet", self)
        cancel.clicked.connect(self.abandoned)
        self._confirm = Button(confirm, "primary", self)
        self._confirm.clicked.connect(self._finish)
        buttons = QHBoxLayout()
        buttons.setSpacing(8)
        buttons.addSpacing(4)
        buttons.addWidget(ElidedLabel(self.tr("The old version is kept."), "small", self), 1)
        buttons.addWidget(cancel)
        buttons.addWidget(self._confirm)
        column = QVBoxLayout(self)
        column.setContentsMargins(10, 8, 10, 10)
        column.addWidget(self.box)
        column.addLayout(buttons)

    def fit(self, width: int) -> int:
        self.resize(width, self.height())
        if layout := self.layout():
            layout.activate()
        lines, block = 0, self.box.document().firstBlock()
        while block.isValid() and lines < MOST_LINES:
            self.box.blockBoundingRect(block)
            lines, block = lines + block.lineCount(), block.next()
        text = min(max(lines, 2), MOST_LINES) * (self.box.fontMetrics().lineSpacing() + 1)
        return text + self._confirm.sizeHint().height() + 40

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QInputMethodEvent):
            self._composing = bool(event.preeditString())
        if not isinstance(event, QKeyEvent) or self._composing:
            return False
        enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        confirms = enter and event.modifiers() & Qt.KeyboardModifier.ControlModifier
        if not confirms and event.key() != Qt.Key.Key_Escape:
            return False
        event.accept()  # This also keeps the key from the window's shortcuts.
        if event.type() == QEvent.Type.KeyPress:
            (self._confirm.click if confirms else self.abandoned.emit)()
        return True

    def _changed(self) -> None:
        self._confirm.setEnabled(bool(self.box.toPlainText().strip()))
        self.grown.emit()

    def _finish(self) -> None:
        # The plain text would turn no-break spaces into ordinary ones.
        text = self.box.document().toRawText()
        self.confirmed.emit(text.replace("\u2029", "\n").replace("\u2028", "\n"))
