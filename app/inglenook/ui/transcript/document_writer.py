"""Writes rows into a `QTextDocument`, touching only those that changed."""

import math

from PySide6.QtCore import QRectF, QUrl
from PySide6.QtGui import (
    QFont,
    QTextBlock,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextImageFormat,
    QTextTable,
)

from inglenook.ui.transcript.formats import CODE_PADDING, TEX, TextFormats, is_right_to_left
from inglenook.ui.transcript.formulas import SIZE, Formula, typesetter
from inglenook.ui.transcript.rows import Row, Span, Spans

_Move = QTextCursor.MoveOperation
_KEEP = QTextCursor.MoveMode.KeepAnchor
_MARKER = frozenset(["marker"])
_LINE_BREAK = "\u2028"
# Qt treats these characters as block breaks, frame marks or embedded objects, so a message's own
# are replaced.
_STRUCTURAL = str.maketrans(
    dict.fromkeys("\n\r\u2029", _LINE_BREAK) | dict.fromkeys("\ufdd0\ufdd1\ufffc", "\ufffd")
)


class DocumentWriter:
    def __init__(self, document: QTextDocument, formats: TextFormats) -> None:
        self.rows: list[Row] = []
        self.blocks: list[QTextBlock] = []
        """The first text block of each row."""
        self.waiting: set[int] = set()
        """The indexes of the rows that show raw TeX until their formulas are typeset."""
        self.patches: dict[int, list[QRectF]] = {}
        """A cache, by row, of the background rectangles behind inline code."""
        self.formats = formats
        self._document = document
        self._with_formulas: set[int] = set()
        # Each table row's table and its number there. They are recorded because a cursor cannot
        # find a table that was inserted during the edit block that is still open.
        self._tables: dict[int, tuple[QTextTable, int]] = {}
        self._width = 0
        self._pixel_ratio = 1.0
        document.clear()
        document.setDefaultFont(formats.font)
        document.setDocumentMargin(0)

    def show(self, rows: list[Row], first: int = 0) -> None:
        """Update the document to `rows`. The caller promises that none before `first` changed."""
        cursor = QTextCursor(self._document)
        cursor.beginEditBlock()
        index = first
        while index < min(len(rows), len(self.rows)):
            old, new = self.rows[index], rows[index]
            if (old.kind, old.nesting, len(old.cells)) != (new.kind, new.nesting, len(new.cells)):
                break
            if old != new:
                self.rows[index] = new
                self._fill(index)
            index += 1
        self._cut(index)
        for row in rows[index:]:
            self._append(row)
        cursor.endEditBlock()
        if first == 0:
            frame = self._document.rootFrame().frameFormat()
            top_margin = self.formats.padding_above(rows[0]) + 1 if rows else 0
            if frame.topMargin() != top_margin:
                frame.setTopMargin(top_margin)
                self._document.rootFrame().setFrameFormat(frame)

    def show_formulas(self) -> None:
        self._refill(self.waiting)

    def fit_formulas(self, width: int, pixel_ratio: float) -> None:
        """Redraw the formulas for a new width. They cannot wrap, so wide ones are scaled down."""
        width -= width % 32  # Rounded, so that a resize does not redraw them at each pixel.
        if (width, pixel_ratio) != (self._width, self._pixel_ratio):
            self._width, self._pixel_ratio = width, pixel_ratio
            self._refill(self._with_formulas)

    def _refill(self, indexes: set[int]) -> None:
        cursor = QTextCursor(self._document)
        cursor.beginEditBlock()
        for index in sorted(indexes):
            self._fill(index)
        cursor.endEditBlock()

    def _cut(self, index: int) -> None:
        if index >= len(self.rows):
            return
        cursor = QTextCursor(self.blocks[index])
        kind = self.rows[index].kind
        if kind == "table_row":
            table, first = self._tables[index]
            table.removeRows(first, table.rows() - first)
            cursor.setPosition(table.lastPosition() + 1)
        elif kind == "table_head":
            cursor.setPosition(max(0, self._tables[index][0].firstPosition() - 2))
        else:
            cursor.setPosition(max(0, cursor.position() - 1))
        block, characters = cursor.blockFormat(), cursor.blockCharFormat()
        cursor.movePosition(_Move.End, _KEEP)
        cursor.removeSelectedText()
        # When an empty block is merged with the next, Qt keeps the next one's formats, so restore
        # the empty block's.
        if cursor.atBlockStart():
            cursor.setBlockFormat(block)
            cursor.setBlockCharFormat(characters)
        del self.rows[index:], self.blocks[index:]
        if self.rows and not self.rows[-1].cells:
            self.blocks[-1] = cursor.block()
        self._tables = {row: table for row, table in self._tables.items() if row < index}
        self.waiting = {row for row in self.waiting if row < index}
        self._with_formulas = {row for row in self._with_formulas if row < index}

    def _append(self, row: Row) -> None:
        cursor = QTextCursor(self._document)
        if row.kind == "table_row":
            table, number = self._tables[len(self.rows) - 1]
            table.appendRows(1)
            self._tables[len(self.rows)] = table, number + 1
            cursor = table.cellAt(number + 1, 0).firstCursorPosition()
        else:
            cursor.movePosition(_Move.End)
            if self.rows:
                cursor.insertBlock(QTextBlockFormat(), QTextCharFormat())
            if row.kind == "table_head":
                # Qt wants a block on each side of a table, and hides them while they are empty.
                cursor.setBlockFormat(QTextBlockFormat())
                cursor.setBlockCharFormat(QTextCharFormat())
                above = self.rows[-1] if self.rows else None
                table = cursor.insertTable(1, len(row.cells), self.formats.table(row, above))
                self._tables[len(self.rows)] = table, 0
        self.rows.append(row)
        self.blocks.append(cursor.block())
        self._fill(len(self.rows) - 1)

    def _fill(self, index: int) -> None:
        row = self.rows[index]
        cursor = QTextCursor(self.blocks[index])
        self.waiting.discard(index)
        self.patches.pop(index, None)
        if not row.cells:
            # Qt does not mirror tab stops in right-to-left text, so a space follows the marker.
            gap = "\u2002" if is_right_to_left(row.text) else "\t"
            marker = (Span(row.nesting.marker + gap, _MARKER),) if row.nesting.marker else ()
            block = self.formats.block(row, self.rows[index - 1] if index else None)
            self._write(cursor, index, block, marker + row.spans)
            return
        table, number = self._tables[index]
        for column, spans in enumerate(row.cells):
            cell = table.cellAt(number, column)
            style, block = self.formats.cell(row, column)
            self._write(cell.firstCursorPosition(), index, block, spans)
            cell.setFormat(style)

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
            characters = self.formats.characters(row, span)
            if "maths" in span.marks and (formula := self._formula(index, span.text)):
                cursor.insertImage(self._image(formula, span.text, row))
                continue
            text = span.text.translate(_STRUCTURAL)
            if "code" in span.marks | following.marks and text[-1:].isascii():
                # Letter spacing pads the background of inline code without adding characters that
                # would be copied.
                cursor.insertText(text[:-1], characters)
                text, characters = text[-1:], QTextCharFormat(characters)
                characters.setFontLetterSpacingType(QFont.SpacingType.AbsoluteSpacing)
                characters.setFontLetterSpacing(CODE_PADDING)
            cursor.insertText(text, characters)

    def _formula(self, index: int, tex: str) -> Formula | None:
        self._with_formulas.add(index)
        try:
            return typesetter().get(tex, self.rows[index].kind == "maths")
        except KeyError:
            self.waiting.add(index)
            return None

    def _image(self, formula: Formula, tex: str, row: Row) -> QTextImageFormat:
        formats, ratio = self.formats, self._pixel_ratio
        max_width = max(self._width - formats.indent(row.nesting.containers), 4 * formats.em)
        scale = min(1.14 * formats.em / SIZE, max_width / formula.width)
        ascent, descent = formula.ascent * scale, formula.descent * scale
        image = QTextImageFormat()
        # Qt cannot be told where an image's baseline is. So pad the image until one of Qt's two
        # alignments puts the formula's baseline on the text's.
        if descent <= formats.metrics.descent() + 1:
            image.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignBaseline)
            descent = formats.metrics.descent()
        else:
            image.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignMiddle)
            axis = formats.metrics.xHeight() / 2
            ascent, descent = max(ascent, descent + axis), max(descent, ascent - axis)
        height = math.ceil(ascent + descent)
        colour = formats.theme.colour(formats.ink)
        picture = formula.image(scale * ratio, colour, (height - descent) * ratio, height * ratio)
        picture.setDevicePixelRatio(ratio)
        name = f"formula:{abs(hash((tex, row.kind)))}"
        self._document.addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), picture)
        image.setFont(formats.font)
        image.setName(name)
        image.setWidth(picture.width() / ratio)
        image.setHeight(height)
        image.setProperty(TEX, f"$${tex}$$" if row.kind == "maths" else f"${tex}$")
        return image
