"""Writes rows into a `QTextDocument`, touching only those that changed.

Each call does a bounded amount of work, counted in blocks, so that none freezes the window.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from PySide6.QtCore import QRectF
from PySide6.QtGui import (
    QTextBlock,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
)

from inglenook.chats.markdown.rows import Row, Span
from inglenook.ui.transcript.code_blocks import CodeBlock
from inglenook.ui.transcript.formats import TextFormats
from inglenook.ui.transcript.formulas import Typesetting, typeset_later
from inglenook.ui.transcript.span_writer import SpanWriter
from inglenook.ui.transcript.tables import Table

PARTS_PER_CALL = 2
PARTS_PER_RESIZE = 10
_Move = QTextCursor.MoveOperation
_KEEP = QTextCursor.MoveMode.KeepAnchor
_MARKER = frozenset(["dim"])


def cost_of(row: Row) -> float:
    """The work of writing a row and laying it out, where a short line is 1."""
    spans = [span for cell in (row.spans, *row.cells) for span in cell]
    extra = sum(len(span.text) / 200 + (2 if "maths" in span.marks else 0.1) for span in spans)
    return 1 + 2 * len(row.cells) + extra


class DocumentWriter:
    def __init__(
        self,
        document: QTextDocument,
        formats: TextFormats,
        typeset: Callable[[str, bool], Typesetting] = typeset_later,
    ) -> None:
        self.rows: list[Row] = []
        self.blocks: list[QTextBlock] = []
        """The first text block of each row."""
        self.tables: list[Table] = []
        self.code_blocks: list[CodeBlock] = []
        self.patches: dict[int, list[QRectF]] = {}
        """A cache, by row, of the background rectangles behind inline code."""
        self.formats = formats
        self.spans = SpanWriter(document, formats, self.rows, typeset)
        self._document = document
        self._changed: set[Table] = set()
        self._changed_code: set[CodeBlock] = set()
        document.clear()
        document.setDefaultFont(formats.font)
        document.setDocumentMargin(0)

    @property
    def wide_parts(self) -> list[Table | CodeBlock]:
        """The tables and code blocks that scroll sideways, from the top."""
        parts: list[Table | CodeBlock] = [*self.tables, *self.code_blocks]
        return sorted((part for part in parts if part.overflow), key=lambda part: part.first)

    def show(self, rows: list[Row], first: int = 0, budget: float = math.inf) -> None:
        """Update the document to as many of `rows` as `budget` allows.

        The caller promises that none before `first` changed.
        """
        index = min(first, len(self.rows))
        with self._editing():
            while index < min(len(rows), len(self.rows)) and budget > 0:
                old, new = self.rows[index], rows[index]
                if _shape(old) != _shape(new):
                    break
                if old != new:
                    self.rows[index] = new
                    self._fill(index)
                    budget -= cost_of(new)
                index += 1
            self._cut(index)
            while len(self.rows) < len(rows) and budget > 0:
                self._append(rows[len(self.rows)])
                budget -= cost_of(self.rows[-1])
        if first == 0:
            frame = self._document.rootFrame().frameFormat()
            top_margin = self.formats.padding_above(rows[0]) + 1 if rows else 0
            if frame.topMargin() != top_margin:
                frame.setTopMargin(top_margin)
                self._document.rootFrame().setFrameFormat(frame)

    def show_formulas(self, budget: float = math.inf) -> bool:
        """Write the rows whose formulas are typeset, and return whether there were any."""
        ready: list[int] = []
        for index, formulas in self.spans.waiting.items():
            if budget <= 0:
                break
            if all(each.done for each in formulas):
                # Qt lays out all that lies between the first and last rows of one edit.
                budget -= cost_of(self.rows[index]) + (abs(index - ready[-1]) if ready else 0)
                if budget > 0 or not ready:
                    ready.append(index)
        with self._editing():
            for index in ready:
                self._fill(index)
        return bool(ready)

    def align_tables(self, most: int = PARTS_PER_CALL) -> bool:
        """Give up to `most` parts of tables their new widths, and return whether any needed it."""
        left = most
        for table in reversed(self.tables):
            if left and table.stale:
                left -= table.apply_widths(left)
                self.patches.clear()
        return left < most

    def fit(self, width: int, pixel_ratio: float) -> None:
        """Choose the sizes of tables and formulas for a page's width."""
        if not self.spans.fit(width, pixel_ratio):
            return
        self.patches.clear()
        for table in self.tables:
            table.choose_widths(width)
        self.align_tables(PARTS_PER_RESIZE)
        for block in self.code_blocks:
            block.fit(width)

    def wrap_code(self, wraps: bool) -> None:
        if wraps != self.formats.wraps_code:
            self.formats.wraps_code = wraps
            with self._editing():
                for block in self.code_blocks:
                    block.apply_wrapping()
                self._changed_code.update(self.code_blocks)

    def code_block_of(self, index: int) -> CodeBlock:
        blocks = self.code_blocks
        return blocks[bisect_left(blocks, index + 1, key=lambda each: each.first) - 1]

    def table_of(self, index: int) -> Table:
        return self.tables[bisect_left(self.tables, index + 1, key=lambda each: each.first) - 1]

    @contextmanager
    def _editing(self) -> Iterator[None]:
        """Put off the layout until the end, when the columns of changed tables have widths."""
        cursor = QTextCursor(self._document)
        cursor.beginEditBlock()
        yield
        for table in self._changed:
            table.choose_widths(self.spans.page_width)
            if len(table.parts) <= PARTS_PER_RESIZE:
                table.apply_widths(PARTS_PER_CALL)
        self._changed.clear()
        while self._changed_code:
            self._changed_code.pop().fit(self.spans.page_width)
        cursor.endEditBlock()

    def _cut(self, index: int) -> None:
        if index >= len(self.rows):
            return
        cursor = QTextCursor(self._document)
        if self.rows[index].cells:
            cursor.setPosition(self.table_of(index).cut(index))
            self._changed.add(self.table_of(index))
        else:
            cursor.setPosition(max(0, self.blocks[index].position() - 1))
        block, characters = cursor.blockFormat(), cursor.blockCharFormat()
        cursor.movePosition(_Move.End, _KEEP)
        cursor.removeSelectedText()
        # When an empty block is merged with the next, Qt keeps the next one's formats, so restore
        # the empty block's.
        if cursor.atBlockStart():
            cursor.setBlockFormat(block)
            cursor.setBlockCharFormat(characters)
        for gone in range(index, len(self.rows)):
            self._forget(gone)
        del self.rows[index:], self.blocks[index:]
        while self.code_blocks and self.code_blocks[-1].first >= index:
            self._changed_code.discard(self.code_blocks.pop())
        if self.code_blocks and self.code_blocks[-1].stop > index:
            self.code_blocks[-1].cut(index)
            self._changed_code.add(self.code_blocks[-1])
        while self.tables and self.tables[-1].first >= index:
            self._changed.discard(self.tables.pop())
        if self.rows and not self.rows[-1].cells:
            self.blocks[-1] = cursor.block()

    def _forget(self, index: int) -> None:
        self.spans.forget(index)
        self.patches.pop(index, None)

    def _append(self, row: Row) -> None:
        index, cursor = len(self.rows), QTextCursor(self._document)
        cursor.movePosition(_Move.End)
        if self.rows and row.kind != "table_row":
            cursor.insertBlock(QTextBlockFormat(), QTextCharFormat())
        if row.kind == "table_head":
            # Qt wants a block on each side of a table, and hides them while they are empty.
            cursor.setBlockFormat(QTextBlockFormat())
            cursor.setBlockCharFormat(QTextCharFormat())
            style = self.formats.table(row, self.rows[-1] if self.rows else None)
            self.tables.append(Table(index, len(row.cells), style, self.formats.em))
        if row.cells:
            self.tables[-1].append_row(cursor)
            cursor = self.tables[-1].cell(index, 0).firstCursorPosition()
        self.rows.append(row)
        self.blocks.append(cursor.block())
        if row.kind == "language":
            self.code_blocks.append(CodeBlock(index, self.rows, self.blocks, self.formats))
        self._fill(index)

    def _fill(self, index: int) -> None:
        row = self.rows[index]
        self._forget(index)
        if row.kind in ("language", "code"):
            self._changed_code.add(code := self.code_block_of(index))
            code.note_row(index)
        if not row.cells:
            # Qt does not mirror tab stops in right-to-left text, so a space follows the marker.
            gap = "\u2002" if row.right_to_left else "\t"
            marker = (Span(row.nesting.marker + gap, _MARKER),) if row.nesting.marker else ()
            block = self.formats.block(row, self.rows[index - 1] if index else None)
            self.spans.write(QTextCursor(self.blocks[index]), index, block, marker + row.spans)
            return
        table = self.table_of(index)
        for column, spans in enumerate(row.cells):
            cell = table.cell(index, column)
            style, block = self.formats.cell(row, column)
            self.spans.write(cell.firstCursorPosition(), index, block, spans)
            cell.setFormat(style)
        table.note_needs(index, [self.spans.measure(index, spans) for spans in row.cells])
        self._changed.add(table)


def _shape(row: Row) -> object:
    return row.kind, row.nesting, len(row.cells)
