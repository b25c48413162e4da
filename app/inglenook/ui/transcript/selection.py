"""A selection as plain text: formulas as TeX, split lines rejoined, and tabs between cells."""

from collections.abc import Iterator
from itertools import groupby

from PySide6.QtGui import QTextBlock, QTextCharFormat

from inglenook.chats.markdown import is_safe_link
from inglenook.chats.markdown.rows import Row
from inglenook.chats.markdown.syntax_colours import is_language
from inglenook.ui.transcript.document_writer import DocumentWriter
from inglenook.ui.transcript.formats import EXPONENT, TEX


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
                    parts += _runs(block, start - at, end - at)
            block = block.next()
    return "".join(parts).replace("\u2028", "\n")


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
