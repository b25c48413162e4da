"""Turns Markdown into rows, and records the positions from which parsing could resume."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from inglenook.chats.markdown import parser
from inglenook.chats.markdown.rows import (
    ALERTS,
    Joins,
    Kind,
    Nesting,
    Row,
    Span,
    Spans,
    inline_spans,
    is_right_to_left,
    literal_rows,
)
from inglenook.chats.markdown.syntax_colours import coloured_lines

if TYPE_CHECKING:
    from markdown_it.token import Token

BULLETS = "•◦▪"
TICK_BOXES = {False: "☐", True: "☑"}
PIECE = 1200
"""A longer paragraph is split into rows at a sentence's end, so that only the last is redrawn."""
_CUTS = [
    (PIECE, re.compile(r"\n(?=\S)|(?<=[.!?:;]) (?=\w)|(?<=[。！？])(?=\w)")),
    (2 * PIECE, re.compile(r"(?<=\S)\s(?=\S)")),
]
"""After how many characters a row may end, and where. Never at an indent, which would be lost."""
_ALERT = re.compile(rf"\[!({'|'.join(ALERTS)})\]\s*", re.IGNORECASE)
_FOOTNOTE = re.compile(r"\[\^[\w-]{1,40}\]:")
_FOLD_END = "</details>"


class RowStart(Struct, frozen=True):
    """The position in the Markdown source at which a row begins."""

    row: int
    line: int
    needs: tuple[int, ...]
    """The earlier lines that opened the lists, quotes, fence or table around it."""
    column: int | None = None
    """Where the row begins within its line. Set only when a long paragraph is split."""
    in_code: bool = False
    folds: int = 0
    """How many `<details>` are open."""


def rows_of(markdown: str) -> list[Row]:
    """The rows of a finished text."""
    rows: list[Row] = []
    RowBuilder(normalised(markdown), 0, rows, writing=False)
    return rows


def normalised(markdown: str) -> str:
    return markdown.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")


class RowBuilder:
    """Appends the rows of `source` to `rows`. The first `skip` lines only provide context."""

    def __init__(
        self, source: str, skip: int, rows: list[Row], *, writing: bool, folds: int = 0
    ) -> None:
        self.lines = source.split("\n")
        self.row_starts: list[RowStart] = []
        self._rows = rows
        self._skip = skip
        self._open: list[Token] = []
        self._marker = self._number = ""
        self._folds = folds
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
            if token.type == "blockquote_open":
                token.info = _alert(token, tokens[index + 1 : index + 3])
            self._open.append(token)
        if token.type == "paragraph_open":
            self._paragraph(tokens[index + 1].content, line)
        elif token.type in ("fence", "code_block"):
            self._code(token)
        elif not new:
            return
        elif token.type == "list_item_open":
            self._marker, self._number = self._next_marker(token), token.info
        elif token.type == "heading_open":
            self._add("heading", inline_spans(tokens[index + 1].content), line, int(token.tag[1]))
        elif token.type == "hr":
            self._add("rule", (), line)
        elif token.type == "math_block":
            # A formula that is still arriving is shown as dim TeX, and typeset once it is closed.
            marks = frozenset(["dim" if token.meta.get("open") else "maths"])
            self._add("maths", (Span(token.content.replace("\n", " "), marks),), line)
        elif token.type == "tr_open":
            self._table_row(tokens, index)
        elif token.type == "fold":
            if token.info:
                self._add("summary", inline_spans(token.info), line)
                self._folds += 1
            self._paragraph(token.content, line, resumable=False)

    def _add(self, kind: Kind, spans: Spans, line: int, level: int = 0, joins: Joins = "") -> None:
        """Append a row of the block that begins at `line`. A list's first line directs it all."""
        lists = (_line(token) for token in self._open if token.tag in ("ul", "ol"))
        leftward = is_right_to_left(self.lines[next(lists, line)])
        self._rows.append(Row(kind, spans, self._nesting(), level, joins, right_to_left=leftward))

    def _note_start(self, line: int, column: int | None = None, code: tuple[int, ...] = ()) -> None:
        """`code` holds the lines that are needed to resume within a code block."""
        if column is None and self.row_starts and self.row_starts[-1].line == line:
            return
        needs = {_line(token) for token in self._open if token.type != "tbody_open"}
        if self._open and self._open[-1].type == "tbody_open":
            needs.add(_line(self._open[-2]) + 1)
        needs.update(number for number in code if number < line)
        self.row_starts.append(
            RowStart(len(self._rows), line, tuple(sorted(needs)), column, bool(code), self._folds)
        )

    def _nesting(self) -> Nesting:
        marker, number, self._marker, self._number = self._marker, self._number, "", ""
        containers = (
            "list" if token.tag == "li" else token.info or "quote"
            for token in self._open
            if token.tag in ("blockquote", "li")
        )
        return Nesting(("fold",) * self._folds + tuple(containers), marker, number)

    def _show_marker(self) -> None:
        """Give the marker a row of its own if the item has no text to put beside it."""
        if self._marker:
            self._add("text", (), 0)

    def _next_marker(self, item: Token) -> str:
        depth = sum(token.tag == "li" for token in self._open)
        box = TICK_BOXES[item.meta["checked"]] if "checked" in item.meta else ""
        if not item.info:
            # A plus stays one, since it may be an operator, or a point in favour.
            return box or ("+" if item.markup == "+" else BULLETS[(depth - 1) % len(BULLETS)])
        number, numbered = item.info, self._open[-2]
        # Numbers show as written, unless the model gives every item the first one's.
        if _line(item) != _line(numbered) and int(number) == numbered.attrs.get("start", 1):
            above = (row.nesting for row in reversed(self._rows) if row.nesting.marker)
            last = next((each for each in above if each.containers.count("list") == depth), None)
            if last and last.number == number:
                number = str(int(last.marker.partition(item.markup)[0]) + 1)
        return f"{number}{item.markup} {box}".rstrip()

    def _paragraph(self, text: str, line: int, *, resumable: bool = True) -> None:
        joins: Joins = ""
        kind: Kind = "footnote" if _FOOTNOTE.match(text) else "text"
        first = line
        if line < self._skip:
            *shown, text = text.split("\n", self._skip - line)
            if len(shown) < self._skip - line:
                return
            # `StreamingParser` prefixed a marker letter that says how this text joins the previous
            # row.
            line, joins, text = self._skip, "line" if text[:1] == "L" else "word", text[1:]
        closed = 0
        while closed < self._folds and text.endswith(_FOLD_END):
            text, closed = text.removesuffix(_FOLD_END).rstrip(), closed + 1
        for start, end in _pieces(text) if text else ():
            if start:
                joins = "line" if text[start - 1] == "\n" else "word"
                number = line + text.count("\n", 0, start)
                rest = text[start:].partition("\n")[0].strip()
                if resumable and rest and (column := self.lines[number].rfind(rest)) >= 0:
                    self._note_start(number, column)
            spans = self._spans(text[start:end].strip(), line if not joins else None)
            if text[end - 1 : end] == " ":
                spans += (Span(" "),)
            self._add(kind, spans, first, joins=joins)
        if closed:
            self._show_marker()
            self._folds -= closed

    def _spans(self, text: str, opening_line: int | None) -> Spans:
        """A paragraph's spans. The label that opens an alert becomes its title."""
        quote = self._open[-2] if len(self._open) > 1 else None
        opens_quote = quote and quote.tag == "blockquote" and _line(quote) == opening_line
        if not opens_quote or not (label := _ALERT.match(text)):
            return inline_spans(text)
        title = Span(label[1], frozenset(["strong", ALERTS[label[1].lower()]]))
        rest = text[label.end() :]
        return (title, Span("\n"), *inline_spans(rest)) if rest else (title,)

    def _code(self, token: Token) -> None:
        opening = _line(token)
        first = opening + (token.type == "fence")
        if opening >= self._skip:
            self._show_marker()
            self._rows.append(Row("language", (Span(token.info),), self._nesting()))
        shown = max(0, self._skip - first)
        lines = token.content.removesuffix("\n").split("\n")[shown:] if token.content else []
        coloured = coloured_lines(token.info, lines)
        nesting = self._nesting()
        for number, text in enumerate(lines):
            line = first + shown + number
            needs = token.meta["resumable"].get(line) if token.type == "fence" else (opening,)
            if number and needs and (coloured is None or coloured[number][1]):
                self._note_start(line, code=needs)
            if coloured is None:
                self._rows.extend(literal_rows(text, "code", nesting))
            else:
                self._rows.append(Row("code", coloured[number][0], nesting, joins="line"))

    def _table_row(self, tokens: list[Token], index: int) -> None:
        cells, alignments = [], []
        index += 1
        head = tokens[index].tag == "th"
        while tokens[index].nesting > 0:
            alignments.append(tokens[index].meta["alignment"])
            cells.append(inline_spans(tokens[index + 1].content, cell=True))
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


def _alert(quote: Token, inside: list[Token]) -> str:
    """The kind of alert that a quote is, judged by its first two tokens, or else nothing."""
    if inside[0].type != "paragraph_open" or _line(inside[0]) != _line(quote):
        return ""
    label = _ALERT.match(inside[1].content)
    return label[1].lower() if label else ""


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
