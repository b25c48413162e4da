"""The message box: the text, the context meter, and Send, which becomes Stop."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QCheckBox, QFrame, QHBoxLayout, QSizePolicy, QVBoxLayout, QWidget

from inglenook.chats.records import Usage
from inglenook.documents.records import PastedImage
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.controls import Button, Label, ThinProgress, set_kind, set_tooltip
from inglenook.ui.widgets.editor import Editor, files_in
from inglenook.ui.widgets.pasted_images import holds_image, image_reader

ROOMY = 480
NEARLY_FULL = 0.85


def in_thousands(tokens: int) -> str:
    """A token count as context sizes are usually written, where 8,192 is 8k."""
    return str(tokens) if tokens < 1000 else f"{tokens / 1024:.1f}".removesuffix(".0") + "k"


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
        self._replying = self._has_image = False
        self.editor = Editor()
        self.editor.setPlaceholderText(self.tr("Message"))
        self.editor.setAccessibleName(self.tr("Message"))
        self.problem = Label(kind="error", wrap=True)
        self.warning = Label(wrap=True)
        """Says where a message goes, if it leaves this computer."""
        self.warning.setObjectName("leavesComputer")
        self.warning.setMinimumWidth(1)
        self.to_all = QCheckBox()
        self.to_all.setAccessibleName(self.tr("Send to all panes"))
        self.meter = ThinProgress()
        self.meter.setAccessibleName(self.tr("Context used"))
        self.meter.setFixedWidth(56)
        self.count = Label(kind="small")
        self.count.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        self.count.setMinimumWidth(1)
        self.button = Button("", "primary")
        self._arrange()
        self.setFocusProxy(self.editor)
        self.editor.installEventFilter(self)
        self.editor.submitted.connect(self.send_requested)
        self.editor.textChanged.connect(self._edited)
        self.editor.files_pasted.connect(self.files_given)
        self.editor.image_pasted.connect(self.give_image)
        self.button.clicked.connect(self._press)
        theme.changed.connect(self._fit_text_size)
        theme.layout_changed.connect(self._fit_text_size)
        self._fit_text_size()
        self.show_replying(False)

    def take_files(self, tray: QWidget, button: QWidget) -> None:
        """Show the draft's files above the text, and accept more."""
        self._column.insertWidget(0, tray)
        self._row.insertWidget(0, button)
        self.setTabOrder(self.editor, button)
        self.setAcceptDrops(True)

    def take_tools(self, button: QWidget) -> None:
        """Put the Tools button after the one that `take_files` was given."""
        self._row.insertWidget(1, button)

    def show_replying(self, replying: bool) -> None:
        if replying != self._replying:
            self.problem.hide()
        self._replying = replying
        self.button.setText(self.tr("Stop") if replying else self.tr("Send"))
        set_tooltip(self.button, self.tr("Stop the reply (Esc)") if replying else "")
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
        share, about = usage.tokens / usage.context, "" if usage.exact else "~"
        tight = share > NEARLY_FULL or usage.messages_left_out > 0
        count = f"{about}{in_thousands(usage.tokens)} / {in_thousands(usage.context)}"
        self.count.setText(count if usage.tokens else "")
        self.meter.set_fraction(share)
        set_kind(self.meter, "error" if share >= 1 else "warning" if tight else "")
        tip = self.tr("This chat and your draft fill {}{:,} of the context’s {:,} tokens.")
        tip = tip.format(about, usage.tokens, usage.context)
        if summarised := usage.messages_summarised:
            tip += self.tr(" Earlier messages summarised: {:,}.").format(summarised)
        if usage.messages_left_out:
            tip += self.tr(" Earlier messages that do not fit: {:,}.").format(
                usage.messages_left_out
            )
        for widget in (self.meter, self.count):
            set_tooltip(widget, tip)
        self._fit()

    def show_warning(self, text: str) -> None:
        self.warning.setText(text)
        self.warning.setVisible(bool(text))
        self.editor.setAccessibleDescription(text)

    def refuse(self, reason: str) -> None:
        self.problem.setText(reason)
        self.problem.show()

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
        row = self._row = QHBoxLayout()
        row.setSpacing(8)
        row.addWidget(self.to_all)
        row.addStretch()
        row.addWidget(self.meter)
        row.addWidget(self.count)
        row.addSpacing(4)
        row.addWidget(self.button)
        column = self._column = QVBoxLayout(self)
        column.setContentsMargins(12, 12, 10, 10)
        column.setSpacing(4)
        column.addWidget(self.editor)
        column.addWidget(self.problem)
        column.addWidget(self.warning)
        column.addLayout(row)
        for widget in (self.problem, self.warning, self.to_all, self.meter):
            widget.hide()

    def _draw_ring(self) -> None:
        """The focus ring is faint in a single pane, and accented to mark the active of several."""
        ring = "focused" if self.to_all.isHidden() else "chosen"
        set_kind(self, ring if self.editor.hasFocus() else "")

    def _fit_text_size(self) -> None:
        self.setMaximumWidth(self._theme.column_width(extra_ems=2))

    def _fit(self) -> None:
        roomy = self.width() >= ROOMY or self.to_all.isHidden()
        self.to_all.setText(self.tr("Send to all panes") if roomy else self.tr("To all"))
        self.meter.setVisible(roomy and bool(self.count.text()))
        self.fitted.emit(roomy)

    def _edited(self) -> None:
        self.problem.hide()
        self._enable()

    def _enable(self) -> None:
        usable = self._replying or self._has_image or not self.editor.document().isEmpty()
        if self.button.hasFocus() and not usable:
            self.editor.setFocus()
        self.button.setEnabled(usable)

    def _press(self) -> None:
        (self.stop_requested if self._replying else self.send_requested).emit()
