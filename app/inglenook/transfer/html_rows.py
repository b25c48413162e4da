"""The rows that the window draws, as HTML. All text is escaped, and formulas are inline SVG."""

from collections.abc import Iterator
from html import escape
from itertools import groupby

from inglenook.chats.markdown.rows import ALERTS, Row, Span, Spans
from inglenook.chats.markdown.tex import INK, SCALE, SIZE, typeset

LONG_CELL = 40
_TAGS = {
    "code": "code",
    "em": "em",
    "strong": "strong",
    "s": "s",
    "sub": "sub",
    "sup": "sup",
    "footnote": "sup",
}
_CLOSINGS = {"list": "</li></ul>", "fold": "</details>"}


def rows_as_html(rows: list[Row]) -> str:
    parts: list[str] = []
    held: tuple[str, ...] = ()
    for block in _blocks(rows):
        row = block[0]
        wanted, direction = row.nesting.containers, _direction(row)
        kept = 0
        while kept < min(len(held), len(wanted)) and held[kept] == wanted[kept]:
            kept += 1
        parts += map(_closing, reversed(held[kept:]))
        if row.nesting.marker and "list" not in wanted[kept:]:
            # The next item of a list that is open. Any quote inside the last item ends with it.
            item = len(wanted) - wanted[::-1].index("list")
            parts += *map(_closing, reversed(wanted[item:kept])), "</li><li>"
            kept = item
        parts += (_opening(container, direction) for container in wanted[kept:])
        held = (*wanted, "fold") if row.kind == "summary" else wanted
        parts.append(_block(block) + "\n")
    return "".join([*parts, *map(_closing, reversed(held))])


def typed_as_html(rows: list[Row]) -> str:
    """The user's text, for an element that keeps white space."""
    return _joined(rows, "\n")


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


def _opening(container: str, direction: str) -> str:
    if container == "list":
        return f"<ul{direction}><li>"
    colour = f' class="{container}-alert"' if container in ALERTS else ""
    return f"<blockquote{colour}{direction}>"


def _closing(container: str) -> str:
    return _CLOSINGS.get(container, "</blockquote>")


def _direction(row: Row) -> str:
    return ' dir="rtl"' if row.right_to_left else ' dir="ltr"'


def _block(rows: list[Row]) -> str:
    row, direction = rows[0], _direction(rows[0])
    marker = f'<span class="marker">{row.nesting.marker} </span>' if row.nesting.marker else ""
    match row.kind:
        case "language":
            code = f"<pre><code>{_joined(rows[1:], chr(10))}</code></pre>"
            label = f"<figcaption>{escape(row.text)}</figcaption>" if row.text else ""
            return f'<figure dir="ltr">{label}{code}</figure>'
        case "table_head":
            head, *body = map(_table_row, rows)
            return f'<div class="wide"><table><thead>{head}</thead>{"".join(body)}</table></div>'
        case "rule":
            return f"{marker}<hr>"
        case "maths":
            return f'<p class="display">{marker}{_span(row.spans[0], display=True)}</p>'
        case "summary":
            return f"<details open{direction}><summary>{marker}{_spans(row.spans)}</summary>"
        case "heading":
            return f"<h{row.level}{direction}>{marker}{_spans(row.spans)}</h{row.level}>"
    kind = ' class="footnote"' if row.kind == "footnote" else ""
    return f"<p{kind}{direction}>{marker}{_joined(rows, '<br>')}</p>"


def _table_row(row: Row) -> str:
    tag = "th" if row.kind == "table_head" else "td"
    cells = (
        f'<{tag} dir="auto" class="{alignment}{_width_class(spans)}">{_spans(spans)}</{tag}>'
        for spans, alignment in zip(row.cells, row.alignments, strict=True)
    )
    return f"<tr>{''.join(cells)}</tr>\n"


def _width_class(cell: Spans) -> str:
    """A browser would squeeze a sentence to the width of one word before it scrolls a table."""
    return " long" if sum(len(span.text) for span in cell) > LONG_CELL else ""


def _joined(rows: list[Row], line_break: str) -> str:
    return "".join(
        (line_break if number and row.joins == "line" else "") + _spans(row.spans)
        for number, row in enumerate(rows)
    )


def _spans(spans: Spans) -> str:
    parts = []
    for link, group in groupby(spans, lambda span: span.link):
        html = "".join(map(_span, group))
        parts.append(f'<a href="{escape(link)}">{html}</a>' if link else html)
    return "".join(parts)


def _span(span: Span, *, display: bool = False) -> str:
    html = escape(span.text, quote=False).replace("\n", "<br>\n")
    if "maths" in span.marks:
        html = _formula(span.text, display) or f'<span class="dim">{html}</span>'
    if classes := sorted(span.marks - _TAGS.keys() - {"maths"}):
        html = f'<span class="{" ".join(classes)}">{html}</span>'
    for mark, tag in _TAGS.items():
        if mark in span.marks:
            html = f"<{tag}>{html}</{tag}>"
    return html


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
