"""The editor that takes the place of a message's text while the user changes it."""

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.parts import MessagePart
from inglenook.ui.widgets.controls import Button, ElidedLabel, Label, set_tooltip
from inglenook.ui.widgets.editor import Editor


class MessageEditor(MessagePart):
    """Ctrl+Enter confirms, Esc cancels, and Enter inserts a line break."""

    confirmed = Signal(str)
    abandoned = Signal()

    def __init__(self, theme: Theme, text: str, confirm: str, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self.setObjectName("messageEditor")
        self.box = Editor(self)
        self.box.enter_sends = False
        self.box.setAccessibleName(self.tr("Edit the message"))
        self.box.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.box.set_text(text)
        self.box.installEventFilter(self)
        self.box.textChanged.connect(self._check)
        advice = self.tr("An edit cannot add files or images. Paste them into a new message.")
        self._refusal = Label(advice, "error", wrap=True)
        self._refusal.hide()
        self.box.files_pasted.connect(self._refusal.show)
        self.box.image_pasted.connect(self._refusal.show)
        cancel = Button(self.tr("Cancel"), "quiet", self)
        cancel.clicked.connect(self.abandoned)
        self._confirm = Button(confirm, "primary", self)
        keys = QKeySequence("Ctrl+Return").toString(QKeySequence.SequenceFormat.NativeText)
        set_tooltip(self._confirm, keys)
        self._confirm.clicked.connect(self._finish)
        self.box.submitted.connect(self._confirm.click)
        buttons = QHBoxLayout()
        buttons.setSpacing(8)
        buttons.addSpacing(2)
        buttons.addWidget(ElidedLabel(self.tr("The old version is kept."), "small", self), 1)
        buttons.addWidget(cancel)
        buttons.addWidget(self._confirm)
        column = QVBoxLayout(self)
        column.setContentsMargins(12, 10, 10, 10)
        column.addWidget(self.box)
        column.addWidget(self._refusal)
        column.addLayout(buttons)

    def event(self, event: QEvent) -> bool:
        handled = super().event(event)
        if event.type() == QEvent.Type.LayoutRequest:
            self.grown.emit()
        return handled

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if (
            not isinstance(event, QKeyEvent)
            or event.key() != Qt.Key.Key_Escape
            or self.box.composing
        ):
            return False
        event.accept()  # Accepting ShortcutOverride keeps Esc from the window's shortcuts.
        if event.type() == QEvent.Type.KeyPress:
            self.abandoned.emit()
        return True

    def _check(self) -> None:
        self._confirm.setEnabled(bool(self.box.toPlainText().strip()))

    def _finish(self) -> None:
        self.confirmed.emit(self.box.text())
