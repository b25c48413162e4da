"""A message's text as a flat list of rows, each of which is one block on the screen."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from inglenook.chats.markdown import parser

Kind = Literal["text", "heading", "rule", "maths", "language", "code", "table_head", "table_row"]
Joins = Literal["", "line", "word"]

LONGEST_PLAIN_ROW = 2000
"""Qt lays a block out whole whenever it changes, so longer lines are cut."""


class Span(Struct, frozen=True):
    text: str
    marks: frozenset[str] = frozenset()
    """Any of strong, em, s, code, maths and marker; in code, the name of a colour."""
    link: str = ""


Spans = tuple[Span, ...]


class Nesting(Struct, frozen=True):
    """How deep a row lies in lists and quotes."""

    containers: tuple[Literal["list", "quote"], ...] = ()
    marker: str = ""
    """The bullet or number, on the first row of a list's item."""


class Row(Struct, frozen=True):
    kind: Kind
    spans: Spans = ()
    place: Nesting = Nesting()
    level: int = 0
    """Of a heading."""
    joins: Joins = ""
    """It carries on from the row above: as its next line, or in the middle of a line."""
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


def literal_rows(line: str, kind: Kind, place: Nesting) -> Iterator[Row]:
    """One line that is shown as it stands."""
    for start in range(0, len(line) or 1, LONGEST_PLAIN_ROW):
        text = line[start : start + LONGEST_PLAIN_ROW]
        yield Row(kind, (Span(text),), place, joins="word" if start else "line")


def plain_rows(text: str) -> list[Row]:
    place = Nesting()
    return [row for line in text.splitlines() for row in literal_rows(line, "text", place)]


def code_after(rows: list[Row], header: int) -> str:
    """The code of the block whose language row is `rows[header]`."""
    parts = []
    for row in rows[header + 1 :]:
        if row.kind != "code":
            break
        parts.append(row.text if row.joins == "word" else "\n" + row.text)
    return "".join(parts)[1:]
