"""The rows that the window draws, as HTML. All text is escaped, and formulas are inline SVG."""

import re
from collections.abc import Iterator
from html import escape
from itertools import groupby
from typing import ClassVar

from inglenook.chats.markdown.rows import ALERTS, Row, Span, Spans
from inglenook.chats.markdown.tex import INK, SCALE, SIZE, typeset

LONG_CELL = 40
_INDENT = re.compile(r"(?<=<br>\n) +")
_TAGS = {
    "code": "code",
    "em": "em",
    "strong": "strong",
    "s": "s",
    "sub": "sub",
    "sup": "sup",
    "footnote": "sup",
}


def rows_as_html(rows: list[Row]) -> str:
    return HtmlWriter().write(rows)


def typed_as_html(rows: list[Row]) -> str:
    """The user's text, for an element that keeps white space."""
    return HtmlWriter().joined(rows, "\n")


class HtmlWriter:
    """Writes for a page that has `export.css`."""

    LISTS: ClassVar[dict[str, str]] = {"list": "ul"}
    """The containers that have items, and the tag of each."""

    def write(self, rows: list[Row]) -> str:
        parts: list[str] = []
        held: tuple[str, ...] = ()
        for block in _blocks(rows):
            row = block[0]
            wanted = row.nesting.containers
            kept = 0
            while kept < min(len(held), len(wanted)) and held[kept] == wanted[kept]:
                kept += 1
            parts += map(self._closing, reversed(held[kept:]))
            if row.nesting.marker and self.LISTS.keys().isdisjoint(wanted[kept:]):
                # The next item of a list that is open. Any quote inside the last item ends with it.
                item = max(depth for depth, each in enumerate(wanted, 1) if each in self.LISTS)
                parts += *map(self._closing, reversed(wanted[item:kept])), "</li>", self._item(row)
                kept = item
            parts += (self._opening(container, row) for container in wanted[kept:])
            held = (*wanted, "fold") if row.kind == "summary" else wanted
            parts.append(self._block(block) + "\n")
        return "".join([*parts, *map(self._closing, reversed(held))])

    def joined(self, rows: list[Row], line_break: str) -> str:
        return "".join(
            (line_break if number and row.joins == "line" else "") + self._spans(row.spans)
            for number, row in enumerate(rows)
        )

    def _opening(self, container: str, row: Row) -> str:
        if container in self.LISTS:
            return f"<{self.LISTS[container]}{direction_of(row)}>{self._item(row)}"
        colour = f' class="{container}-alert"' if container in ALERTS else ""
        return f"<blockquote{colour}{direction_of(row)}>"

    def _item(self, row: Row) -> str:
        return "<li>"

    def _closing(self, container: str) -> str:
        if container in self.LISTS:
            return f"</li></{self.LISTS[container]}>"
        return "</details>" if container == "fold" else "</blockquote>"

    def _marker(self, row: Row) -> str:
        return f'<span class="marker">{row.nesting.marker} </span>' if row.nesting.marker else ""

    def _block(self, rows: list[Row]) -> str:
        row, direction, marker = rows[0], direction_of(rows[0]), self._marker(rows[0])
        match row.kind:
            case "language":
                code = f"<pre><code>{self.joined(rows[1:], chr(10))}</code></pre>"
                label = f"<figcaption>{escape(row.text)}</figcaption>" if row.text else ""
                return f'<figure dir="ltr">{label}{code}</figure>'
            case "table_head":
                head, *body = map(self._table_row, rows)
                table = f"<table><thead>{head}</thead>{''.join(body)}</table>"
                return f'<div class="wide">{table}</div>'
            case "rule":
                return f"{marker}<hr>"
            case "maths":
                return f'<p class="display">{marker}{self._span(row.spans[0], display=True)}</p>'
            case "summary":
                title = self._spans(row.spans)
                return f"<details open{direction}><summary>{marker}{title}</summary>"
            case "heading":
                return f"<h{row.level}{direction}>{marker}{self._spans(row.spans)}</h{row.level}>"
        kind = ' class="footnote"' if row.kind == "footnote" else ""
        return f"<p{kind}{direction}>{marker}{self.joined(rows, '<br>')}</p>"

    def _table_row(self, row: Row) -> str:
        tag = "th" if row.kind == "table_head" else "td"
        cells = (
            f'<{tag} dir="auto" {self._cell_style(spans, alignment)}>{self._spans(spans)}</{tag}>'
            for spans, alignment in zip(row.cells, row.alignments, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>\n"

    def _cell_style(self, cell: Spans, alignment: str) -> str:
        # A browser would squeeze a sentence to the width of one word before it scrolls a table.
        is_long = sum(len(span.text) for span in cell) > LONG_CELL
        return f'class="{alignment}{" long" if is_long else ""}"'

    def _spans(self, spans: Spans) -> str:
        parts = []
        for link, group in groupby(spans, lambda span: span.link):
            html = "".join(map(self._span, group))
            parts.append(f'<a href="{escape(link)}">{html}</a>' if link else html)
        return _INDENT.sub(lambda spaces: "&nbsp;" * len(spaces[0]), "".join(parts))

    def _span(self, span: Span, *, display: bool = False) -> str:
        html = self._styled(escape(span.text, quote=False).replace("\n", "<br>\n"), span, display)
        for mark, tag in _TAGS.items():
            if mark in span.marks:
                html = f"<{tag}>{html}</{tag}>"
        return html

    def _styled(self, html: str, span: Span, display: bool) -> str:
        """Apply the marks that have no tag: formulas and colours."""
        if "maths" in span.marks:
            html = _formula(span.text, display) or f'<span class="dim">{html}</span>'
        if classes := sorted(span.marks - _TAGS.keys() - {"maths"}):
            html = f'<span class="{" ".join(classes)}">{html}</span>'
        return html


def _blocks(rows: list[Row]) -> Iterator[list[Row]]:
    """Group the rows of each paragraph, code block and table."""
    block: list[Row] = []
    for row in rows:
        if block and not row.joins and row.kind != "table_row":
            yield block
            block = []
        block.append(row)
    if block:
        yield block


def direction_of(row: Row) -> str:
    return ' dir="rtl"' if row.right_to_left else ' dir="ltr"'


def _formula(tex: str, display: bool) -> str | None:
    """The drawing, with its TeX out of sight for screen readers, searches and copying."""
    if not (formula := typeset(tex, display)):
        return None
    width, descent = (length * SCALE / SIZE for length in (formula.width, formula.descent))
    style = f"width:{width:.3f}em;vertical-align:{-descent:.3f}em"
    svg = formula.svg.replace(INK, "currentColor").removeprefix("<svg")
    dollars = "$$" if display else "$"
    source = f'<span class="tex">{dollars}{escape(tex)}{dollars}</span>'
    return f'<span class="formula"><svg aria-hidden="true" style="{style}"{svg}{source}</span>'
