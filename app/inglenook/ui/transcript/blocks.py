"""Turns Markdown into rows, and records the positions from which parsing could resume."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from inglenook.chats.markdown import parser
from inglenook.ui.transcript.rows import Joins, Nesting, Row, Span, inline_spans, literal_rows
from inglenook.ui.transcript.syntax_colours import coloured_lines

if TYPE_CHECKING:
    from markdown_it.token import Token

BULLETS = "•◦▪"
PIECE = 1200
"""A longer paragraph is split into rows at a sentence's end, so that only the last is redrawn."""
_CUTS = [
    (PIECE, re.compile(r"\n|(?<=[.!?:;]) (?=\w)|(?<=[。！？])(?=\w)")),
    (2 * PIECE, re.compile(r"\s(?=\S)")),
]


class RowStart(Struct, frozen=True):
    """The position in the Markdown source at which a row begins."""

    row: int
    line: int
    needs: tuple[int, ...]
    """The earlier lines that opened the lists, quotes, fence or table around it."""
    column: int | None = None
    """Where the row begins within its line. Set only when a long paragraph is split."""
    in_code: bool = False


class RowBuilder:
    """Appends the rows of `source` to `rows`. The first `skip` lines only provide context."""

    def __init__(self, source: str, skip: int, rows: list[Row], *, writing: bool) -> None:
        self.lines = source.split("\n")
        self.row_starts: list[RowStart] = []
        self._rows = rows
        self._skip = skip
        self._open: list[Token] = []
        self._marker = ""
        tokens: list[Token] = []
        markdown = parser()
        markdown.block.parse(source, markdown, {"writing": writing}, tokens)
        for index, token in enumerate(tokens):
            self._take(token, tokens, index)

    def offset(self, line: int) -> int:
        return sum(map(len, self.lines[:line])) + line

    def _take(self, token: Token, tokens: list[Token], index: int) -> None:
        if token.nesting < 0:
            if token.type == "list_item_close":
                self._show_marker()
            self._open.pop()
            return
        line = _line(token)
        new = line >= self._skip
        # Never resume at a block formula: it turns back into text if more arrives after its closing
        # mark, which may be many lines below.
        if new and token.map and token.type not in ("inline", "math_block"):
            self._note_start(line)
        if token.nesting > 0:
            if token.type in ("bullet_list_open", "ordered_list_open", "table_open"):
                self._show_marker()
            self._open.append(token)
        if token.type == "paragraph_open":
            self._paragraph(tokens[index + 1].content, line)
        elif token.type in ("fence", "code_block"):
            self._code(token)
        elif not new:
            return
        elif token.type == "list_item_open":
            self._marker = self._next_marker(token)
        elif token.type == "heading_open":
            spans = inline_spans(tokens[index + 1].content)
            self._rows.append(Row("heading", spans, self._nesting(), level=int(token.tag[1])))
        elif token.type == "hr":
            self._rows.append(Row("rule", (), self._nesting()))
        elif token.type == "math_block":
            # A formula that is still arriving is shown as dim TeX, and typeset once it is closed.
            marks = frozenset(["dim" if token.meta.get("open") else "maths"])
            tex = token.content.replace("\n", " ")
            self._rows.append(Row("maths", (Span(tex, marks),), self._nesting()))
        elif token.type == "tr_open":
            self._table_row(tokens, index)

    def _note_start(self, line: int, column: int | None = None, fence: int | None = None) -> None:
        if column is None and self.row_starts and self.row_starts[-1].line == line:
            return
        needs = {_line(token) for token in self._open if token.type != "tbody_open"}
        if self._open and self._open[-1].type == "tbody_open":
            needs.add(_line(self._open[-2]) + 1)
        if fence is not None:
            needs.add(fence)
        start = RowStart(len(self._rows), line, tuple(sorted(needs)), column, fence is not None)
        self.row_starts.append(start)

    def _nesting(self) -> Nesting:
        marker, self._marker = self._marker, ""
        return Nesting(
            tuple(
                "quote" if token.tag == "blockquote" else "list"
                for token in self._open
                if token.tag in ("blockquote", "li")
            ),
            marker,
        )

    def _show_marker(self) -> None:
        """Give the marker a row of its own if the item has no text to put beside it."""
        if self._marker:
            self._rows.append(Row("text", (), self._nesting()))

    def _next_marker(self, item: Token) -> str:
        depth = sum(token.tag == "li" for token in self._open)
        if not item.info:
            return BULLETS[(depth - 1) % len(BULLETS)]
        if _line(item) == _line(self._open[-2]):
            return f"{int(item.info)}."
        above = (row.nesting for row in reversed(self._rows) if row.nesting.marker)
        last = next((p.marker for p in above if p.containers.count("list") == depth), "")
        return f"{int(last[:-1]) + 1 if last[:-1] else int(item.info)}."

    def _paragraph(self, text: str, line: int) -> None:
        joins: Joins = ""
        if line < self._skip:
            *shown, text = text.split("\n", self._skip - line)
            if len(shown) < self._skip - line:
                return
            # `StreamingParser` prefixed a marker letter that says how this text joins the previous
            # row.
            line, joins, text = self._skip, "line" if text[:1] == "L" else "word", text[1:]
        for start, end in _pieces(text):
            if start:
                joins = "line" if text[start - 1] == "\n" else "word"
                number = line + text.count("\n", 0, start)
                rest = text[start:].partition("\n")[0].strip()
                if rest and (column := self.lines[number].rfind(rest)) >= 0:
                    self._note_start(number, column)
            spans = inline_spans(text[start:end].strip())
            if text[end - 1 : end] == " ":
                spans += (Span(" "),)
            self._rows.append(Row("text", spans, self._nesting(), joins=joins))

    def _code(self, token: Token) -> None:
        opening = _line(token)
        first = opening + (token.type == "fence")
        language = (token.info.split() or [""])[0][:40]
        if opening >= self._skip:
            self._show_marker()
            self._rows.append(Row("language", (Span(language),), self._nesting()))
        shown = max(0, self._skip - first)
        lines = token.content.removesuffix("\n").split("\n")[shown:] if token.content else []
        coloured = coloured_lines(language, lines)
        nesting = self._nesting()
        for number, text in enumerate(lines):
            if number and (coloured is None or coloured[number][1]):
                self._note_start(first + shown + number, fence=opening)
            if coloured is None:
                self._rows.extend(literal_rows(text, "code", nesting))
            else:
                self._rows.append(Row("code", coloured[number][0], nesting, joins="line"))

    def _table_row(self, tokens: list[Token], index: int) -> None:
        cells, alignments = [], []
        index += 1
        head = tokens[index].tag == "th"
        while tokens[index].nesting > 0:
            alignments.append(str(tokens[index].attrs.get("style", "")).partition(":")[2])
            cells.append(inline_spans(tokens[index + 1].content))
            index += 3
        self._rows.append(
            Row(
                "table_head" if head else "table_row",
                nesting=self._nesting(),
                cells=tuple(cells),
                alignments=tuple(alignments),
            )
        )


def _line(token: Token) -> int:
    return token.map[0] if token.map else -1


def _pieces(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    while (end := _cut(text, start)) < len(text):
        yield start, end
        start = end
    yield start, len(text)


def _cut(text: str, start: int) -> int:
    """Where the row that begins at `start` ends. Appending text never changes the result."""
    for after, pattern in _CUTS:
        for match in pattern.finditer(text, start + after, start + after + PIECE):
            piece = text[start : match.end()]
            if after > PIECE or not (piece.count("`") % 2 or piece.count("**") % 2):
                return match.end()
    return start + 3 * PIECE
