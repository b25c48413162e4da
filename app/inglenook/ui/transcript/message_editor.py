"""The editor that takes the place of a message's text while the user changes it."""

import sys
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QHBoxLayout, QVBoxLayout, QWidget

from inglenook.documents.records import Attachment
from inglenook.ui.documents.chips import Chip, ChipFlow
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.parts import MessagePart
from inglenook.ui.widgets.controls import Button, Label, set_tooltip
from inglenook.ui.widgets.editor import Editor


class MessageEditor(MessagePart):
    """The key that sends a message confirms, and Esc cancels."""

    confirmed = Signal(str)
    abandoned = Signal()
    file_removed = Signal()

    def __init__(self, theme: Theme, text: str, confirm: str, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self.setObjectName("messageEditor")
        self.may_be_empty = False
        """True for a message with an image, which needs no text."""
        self.box = Editor(self)
        self.files: list[Attachment] = []
        """The files that the edited message is to keep."""
        self.removed: list[Attachment] = []
        self._chips = ChipFlow(self)
        self._chips.hide()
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
        self._cancel = Button(self.tr("Cancel"), "quiet", self)
        self._cancel.clicked.connect(self.abandoned)
        self._confirm = Button(confirm, "primary", self)
        self._keys = Label(kind="small", wrap=True)
        self._keys.setIndent(2)
        self._keys.setMinimumWidth(1)
        self._confirm.clicked.connect(self._finish)
        self.box.submitted.connect(self._confirm.click)
        buttons = QHBoxLayout()
        buttons.setSpacing(8)
        buttons.addStretch()
        buttons.addWidget(self._cancel)
        buttons.addWidget(self._confirm)
        column = QVBoxLayout(self)
        column.setContentsMargins(12, 10, 10, 10)
        column.addWidget(self._chips)
        column.addWidget(self.box)
        column.addWidget(self._refusal)
        column.addWidget(self._keys)
        column.addLayout(buttons)

    def show_files(self, files: Sequence[Attachment]) -> None:
        """List the message's files, each as a button that takes it off."""
        self.files = list(files)
        self.may_be_empty = any(file.is_image for file in files)
        self._chips.show_chips([partial(self._chip, file) for file in files])
        self._chips.setVisible(bool(files))
        self._check()

    def tab_stops(self) -> list[QWidget]:
        chips = (chip for chip in self._chips.findChildren(QAbstractButton) if not chip.isHidden())
        return [*chips, self.box, self._cancel, self._confirm]

    def show_send_key(self, enter_sends: bool, note: str = "") -> None:
        """Confirm with Enter, or else with Ctrl+Enter, and say so, followed by `note`."""
        self.box.enter_sends = enter_sends
        control = "⌘" if sys.platform == "darwin" else "Ctrl"
        key = self.tr("Enter") if enter_sends else self.tr("{}+Enter").format(control)
        keys = self.tr("{} to {}, Esc to cancel.").format(key, self._confirm.text().lower())
        self._keys.setText(f"{keys} {note}".strip())
        self.box.setAccessibleDescription(self._keys.text())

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

    def _chip(self, file: Attachment) -> Chip:
        chip, words = Chip(file.name, "  ×"), self.tr("Remove {}").format(file.name)
        chip.setAccessibleName(words)
        set_tooltip(chip, words)
        chip.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # `Transcript` handles Tab itself.
        chip.setProperty("at", self.files.index(file))
        chip.clicked.connect(self._remove_file)
        return chip

    def _remove_file(self) -> None:
        self.removed.append(self.files.pop(self.sender().property("at")))
        self.box.setFocus()
        self.show_files(self.files)
        self.file_removed.emit()

    def _check(self) -> None:
        self._confirm.setEnabled(self.may_be_empty or bool(self.box.toPlainText().strip()))

    def _finish(self) -> None:
        self.confirmed.emit(self.box.text())
