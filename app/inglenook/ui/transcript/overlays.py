"""The controls that lie over a message's text: code's headers, previews, and scroll bars."""

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QObject, QPoint, QRect, Qt, Signal
from PySide6.QtWidgets import QAbstractScrollArea, QScrollBar, QWidget
from shiboken6 import isValid

from inglenook.chats.markdown.rows import code_after
from inglenook.ui.code.actions import CodeActions
from inglenook.ui.code.header import CodeHeader, HeaderState
from inglenook.ui.transcript.code_blocks import CodeBlock
from inglenook.ui.transcript.decorations import RADIUS, box_of, visible_rows
from inglenook.ui.transcript.document_writer import DocumentWriter
from inglenook.ui.transcript.formats import SCROLL_BAR
from inglenook.ui.transcript.tables import Table
from inglenook.ui.widgets.controls import set_kind

if TYPE_CHECKING:
    from inglenook.ui.code.preview import SvgPreview

ALWAYS_BUILT = 16
"""With more controls than this, only those on or next to the screen exist."""
BEYOND_SCREEN = 2
CLEAR_EMS = 3
"""The room left below a new picture, for the button that goes to the chat's end."""
Part = TypeVar("Part", bound=Table | CodeBlock)
Control = TypeVar("Control", bound=QWidget)


class Overlays(QObject):
    """Each control is kept by the index of the first row of its table or block."""

    preview_toggled = Signal(int)
    """Emitted with a code block's first row, to swap its code and its picture."""
    grown = Signal()
    """Emitted when a picture has changed the text's height."""

    def __init__(self, writer: DocumentWriter, viewport: QWidget) -> None:
        super().__init__(viewport)
        self.writer = writer
        self.is_complete = True
        """False while more rows may follow the last."""
        self._viewport = viewport
        self._width, self._area = 0, QRect()
        self._headers: dict[int, CodeHeader] = {}
        self._bars: dict[int, QScrollBar] = {}
        self._previews: dict[int, SvgPreview] = {}
        self._scroller: QScrollBar | None = None
        self._code_height = 0
        """The height of the code that a preview last replaced, which it keeps while it is drawn."""

    @property
    def is_behind(self) -> bool:
        """Whether another part of the text is on the screen than when controls were placed."""
        return self._has_any() and self._viewport.visibleRegion().boundingRect() != self._area

    def place(self, width: int) -> None:
        self._width = width
        if self._has_any():
            self._place_previews()
            self._place_in(self._viewport.visibleRegion().boundingRect())

    def follow(self) -> None:
        """Keep headers and scroll bars on the screen, if the transcript has scrolled."""
        if (area := self._viewport.visibleRegion().boundingRect()) != self._area:
            self._place_in(area)

    def header_has(self, block: CodeBlock, widget: QWidget) -> bool:
        return block.first in self._headers and self._headers[block.first].isAncestorOf(widget)

    def copy(self, block: CodeBlock) -> None:
        self._header(block).copy.copy(code_after(self.writer.rows, block.first))

    def save(self, block: CodeBlock) -> None:
        first, label = block.first, block.label
        at_first = code_after(self.writer.rows, first)

        def code() -> str:
            now = code_after(self.writer.rows, first) if isValid(self) else ""
            return now if now.startswith(at_first) else at_first

        CodeActions.of(self._viewport).save(label, code, self._viewport.window())

    def toggle_preview(self, block: CodeBlock) -> None:
        y = self._on_screen(self._header(block).y() + self.writer.formats.header_padding)
        self._code_height = min(round(block.box().height()), self._area.height())
        self.preview_toggled.emit(block.first)
        self._scroll_to(block.first, y)

    def _has_any(self) -> bool:
        return bool(
            self._headers or self._bars or self.writer.code_blocks or self.writer.wide_parts
        )

    def _toggle_wrapping(self, block: CodeBlock) -> None:
        """Keep the header under the pointer. The transcript itself keeps the place below one that
        is stuck to its top."""
        stuck = self._header(block).state.stuck
        y = self._on_screen(box_of(self.writer.blocks[block.first]).top())
        CodeActions.of(self._viewport).toggle_wrapping()
        if not stuck:
            self._scroll_to(block.first, y)

    def _on_screen(self, y: float) -> int:
        return self._viewport.mapToGlobal(QPoint(0, round(y))).y()

    def _scroll_to(self, row: int, y: int) -> None:
        """Scroll the transcript so that a row is at this height on the screen."""
        if self._scroller and row < len(self.writer.rows):
            moved = self._on_screen(box_of(self.writer.blocks[row]).top()) - y
            self._scroller.setValue(self._scroller.value() + moved)

    def _place_in(self, area: QRect) -> None:
        self._area = area
        if self._scroller is None:
            self._find_scroller()
        wide = self._near(self.writer.wide_parts)
        _keep_only(self._bars, wide)
        for part in wide:
            self._place_bar(part)
        blocks = self._near(self.writer.code_blocks)
        _keep_only(self._headers, blocks)
        may_stick = not area.isEmpty()
        for block in reversed(blocks):
            head = self._head(block)
            is_above = head.top() < area.top()
            self._place_header(block, head, may_stick and is_above)
            may_stick = may_stick and not is_above

    def _find_scroller(self) -> None:
        """Follow the transcript as it scrolls. After painting would be late, and would jitter."""
        text = self._viewport.parentWidget()
        around = text.parentWidget() if text else None
        while around and not isinstance(around, QAbstractScrollArea):
            around = around.parentWidget()
        if isinstance(around, QAbstractScrollArea):
            self._scroller = around.verticalScrollBar()
            self._scroller.valueChanged.connect(self.follow)

    def _near(self, parts: Sequence[Part]) -> Sequence[Part]:
        if len(parts) <= ALWAYS_BUILT:
            return parts
        shown, first = visible_rows(self.writer, self._area), attrgetter("first")
        low, high = (bisect_left(parts, row, key=first) for row in (shown.start, shown.stop))
        return parts[max(0, low - BEYOND_SCREEN) : high + BEYOND_SCREEN]

    def _head(self, block: CodeBlock) -> QRect:
        padding = self.writer.formats.header_padding
        box = box_of(self.writer.blocks[block.first]).toRect()
        lines = max(1, self.writer.blocks[block.first].layout().lineCount())
        return QRect(0, box.top() - padding, 1, box.height() // lines + 2 * padding + 1)

    def _header(self, block: CodeBlock) -> CodeHeader:
        if block.first not in self._headers:
            self._place_header(block, self._head(block), may_stick=False)
        return self._headers[block.first]

    def _place_header(self, block: CodeBlock, head: QRect, may_stick: bool) -> None:
        formats, y = self.writer.formats, head.top()
        if may_stick:
            bottom = round(box_of(self.writer.blocks[block.stop - 1]).bottom())
            if bottom > self._area.top():
                y = max(y, min(self._area.top(), bottom - head.height()))
        state = HeaderState(
            formats,
            block.label,
            (block.left, self._width, head.height()),
            y > head.top(),
            formats.wraps_code if block.has_long_lines else None,
            bool(block.previewed_code) if block.is_svg else None,
        )
        if (header := self._headers.get(block.first)) is None:
            header = self._headers[block.first] = CodeHeader(state, self._viewport)
            header.setProperty("row", block.first)
            header.pressed.connect(self._press)
            header.show()
        header.show_at(y, state)

    def _press(self, button: str) -> None:
        act = {
            "copy": self.copy,
            "save": self.save,
            "wrap": self._toggle_wrapping,
            "preview": self.toggle_preview,
        }
        act[button](self.writer.code_block_of(self.sender().property("row")))

    def _place_previews(self) -> None:
        writer, formats = self.writer, self.writer.formats
        blocks = [block for block in writer.code_blocks if block.is_svg and block.previewed_code]
        _keep_only(self._previews, blocks)
        for block in blocks:
            if (preview := self._previews.get(block.first)) is None:
                from inglenook.ui.code.preview import SvgPreview

                preview = self._previews[block.first] = SvgPreview(
                    self._viewport, self._code_height
                )
                preview.changed.connect(self._refit)
                preview.lower()
                preview.show()
            is_whole = self.is_complete or block.stop < len(writer.rows)
            left = block.left + formats.code_padding
            width = max(1, self._width - left - formats.code_padding)
            height = preview.fit(block.previewed_code if is_whole else None, width, formats.em)
            block.make_room(height)
            preview.move(left, round(block.box().bottom()) - height)

    def _refit(self, is_first: bool) -> None:
        """A new picture grows downwards. The transcript scrolls only as far as shows it."""
        row = next((row for row, each in self._previews.items() if each is self.sender()), None)
        if row is not None:
            y = self._on_screen(box_of(self.writer.blocks[row]).top())
            is_seen = not self._previews[row].visibleRegion().isEmpty()
            self.place(self._width)
            self.grown.emit()
            if is_first and is_seen:
                self._scroll_to(row, y)
                self._reveal(self.writer.code_block_of(row))

    def _reveal(self, block: CodeBlock) -> None:
        """Scroll down to a block's end, or until its header is at the top."""
        area = self._viewport.visibleRegion().boundingRect()
        below = round(block.box().bottom()) + self.writer.formats.code_padding - area.bottom()
        step = min(below + CLEAR_EMS * self.writer.formats.em, self._head(block).top() - area.top())
        if self._scroller and below > 0 and step > 0:
            self._scroller.setValue(self._scroller.value() + step)

    def _place_bar(self, part: Table | CodeBlock) -> None:
        is_code = isinstance(part, CodeBlock)
        if (bar := self._bars.get(part.first)) is None:
            bar = self._bars[part.first] = QScrollBar(Qt.Orientation.Horizontal, self._viewport)
            bar.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
            bar.setCursor(Qt.CursorShape.ArrowCursor)
            bar.setSingleStep(40)
            bar.setProperty("row", part.first)
            bar.valueChanged.connect(self._scroll)
            bar.lower()
            bar.show()
        set_kind(bar, "code" if is_code else "")
        bar.setAccessibleName(
            self.tr("Scroll the code sideways") if is_code else self.tr("Scroll the table sideways")
        )
        box, scrolled = part.box().toRect(), part.scrolled
        left = part.left + RADIUS if isinstance(part, CodeBlock) else 0
        right = self._width - RADIUS * is_code
        # The bar of a tall table or block stays at the screen's foot, where it can be reached.
        lowest = box.bottom() + (0 if is_code else 2)
        y = min(lowest, max(self._area.bottom() + 1 - SCROLL_BAR, box.top() + 60))
        bar.setGeometry(left, y, right - left, SCROLL_BAR)
        bar.setRange(0, part.overflow)
        bar.setPageStep(self._width)
        bar.setValue(scrolled)

    def _scroll(self, value: int) -> None:
        row = self.sender().property("row")
        for part in self.writer.wide_parts:
            if part.first == row:
                part.scrolled = value
        self._viewport.update()


def _keep_only(controls: dict[int, Control], parts: Sequence[Table | CodeBlock]) -> None:
    for row in controls.keys() - {part.first for part in parts}:
        controls[row].hide()
        controls.pop(row).deleteLater()
