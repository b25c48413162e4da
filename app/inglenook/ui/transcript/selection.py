"""What is selected in one text, as plain text and as HTML.

The plain text has formulas as TeX, split lines rejoined, and tabs between cells.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import groupby
from typing import cast

from msgspec.structs import replace
from PySide6.QtGui import QTextBlock, QTextCharFormat, QTextCursor

from inglenook.chats.markdown import is_safe_link
from inglenook.chats.markdown.rows import Row, Span, Spans
from inglenook.chats.markdown.syntax_colours import is_language
from inglenook.transfer.pasted_html import inline_html, pasted_html
from inglenook.ui.transcript.document_writer import DocumentWriter
from inglenook.ui.transcript.formats import EXPONENT, TEX


def text_under(writer: DocumentWriter, cursor: QTextCursor) -> str:
    if not cursor.hasComplexSelection():
        return selected_text(writer, cursor.selectionStart(), cursor.selectionEnd())
    table = cursor.currentTable()
    top, height, left, width = _rectangle(cursor)

    def cell_text(row: int, column: int) -> str:
        block = table.cellAt(row, column).firstCursorPosition().block()
        return "".join(_runs(block, 0, block.length())).replace("\u2028", "\n")

    return "\n".join(
        "\t".join(cell_text(row, column) for column in range(left, left + width))
        for row in range(top, top + height)
    )


def html_under(writer: DocumentWriter, cursor: QTextCursor) -> str:
    if cursor.hasComplexSelection():
        return pasted_html(_selected_cells(writer, cursor))
    rows = _selected_rows(writer, cursor.selectionStart(), cursor.selectionEnd())
    # Words from within one line or one cell are pasted as words, with no block around them.
    if len(rows) == 1 and (rows[0].cells or rows[0].kind in ("text", "footnote")):
        return inline_html([Row("text", sum(rows[0].cells, rows[0].spans))])
    return pasted_html(rows)


def selected_text(writer: DocumentWriter, start: int, end: int) -> str:
    parts: list[str] = []
    for row, block in zip(writer.rows, writer.blocks, strict=True):
        for column in range(len(row.cells) or 1):
            at = block.position()
            if start < at + block.length() and at < end:
                if row.kind == "language" and (not row.text or is_language(row.text)):
                    parts += ["\n"] if parts else []
                else:
                    parts.append("" if not parts else "\t" if column else _gap_above(row))
                    parts += [row.hidden_code, *_runs(block, start - at, end - at)]
            block = block.next()
    return "".join(parts).replace("\u2028", "\n")


def _rectangle(cursor: QTextCursor) -> tuple[int, int, int, int]:
    """The top, height, left and width of the cells between a drag's two ends in a table."""
    return cast(tuple[int, int, int, int], cursor.selectedTableCells())


def _selected_cells(writer: DocumentWriter, cursor: QTextCursor) -> list[Row]:
    top, height, left, width = _rectangle(cursor)
    corner = cursor.currentTable().cellAt(top, 0).firstPosition()
    first = bisect_left(writer.blocks, corner, key=QTextBlock.position)
    columns = slice(left, left + width)
    return [
        replace(row, cells=row.cells[columns], alignments=row.alignments[columns])
        for row in writer.rows[first : first + height]
    ]


def _selected_rows(writer: DocumentWriter, start: int, end: int) -> list[Row]:
    first = max(0, bisect_right(writer.blocks, start, key=QTextBlock.position) - 1)
    stop = bisect_left(writer.blocks, end, key=QTextBlock.position)
    rows = writer.rows[first:stop]
    for index in {first, stop - 1} if rows else ():
        rows[index - first] = _cut_row(writer.rows[index], writer.blocks[index], start, end)
    return [replace(r, spans=(Span(r.hidden_code),)) if r.hidden_code else r for r in rows]


def _cut_row(row: Row, block: QTextBlock, start: int, end: int) -> Row:
    if not row.cells:
        # A list's marker, and one character of gap, come before the spans.
        skipped = len(row.nesting.marker) + 1 if row.nesting.marker else 0
        return replace(row, spans=tuple(_cut_spans(row.spans, block, skipped, start, end)))
    cells = []
    for spans in row.cells:
        cells.append(tuple(_cut_spans(spans, block, 0, start, end)))
        block = block.next()
    return replace(row, cells=tuple(cells))


def _cut_spans(spans: Spans, block: QTextBlock, at: int, start: int, end: int) -> Iterator[Span]:
    """The parts of `spans` between two positions. They begin `at` characters into `block`."""
    text = block.text()
    units = text.encode("utf-16-le", "surrogatepass")
    low, high = (
        len(units[: 2 * max(0, position - block.position())].decode("utf-16-le", "replace"))
        for position in (start, end)
    )
    for span in spans:
        # A formula that has been typeset is one character, its picture.
        if "maths" in span.marks and text[at : at + 1] == "\ufffc":
            if low <= at < high:
                yield span
            at += 1
        else:
            if part := span.text[max(0, low - at) : max(0, high - at)]:
                yield replace(span, text=part)
            at += len(span.text)


def _gap_above(row: Row) -> str:
    close = row.joins or row.nesting.marker or row.kind == "table_row"
    return "" if row.joins == "word" else "\n" if close else "\n\n"


def _runs(block: QTextBlock, start: int, end: int) -> Iterator[str]:
    """The block's text between two positions, with what only its formats say written out."""
    units = block.text().encode("utf-16-le", "surrogatepass")
    runs: list[tuple[str, QTextCharFormat]] = []
    for run in block.textFormats():
        low, high = max(run.start, start), min(run.start + run.length, end)
        if text := units[2 * low : 2 * max(low, high)].decode("utf-16-le", "replace"):
            style = QTextCharFormat(run.format)
            runs.append((text.replace("\ufffc", style.stringProperty(TEX)), style))
    groups = [
        ("".join(text for text, _ in group), *key)
        for key, group in groupby(runs, lambda r: (r[1].anchorHref(), r[1].hasProperty(EXPONENT)))
    ]
    is_wider = len(groups) > 1 or start < 0 or end >= block.length() - 1
    for text, address, is_exponent in groups:
        if is_exponent:
            yield f"^{text}" if text.isalnum() else f"^({text})"
        elif is_wider and is_safe_link(address) and text not in (address, address[7:]):
            yield f"{text} ({address})"
        else:
            yield text
