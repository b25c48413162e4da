"""Writes rows into a `QTextDocument`, touching only those that changed.

Each call does a bounded amount of work, counted in blocks, so that none freezes the window.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from PySide6.QtCore import QRectF
from PySide6.QtGui import (
    QFont,
    QTextBlock,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextImageFormat,
)

from inglenook.chats.markdown.rows import Row, Span, Spans
from inglenook.ui.transcript.code_blocks import CodeBlock
from inglenook.ui.transcript.formats import CODE_PADDING, TextFormats
from inglenook.ui.transcript.formulas import FormulaImages, Typesetting, typeset_later
from inglenook.ui.transcript.tables import WIDEST_EMS, Need, Table

FOLD_LINK = "fold:"
"""With its row's index after it, this is the address that a fold's summary links to."""
PARTS_PER_CALL = 2
PARTS_PER_RESIZE = 10
_Move = QTextCursor.MoveOperation
_KEEP = QTextCursor.MoveMode.KeepAnchor
_MARKER = frozenset(["dim"])
_LINE_BREAK = "\u2028"
# Qt treats these characters as block breaks, frame marks or embedded objects, so a message's own
# are replaced.
_STRUCTURAL = str.maketrans(
    dict.fromkeys("\n\r\u2029", _LINE_BREAK) | dict.fromkeys("\ufdd0\ufdd1\ufffc", "\ufffd")
)
# A line may break at a space, and anywhere in Thai, Chinese or Japanese.
_PIECES = re.compile(r"(?P<word>[^ \t\n\u0e00-\u0eff\u2e80-\u9fff\uff00-\uffef]+)|\n|.")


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
        self.waiting: dict[int, list[Typesetting]] = {}
        """The rows to write again, each once its formulas are typeset."""
        self.patches: dict[int, list[QRectF]] = {}
        """A cache, by row, of the background rectangles behind inline code."""
        self.formats = formats
        self.typeset = typeset
        self._document = document
        self._images = FormulaImages(document, formats)
        self._formula_widths: dict[int, float] = {}
        """For each row with formulas, the page width that the widest of them needs."""
        self._changed: set[Table] = set()
        self._changed_code: set[CodeBlock] = set()
        self._width = 600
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
        for index, formulas in self.waiting.items():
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
        if (width, pixel_ratio) == (self._width, self._images.pixel_ratio):
            return
        unchanged = min(width, self._width) if pixel_ratio == self._images.pixel_ratio else 0
        self._width, self._images.pixel_ratio = width, pixel_ratio
        self.patches.clear()
        for index, needed in self._formula_widths.items():
            if needed > unchanged:
                self.waiting.setdefault(index, [])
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
            table.choose_widths(self._width)
            if len(table.parts) <= PARTS_PER_RESIZE:
                table.apply_widths(PARTS_PER_CALL)
        self._changed.clear()
        while self._changed_code:
            self._changed_code.pop().fit(self._width)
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
        for by_row in (self.waiting, self.patches, self._formula_widths):
            by_row.pop(index, None)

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
            self._write(QTextCursor(self.blocks[index]), index, block, marker + row.spans)
            return
        table = self.table_of(index)
        for column, spans in enumerate(row.cells):
            cell = table.cell(index, column)
            style, block = self.formats.cell(row, column)
            self._write(cell.firstCursorPosition(), index, block, spans)
            cell.setFormat(style)
        table.note_needs(index, [self._need(index, spans) for spans in row.cells])
        self._changed.add(table)

    def _write(
        self, cursor: QTextCursor, index: int, block: QTextBlockFormat, spans: Spans
    ) -> None:
        row = self.rows[index]
        cursor.movePosition(_Move.EndOfBlock, _KEEP)
        cursor.removeSelectedText()
        cursor.setBlockFormat(block)
        if not row.cells:
            cursor.setBlockCharFormat(self.formats.characters(row, Span("")))
        for span, following in zip(spans, (*spans[1:], Span("")), strict=False):
            if row.kind == "summary" and not span.link:
                span = Span(span.text, span.marks, f"{FOLD_LINK}{index}")
            if image := self._formula(index, span):
                cursor.insertImage(image)
                continue
            characters = self.formats.characters(row, span)
            text = span.text.translate(_STRUCTURAL)
            if "code" in span.marks | following.marks and text[-1:].isascii():
                # Letter spacing pads the background of inline code without adding characters that
                # would be copied.
                cursor.insertText(text[:-1], characters)
                text, characters = text[-1:], QTextCharFormat(characters)
                characters.setFontLetterSpacingType(QFont.SpacingType.AbsoluteSpacing)
                characters.setFontLetterSpacing(CODE_PADDING)
            cursor.insertText(text, characters)

    def _formula(self, index: int, span: Span) -> QTextImageFormat | None:
        if "maths" not in span.marks:
            return None
        row, em = self.rows[index], self.formats.em
        source = self.typeset(span.text, row.kind == "maths")
        if not source.done:
            self.waiting.setdefault(index, []).append(source)
        if not (formula := source.formula):
            return None
        indent = self.formats.indent(row.nesting.containers)
        needed = indent + self._images.natural_width(formula)
        self._formula_widths[index] = max(needed, self._formula_widths.get(index, 0))
        room = (WIDEST_EMS - 2) * em if row.cells else max(self._width - indent - 1, 4 * em)
        return self._images.image(source, formula, room)

    def _need(self, index: int, spans: Spans) -> Need:
        word = line = longest_word = longest_line = 0.0
        for span in spans:
            if image := self._formula(index, span):
                pieces = [(image.width(), "word")]
            else:
                measure = self.formats.measure(self.rows[index], span.marks)
                found = _PIECES.finditer(span.text)
                pieces = [(measure(each[0]), each.lastgroup or each[0]) for each in found]
            padding = 2 * CODE_PADDING if "code" in span.marks else 0
            word, line = word + padding, line + padding
            for width, kind in pieces:
                word = word + width if kind == "word" else padding
                line = 0 if kind == "\n" else line + width
                longest_word, longest_line = max(longest_word, word), max(longest_line, line)
        return Need(
            longest_word + self.formats.cell_margins, longest_line + self.formats.cell_margins
        )


def _shape(row: Row) -> object:
    return row.kind, row.nesting, len(row.cells)
