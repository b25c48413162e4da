"""One queued message: a line of its text and the names of its files, or else its editor."""

from itertools import pairwise

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QFrame, QHBoxLayout, QVBoxLayout, QWidget

from inglenook.chats.records import QueuedMessage
from inglenook.ui.documents import wording
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.message_editor import MessageEditor
from inglenook.ui.widgets.controls import ElidedLabel, IconButton, Label, set_tooltip

SHOWN_CHARACTERS = 300


class QueueRow(QWidget):
    """Each signal is emitted with the message's id."""

    edit_requested = Signal(str)
    remove_requested = Signal(str)
    edited = Signal(str, str)
    """Emitted at each change in the editor, so that a crash cannot lose the edit."""
    detached = Signal(str, object)
    """Emitted with the files that a confirmed edit takes off."""
    edit_ended = Signal(str)

    _message: QueuedMessage

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme = theme
        self._before_edit, self._held = "", False
        self.editor: MessageEditor | None = None
        self._mark, self._text, self._detail = Label(), ElidedLabel(), ElidedLabel(kind="small")
        self._edit = IconButton(theme, "pencil-simple", self.tr("Edit the queued message"))
        self._remove = IconButton(theme, "x", self.tr("Remove the queued message"))
        self._edit.clicked.connect(self._ask_to_edit)
        self._remove.clicked.connect(self._ask_to_remove)
        theme.changed.connect(self._draw_mark)
        lines = QVBoxLayout()
        lines.setSpacing(0)
        lines.addWidget(self._text)
        lines.addWidget(self._detail)
        self._summary = QFrame()
        self._summary.setObjectName("queuedMessage")
        row = QHBoxLayout(self._summary)
        row.setContentsMargins(12, 4, 6, 4)
        row.setSpacing(2)
        row.addWidget(self._mark)
        row.addSpacing(6)
        row.addLayout(lines, 1)
        row.addWidget(self._edit)
        row.addWidget(self._remove)
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.addWidget(self._summary)

    def show_message(self, message: QueuedMessage, held: bool, waits_for: list[str]) -> None:
        self._message = message
        start = message.text.strip()[:SHOWN_CHARACTERS]
        files = ", ".join(name for name, _ in wording.grouped(message.attachments))
        waiting = self.tr("Still to go to {}").format("; ".join(waits_for)) if waits_for else ""
        detail = " · ".join(filter(None, (files if start else "", waiting)))
        self._text.setText(" ".join(start.split()) or files)
        self._detail.setText(detail)
        self._detail.setVisible(bool(detail))
        self._held = held
        self._draw_mark()
        state = self.tr("Not sent") if held else self.tr("Queued")
        self._mark.setAccessibleName(state)
        words = "\n".join(filter(None, (state, start, files, waiting)))
        set_tooltip(self._summary, words)
        for button in (self._edit, self._remove):
            button.setAccessibleDescription(words)

    def tab_stops(self) -> list[QWidget]:
        return [self._edit, self._remove, *(self.editor.tab_stops() if self.editor else ())]

    def edit(self) -> None:
        if not self.editor:
            self._before_edit = self._message.text
            self.editor = MessageEditor(self._theme, self._before_edit, self.tr("Save"), self)
            self.editor.show_files(self._message.attachments)
            self.editor.file_removed.connect(self._order_tabs)
            self.editor.box.textChanged.connect(self._report_edit)
            self.editor.confirmed.connect(self._confirm_edit)
            self.editor.abandoned.connect(self._cancel_edit)
            self._column.addWidget(self.editor)
            self.editor.show()
            self._order_tabs()
        self.editor.box.setFocus()
        self._summary.hide()

    def _order_tabs(self) -> None:
        for first, second in pairwise(self.tab_stops()):
            if not second.focusPolicy() & Qt.FocusPolicy.TabFocus:
                second.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            self.setTabOrder(first, second)

    def _draw_mark(self) -> None:
        icon = self._theme.icon("pause", "accent") if self._held else self._theme.icon("clock")
        side = QFontMetrics(self._theme.font).height()
        self._mark.setPixmap(icon.pixmap(QSize(side, side), self.devicePixelRatioF()))

    def _ask_to_edit(self) -> None:
        self.edit_requested.emit(self._message.id)

    def _ask_to_remove(self) -> None:
        self.remove_requested.emit(self._message.id)

    def _report_edit(self) -> None:
        if self.editor and ((text := self.editor.box.text()).strip() or self.editor.may_be_empty):
            self.edited.emit(self._message.id, text)

    def _confirm_edit(self) -> None:
        if self.editor and self.editor.removed:
            self.detached.emit(self._message.id, self.editor.removed)
        self._end_edit()

    def _cancel_edit(self) -> None:
        self.edited.emit(self._message.id, self._before_edit)
        self._end_edit()

    def _end_edit(self) -> None:
        if editor := self.editor:
            self.editor = None
            self._summary.show()
            self.edit_ended.emit(self._message.id)
            editor.hide()
            editor.deleteLater()
