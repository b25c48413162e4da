"""The buttons at the top of a code block. They stay in view while any of the block does."""

from typing import NamedTuple

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QFontMetrics, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from inglenook.ui.transcript.buttons import CopyButton
from inglenook.ui.transcript.decorations import RADIUS
from inglenook.ui.transcript.formats import SHORT_LABEL, TextFormats
from inglenook.ui.widgets.controls import IconButton

MARGIN = 4


class HeaderState(NamedTuple):
    formats: TextFormats
    label: str
    frame: tuple[int, int, int]
    """The left and right of the block's frame, and the height of its header."""
    stuck: bool
    """Whether the block's own top is above the screen, so that this covers some of its code."""
    wraps: bool | None
    """None if every line fits, so that wrapping makes no difference."""
    previewed: bool | None
    """None unless the block is an SVG."""


class CodeHeader(QWidget):
    """It is only as wide as its buttons, beside the document's label, unless it is stuck or that
    label would run under them. Then it spans the block and draws the label itself.
    """

    pressed = Signal(str)
    """Emitted with the button's name: copy, save, preview or wrap."""

    def __init__(self, state: HeaderState, parent: QWidget) -> None:
        super().__init__(parent)
        self.state = state
        self.copy = CopyButton(state.formats.theme, self.tr("Copy code"), self)
        self.copy.setObjectName("copy")
        self.copy.clicked.connect(self._press)
        self._save = self._button("save", "download-simple", self.tr("Save code as a file…"))
        self._wrap: IconButton | None = None
        self._preview: IconButton | None = None
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self._arrange()
        state.formats.theme.changed.connect(self._arrange)  # Its buttons follow the text size.

    def show_at(self, y: int, state: HeaderState) -> None:
        if state != self.state:
            self.state = state
            self._arrange()
        if y != self.y():
            self.move(self.x(), y)

    def _button(self, name: str, icon: str = "code", label: str = "") -> IconButton:
        button = IconButton(self.state.formats.theme, icon, label, self)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.setObjectName(name)
        button.clicked.connect(self._press)
        return button

    def _press(self) -> None:
        self.pressed.emit(self.sender().objectName())

    def _arrange(self) -> None:
        state, shown = self.state, list[IconButton]([self.copy, self._save])
        if state.previewed is not None:
            self._preview = self._preview or self._button("preview")
            if state.previewed:
                self._preview.change("code", self.tr("Show the code"))
            else:
                self._preview.change("eye", self.tr("Preview the SVG"))
            shown.append(self._preview)
        if state.wraps is not None:
            self._wrap = self._wrap or self._button("wrap")
            if state.wraps:
                self._wrap.change("arrows-left-right", self.tr("Do not wrap long lines"))
            else:
                self._wrap.change("arrow-u-down-left", self.tr("Wrap long lines"))
            shown.append(self._wrap)
        size, (left, right, height) = self.copy.sizeHint(), state.frame
        buttons = len(shown) * size.width() + MARGIN
        padding = state.formats.code_padding
        self._label_width = right - left - buttons - padding
        label = QFontMetrics(state.formats.theme.small).horizontalAdvance(state.label)
        is_crowded = len(state.label) <= SHORT_LABEL and label > self._label_width
        self._draws_label = state.stuck or is_crowded
        left = left if self._draws_label else right - buttons
        self.setGeometry(left, self.y(), right - left, height)
        for button in (self.copy, self._save, self._preview, self._wrap):
            if button in shown:
                x = self.width() - MARGIN - (shown.index(button) + 1) * size.width()
                button.setGeometry(x, (height - size.height()) // 2, size.width(), size.height())
            if button:
                button.setVisible(button in shown)
        self.setAccessibleName(self.tr("Code block {}").format(state.label).strip())
        self.raise_()
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Keep a click from the code that it covers."""

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._draws_label:
            return
        formats, theme = self.state.formats, self.state.formats.theme
        with QPainter(self) as painter:
            if self.state.stuck:
                painter.fillRect(self.rect(), theme.colour("line"))
            inset = (1, 0, -1, -1) if self.state.stuck else (RADIUS, 2, -RADIUS, -2)
            painter.fillRect(self.rect().adjusted(*inset), theme.colour("raised"))
            painter.setFont(theme.small)
            painter.setPen(theme.colour("dim"))
            box = QRect(formats.code_padding, 0, self._label_width, self.height())
            label = painter.fontMetrics().elidedText(
                self.state.label, Qt.TextElideMode.ElideRight, box.width()
            )
            painter.drawText(box, Qt.AlignmentFlag.AlignVCenter, label)
