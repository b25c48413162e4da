"""Parsed text as a flat list of rows. Each row is one Qt text block or one table row."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.markdown import parser

Kind = Literal[
    "text",
    "heading",
    "rule",
    "maths",
    "language",
    "code",
    "table_head",
    "table_row",
    "summary",
    "footnote",
]
Joins = Literal["", "line", "word"]

LONGEST_PLAIN_ROW = 2000
"""Longer lines are split into several rows, because Qt lays out a whole block at each change."""
ALERTS = {
    "note": "function",
    "tip": "good",
    "important": "keyword",
    "warning": "warning",
    "caution": "error",
}
"""The kinds of quote that open with a label such as `[!NOTE]`, and the theme colour of each."""
DIRECTION_SAMPLE = 300
_NOT_WORDS = re.compile(r"`[^`]*`|\$[^$]*\$|https?://\S+|</?\w+>|\[[x!^]\w*\]")
_OWN_MARKS = {
    "code_inline": ["code"],
    "math_inline": ["maths"],
    "footnote": ["footnote", "accent"],
    "footnote_label": ["accent"],
}


class Span(Struct, frozen=True):
    text: str
    marks: frozenset[str] = frozenset()
    """Any of strong, em, s, sub, sup, footnote, code, mono, maths, and a theme colour's name."""
    link: str = ""


Spans = tuple[Span, ...]


class Nesting(Struct, frozen=True):
    containers: tuple[str, ...] = ()
    """What holds the row, outermost first: each is fold, list, quote, or one of `ALERTS`."""
    marker: str = ""
    """The bullet, number or tick box, on the first row of a list's item."""
    number: str = ""
    """The item's number as the model wrote it."""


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
    right_to_left: bool = False
    folded: bool = False
    """Set on a summary whose fold the reader has closed."""
    hidden_code: str = ""
    """On the one empty row that stands for a block's code while it shows as a picture: the code."""

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


@lru_cache(maxsize=256)
def inline_spans(markdown: str, *, cell: bool = False) -> Spans:
    spans = []
    marks: list[str] = []
    link = title = ""
    for token in parser().parseInline(markdown, {"cell": cell})[0].children or ():
        if token.tag == "a":
            if title:
                spans.append(Span(f" ({title})", frozenset(marks)))
            link, title = (str(token.attrs.get(name, "")) for name in ("href", "title"))
        elif token.nesting > 0:
            marks.append("code" if token.tag == "kbd" else token.tag)
        elif token.nesting < 0:
            marks.pop()
        elif token.tag == "br":
            spans.append(Span("\n"))
        elif token.content:
            spans.append(
                Span(token.content, frozenset(marks + _OWN_MARKS.get(token.type, [])), link)
            )
    return tuple(spans)


def is_right_to_left(text: str) -> bool:
    """Go by most of the words, since the first is often a name in Latin letters."""
    if text.isascii():
        return False
    words = re.findall(r"[^\W\d_]+", _NOT_WORDS.sub(" ", text[:DIRECTION_SAMPLE]))
    leftward = [unicodedata.bidirectional(word[0]) in ("R", "AL") for word in words]
    return bool(words) and sum(leftward) / len(words) >= (1 / 4 if leftward[0] else 1 / 2)


def literal_rows(
    line: str, kind: Kind, nesting: Nesting, marks: frozenset[str] = frozenset()
) -> Iterator[Row]:
    """The rows for one line that is shown without Markdown."""
    for start in range(0, len(line) or 1, LONGEST_PLAIN_ROW):
        text = line[start : start + LONGEST_PLAIN_ROW]
        yield Row(kind, (Span(text, marks),), nesting, joins="word" if start else "line")


def unfolded(rows: list[Row], closed: set[int]) -> dict[int, Row]:
    """The rows that show, by index, while the folds and code blocks at `closed` are shut."""
    shown: dict[int, Row] = {}
    deepest, hides_code = None, False
    for index, row in enumerate(rows):
        if hides_code and row.kind == "code":
            if rows[index - 1].kind == "language":
                code = code_after(rows, index - 1)
                shown[index] = replace(row, spans=(), hidden_code=code)
            continue
        hides_code = False
        depth = row.nesting.containers.count("fold")
        if deepest is None or depth <= deepest:
            is_closed = index in closed and row.kind == "summary"
            shown[index] = replace(row, folded=True) if is_closed else row
            deepest = depth if is_closed else None
            hides_code = index in closed and row.kind == "language"
    return shown


def code_after(rows: list[Row], header: int) -> str:
    """The code of the block whose language row is `rows[header]`."""
    parts = []
    for row in rows[header + 1 :]:
        if row.kind != "code":
            break
        parts.append(row.text if row.joins == "word" else "\n" + (row.hidden_code or row.text))
    return "".join(parts)[1:]
