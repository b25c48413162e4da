"""Parsed text as a flat list of rows. Each row is one Qt text block or one table row."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from inglenook.chats.markdown import parser

Kind = Literal["text", "heading", "rule", "maths", "language", "code", "table_head", "table_row"]
Joins = Literal["", "line", "word"]

LONGEST_PLAIN_ROW = 2000
"""Longer lines are split into several rows, because Qt lays out a whole block at each change."""


class Span(Struct, frozen=True):
    text: str
    marks: frozenset[str] = frozenset()
    """Styles: strong, em, s, code, maths, dim or marker. In a code block, a theme colour's name."""
    link: str = ""


Spans = tuple[Span, ...]


class Nesting(Struct, frozen=True):
    """The lists and quotes that contain a row, outermost first."""

    containers: tuple[Literal["list", "quote"], ...] = ()
    marker: str = ""
    """The bullet or number, on the first row of a list's item."""


class Row(Struct, frozen=True):
    kind: Kind
    spans: Spans = ()
    nesting: Nesting = Nesting()
    level: int = 0
    """A heading's level, from 1 to 6."""
    joins: Joins = ""
    """Set if the row continues the one above: as its next "line", or mid-line ("word")."""
    cells: tuple[Spans, ...] = ()
    alignments: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


@lru_cache(maxsize=256)
def inline_spans(markdown: str) -> Spans:
    spans = []
    marks: list[str] = []
    link = ""
    for token in parser().parseInline(markdown)[0].children or ():
        if token.tag == "a":
            link = str(token.attrs.get("href", ""))
        elif token.nesting > 0:
            marks.append(token.tag)
        elif token.nesting < 0:
            marks.pop()
        elif token.tag == "br":
            spans.append(Span("\n"))
        elif token.content:
            own = {"code_inline": ["code"], "math_inline": ["maths"]}.get(token.type, [])
            spans.append(Span(token.content, frozenset(marks + own), link))
    return tuple(spans)


def literal_rows(line: str, kind: Kind, nesting: Nesting) -> Iterator[Row]:
    """The rows for one line that is shown without Markdown."""
    for start in range(0, len(line) or 1, LONGEST_PLAIN_ROW):
        text = line[start : start + LONGEST_PLAIN_ROW]
        yield Row(kind, (Span(text),), nesting, joins="word" if start else "line")


def plain_rows(text: str) -> list[Row]:
    nesting = Nesting()
    return [row for line in text.splitlines() for row in literal_rows(line, "text", nesting)]


def code_after(rows: list[Row], header: int) -> str:
    """The code of the block whose language row is `rows[header]`."""
    parts = []
    for row in rows[header + 1 :]:
        if row.kind != "code":
            break
        parts.append(row.text if row.joins == "word" else "\n" + row.text)
    return "".join(parts)[1:]
