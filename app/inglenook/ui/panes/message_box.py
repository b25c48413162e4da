"""The message box: the text, the context meter, and Send, which becomes Queue and Stop."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import (
    QDragEnterEvent,
    QDropEvent,
    QKeyEvent,
    QMouseEvent,
    QResizeEvent,
    QTextCursor,
)
from PySide6.QtWidgets import QCheckBox, QFrame, QVBoxLayout, QWidget

from inglenook.chats.records import Usage
from inglenook.documents.records import PastedImage
from inglenook.ui.panes.context_meter import ContextMeter
from inglenook.ui.panes.folding_button import FoldingButton
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.controls import Label, set_kind, set_tooltip
from inglenook.ui.widgets.editor import Editor, files_in
from inglenook.ui.widgets.pasted_images import holds_image, image_reader
from inglenook.ui.widgets.wrapping_row import WrappingRow

ROOMY_LINES = 26
TIGHT_LINES = 18
TINY_LINES = 12
"""Widths, in heights of a line, below which the controls use fewer words, icons, and no words."""
GAP = 8


class MessageBox(QFrame):
    send_requested = Signal()
    stop_requested = Signal()
    edit_requested = Signal()
    """Emitted when Up is pressed in the empty box."""
    page_requested = Signal(int)
    """Emitted with -1 for Page Up, and 1 for Page Down."""
    files_given = Signal(list)
    fitted = Signal(bool)
    """Emitted with whether the row of controls has room for their full words."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.setObjectName("messageBox")
        self._theme = theme
        self._replying = self._has_image = self._shared = False
        self.editor = Editor()
        self.editor.setPlaceholderText(self.tr("Message"))
        self.editor.setAccessibleName(self.tr("Message"))
        self.problem = Label(kind="error", wrap=True)
        self.warning = Label(wrap=True)
        """Says where a message goes, if it leaves this computer."""
        self.warning.setObjectName("sendWarning")
        self.warning.setMinimumWidth(1)
        self._blind = Label(wrap=True)
        self._blind.setObjectName("sendWarning")
        self._blind.setMinimumWidth(1)
        self.problem.setMinimumWidth(1)
        self.to_all = QCheckBox()
        self.to_all.setAccessibleName(self.tr("Send to all panes"))
        set_tooltip(self.to_all, self.to_all.accessibleName())
        self.meter = ContextMeter(theme)
        self.queue_button = FoldingButton(theme)
        self.queue_button.change(self.tr("Queue"), "clock", self.tr("Send when the reply ends"))
        self.button = FoldingButton(theme, "primary")
        self._arrange()
        self.setFocusProxy(self.editor)
        self.editor.installEventFilter(self)
        self.editor.submitted.connect(self.send_requested)
        self.editor.textChanged.connect(self._edited)
        self.editor.files_pasted.connect(self.files_given)
        self.editor.image_pasted.connect(self.give_image)
        self.queue_button.clicked.connect(self.send_requested)
        self.button.clicked.connect(self._press)
        theme.changed.connect(self._fit_text_size)
        theme.layout_changed.connect(self._fit_text_size)
        self._fit_text_size()
        self.show_replying(False)

    def take_files(self, tray: QWidget, button: QWidget) -> None:
        """Show the draft's files above the text, and accept more."""
        self._column.insertWidget(0, tray)
        self._row.insertWidget(0, button)
        self._attach = button
        self.setTabOrder(self.editor, button)
        self.setAcceptDrops(True)

    def take_tools(self, button: QWidget) -> None:
        """Put the Tools button after the one that `take_files` was given."""
        self._row.insertWidget(1, button)
        self.setTabOrder(self._attach, button)

    def add_paragraph(self, text: str) -> None:
        self.editor.moveCursor(QTextCursor.MoveOperation.End)
        self.editor.insert_text(text if self.editor.document().isEmpty() else f"\n\n{text}")
        self.editor.setFocus()

    def show_shared(self) -> None:
        """Make this the box that sends to all panes."""
        self._shared = True
        self.editor.setPlaceholderText(self.tr("Message all panes"))
        self.editor.setAccessibleName(self.editor.placeholderText())
        self.to_all.setChecked(True)
        self.show_split(True)

    def show_replying(self, replying: bool) -> None:
        if replying != self._replying:
            self.problem.hide()
        self._replying = replying
        stop = self.tr("Stop all") if self._shared else self.tr("Stop")
        if replying:
            self.button.change(stop, "stop-fill", f"{stop} (Esc)")
        else:
            self.button.change(self.tr("Send"), "arrow-up-bold")
        self._enable()

    def show_has_image(self, has_image: bool) -> None:
        """A draft with an image can be sent without any text."""
        self._has_image = has_image
        self._enable()

    def show_split(self, split: bool) -> None:
        self.to_all.setVisible(split)
        self._draw_ring()
        self._fit()

    def show_usage(self, usage: Usage) -> None:
        self.meter.show_usage(usage)
        self._fit()

    def show_warning(self, text: str) -> None:
        self.warning.setText(text)
        self.warning.setVisible(bool(text))
        self.editor.setAccessibleDescription(text)

    def show_blind(self, models: list[str]) -> None:
        """Name the models of other panes that will not see the draft's images."""
        words = self.tr("The images are left out for {}, which cannot see.")
        self._blind.setText(words.format(", ".join(models)))
        self._blind.setVisible(bool(models))

    def refuse(self, reason: str) -> None:
        self.problem.setText(reason)
        self.problem.show()
        announce(self, reason)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.FocusIn, QEvent.Type.FocusOut):
            self._draw_ring()
        pressed = event.type() == QEvent.Type.KeyPress
        return pressed and isinstance(event, QKeyEvent) and self._use_key(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if files_in(event.mimeData()) or holds_image(event.mimeData()):
            set_kind(self, "chosen")
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dragLeaveEvent(self, event: QEvent) -> None:
        self._draw_ring()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.editor.setFocus()
        self._draw_ring()
        if files := files_in(event.mimeData()):
            self.files_given.emit(files)
        else:
            self.give_image(image_reader(event.mimeData()))

    def give_image(self, read: Callable[[], bytes]) -> None:
        self.files_given.emit([PastedImage(self.tr("Pasted image"), read)])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.editor.setFocus()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _use_key(self, event: QKeyEvent) -> bool:
        if event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier or self.editor.composing:
            return False
        if event.key() in (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            self.page_requested.emit(-1 if event.key() == Qt.Key.Key_PageUp else 1)
        elif event.key() == Qt.Key.Key_Up and self.editor.document().isEmpty():
            self.edit_requested.emit()
        else:
            return False
        return True

    def _arrange(self) -> None:
        row = self._row = WrappingRow()
        row.addWidget(self.to_all)
        row.addStretch()
        row.addWidget(self.meter)
        row.addWidget(self.queue_button)
        row.addWidget(self.button)
        column = self._column = QVBoxLayout(self)
        column.setContentsMargins(12, 12, 10, 10)
        column.setSpacing(4)
        column.addWidget(self.editor)
        column.addWidget(self.problem)
        column.addWidget(self._blind)
        column.addWidget(self.warning)
        column.addLayout(row)
        for widget in (self.problem, self._blind, self.warning, self.to_all):
            widget.hide()

    def _draw_ring(self) -> None:
        """The focus ring is faint in a single pane, and accented to mark the active of several."""
        ring = "focused" if self.to_all.isHidden() or self._shared else "chosen"
        set_kind(self, ring if self.editor.hasFocus() else "")

    def _fit_text_size(self) -> None:
        self.setMaximumWidth(self._theme.column_width(extra_ems=2))
        self._fit()

    def _fit(self) -> None:
        lines = self.width() / self.fontMetrics().height()
        tight = lines < TIGHT_LINES
        roomy = lines >= ROOMY_LINES or (self.to_all.isHidden() and not tight)
        words = self.tr("Send to all panes") if roomy else self.tr("To all")
        self.to_all.setText("" if lines < TINY_LINES else words)
        for button in (self.queue_button, self.button):
            button.fold(tight)
        self._row.setSpacing(gap := 2 if tight else GAP)
        self.fitted.emit(roomy)
        items = (self._row.itemAt(number) for number in range(self._row.count()))
        others = (item for item in items if item and item.widget() not in (None, self.meter))
        used = sum(item.sizeHint().width() + gap for item in others if not item.isEmpty())
        margins = self._column.contentsMargins()
        self.meter.fit(self.contentsRect().marginsRemoved(margins).width() - used)

    def _edited(self) -> None:
        self.problem.hide()
        self._enable()

    def _enable(self) -> None:
        filled = self._has_image or bool(self.editor.toPlainText().strip())
        usable, queueable = filled or self._replying, filled and self._replying
        if (self.button.hasFocus() and not usable) or (
            self.queue_button.hasFocus() and not queueable
        ):
            self.editor.setFocus()
        self.button.setEnabled(usable)
        if self.queue_button.isHidden() == queueable:
            self.queue_button.setVisible(queueable)
            self._fit()

    def _press(self) -> None:
        (self.stop_requested if self._replying else self.send_requested).emit()
