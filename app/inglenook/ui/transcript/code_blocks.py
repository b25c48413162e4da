"""A reply's code block in a document: where it is, and how far its lines reach."""

import math

from PySide6.QtCore import QRectF
from PySide6.QtGui import QTextBlock, QTextBlockFormat, QTextCursor

from inglenook.chats.markdown.code_files import is_svg
from inglenook.chats.markdown.rows import Row
from inglenook.ui.transcript.formats import TextFormats

ROWS_BEFORE_SVG = 20
"""How many lines are searched for an opening `<svg`."""


class CodeBlock:
    """It scrolls sideways as a `Table` does, and has the same attributes for that."""

    def __init__(
        self, first: int, rows: list[Row], blocks: list[QTextBlock], formats: TextFormats
    ) -> None:
        """`rows` and `blocks` are the document's, which its writer keeps up to date."""
        self.first = first
        """The index of its header among the document's rows."""
        self.left = formats.indent(rows[first].nesting.containers)
        self.has_long_lines = self.is_svg = False
        self.overflow = 0
        """How much wider its longest line is than its frame. Zero while lines wrap."""
        self.scrolled = 0
        self._rows, self._blocks, self._formats = rows, blocks, formats
        self._widths: list[float] = []
        self._start_changed = True

    @property
    def stop(self) -> int:
        """The index of the document's first row below it."""
        return self.first + 1 + len(self._widths)

    @property
    def label(self) -> str:
        return self._rows[self.first].text

    @property
    def previewed_code(self) -> str:
        """Its code while a picture shows in its place, and otherwise nothing."""
        return self._rows[self.first + 1].hidden_code if self._widths else ""

    def box(self) -> QRectF:
        """What its lines of code fill."""
        layout = self._blocks[self.first].document().documentLayout()
        top, bottom = (self._blocks[index] for index in (self.first + 1, self.stop - 1))
        return layout.blockBoundingRect(top) | layout.blockBoundingRect(bottom)

    def note_row(self, index: int) -> None:
        self._start_changed |= index < self.first + ROWS_BEFORE_SVG
        if (line := index - self.first - 1) >= 0:
            self._widths[line : line + 1] = [self._formats.code_width(self._rows[index].text)]

    def cut(self, index: int) -> None:
        self._start_changed |= index < self.first + ROWS_BEFORE_SVG
        del self._widths[index - self.first - 1 :]

    def apply_wrapping(self) -> None:
        if self._widths:
            change = QTextBlockFormat()
            change.setNonBreakableLines(not self._formats.wraps_code)
            cursor = QTextCursor(self._blocks[self.first + 1])
            last = self._blocks[self.stop - 1]
            cursor.setPosition(last.position(), QTextCursor.MoveMode.KeepAnchor)
            cursor.mergeBlockFormat(change)

    def make_room(self, height: int) -> None:
        """While it is previewed, make its one empty row and the space above that this high."""
        block = self._blocks[self.first + 1]
        style = self._formats.block(self._rows[self.first + 1], self._rows[self.first])
        style.setTopMargin(style.topMargin() + max(0, height - round(self.box().height())))
        if style != block.blockFormat():
            QTextCursor(block).setBlockFormat(style)

    def fit(self, page_width: int) -> None:
        room = page_width - self.left - 2 * self._formats.code_padding
        excess = max(0, math.ceil(max(self._widths, default=0) - room))
        self.has_long_lines = excess > 0
        self.overflow = 0 if self._formats.wraps_code else excess
        self.scrolled = min(self.scrolled, self.overflow)
        if self._start_changed:
            start = self._rows[self.first + 1 : min(self.stop, self.first + ROWS_BEFORE_SVG)]
            code = "\n".join(row.hidden_code or row.text for row in start)
            self.is_svg, self._start_changed = bool(code) and is_svg(self.label, code), False
