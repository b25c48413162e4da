"""Turns the rows of parsed Markdown into lines of styled text, with no control character."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import cast

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from inglenook.chats.markdown.rows import Nesting, Row, Spans
from inglenook.cli.terminal import visible

# These are the terminal's own colours, so they suit its background, light or dark.
_STYLES = {
    "strong": "bold",
    "em": "italic",
    "s": "strike",
    "code": "cyan",
    "maths": "italic",
    "dim": "dim",
    "accent": "blue",
    "keyword": "magenta",
    "string": "green",
    "number": "cyan",
    "function": "blue",
    "good": "green",
    "warning": "yellow",
    "error": "red",
}
_NARROWEST = 12
"""The fewest columns that text is wrapped to, in a table's cell or a deep list."""


def lines_of(rows: Sequence[Row], above: Row | None, console: Console) -> Iterator[Text]:
    """The lines of `rows`, which follow the row `above`.

    Prose is wrapped. Code is left for the terminal to wrap, so that it can be copied whole.
    """
    for group in _groups(rows):
        row = group[0]
        first, rest = _margins(row.nesting)
        if above and _stands_apart(row, above):
            shared = above.nesting.containers == row.nesting.containers
            yield Text(rest.rstrip() if shared else "", "dim")
        above = group[-1]
        for number, line in enumerate(
            _body(group, console, max(console.width - len(first), _NARROWEST))
        ):
            yield Text.assemble((rest if number else first, "dim"), line)


def continues(row: Row) -> bool:
    """Whether the row can only be laid out together with the one above."""
    return row.joins == "word" or row.kind == "table_row"


def _groups(rows: Sequence[Row]) -> list[list[Row]]:
    groups: list[list[Row]] = []
    for row in rows:
        if groups and continues(row):
            groups[-1].append(row)
        else:
            groups.append([row])
    return groups


def _stands_apart(row: Row, above: Row) -> bool:
    next_item = row.nesting.marker and "list" in above.nesting.containers and above.kind == "text"
    return not (row.joins or next_item)


def _margins(nesting: Nesting) -> tuple[str, str]:
    """What goes before a row's first line, and before its others."""
    parts = ["   " if each in ("list", "fold") else "│ " for each in nesting.containers]
    marked = parts.copy()
    if nesting.marker:
        lists = [at for at, each in enumerate(nesting.containers) if each == "list"]
        marked[lists[-1]] = f"{nesting.marker:>2} "
        parts[lists[-1]] = " " * len(marked[lists[-1]])
    return "".join(marked), "".join(parts)


def _body(group: list[Row], console: Console, width: int) -> Sequence[Text]:
    text = _styled(tuple(span for row in group for span in row.spans))
    match group[0].kind:
        case "table_head" | "table_row":
            return _table(group, console, width)
        case "code":
            return [text]
        case "rule":
            return [Text("─" * width, "dim")]
        case "language":
            text = Text(f"── {text.plain or 'code'} ──", "dim")
        case "heading" | "summary":
            text.stylize("bold underline" if group[0].level == 1 else "bold")
    return list(text.wrap(console, width, overflow="fold"))


def _styled(spans: Spans) -> Text:
    """What a terminal cannot draw, such as a formula or a link's address, is spelled out."""
    text = Text()
    for link, linked in groupby(spans, lambda span: span.link):
        start = len(text)
        for span in linked:
            style = " ".join(_STYLES[mark] for mark in sorted(span.marks) if mark in _STYLES)
            text.append(_spelling(span.marks).format(visible(span.text)), style)
        if link:
            text.stylize("underline", start)
            if text.plain[start:] != link:
                text.append(f" ({visible(link)})", "dim")
    return text


def _spelling(marks: frozenset[str]) -> str:
    for mark, spelling in (("sup", "^({})"), ("sub", "_({})")):
        if mark in marks:
            return spelling
    return "{}"


def _table(rows: list[Row], console: Console, width: int) -> list[Text]:
    head, *body = cells = [[*map(_styled, row.cells)] for row in rows]
    columns = max(map(len, cells))
    head += [Text()] * (columns - len(head))
    widths = (max(row[at].cell_len for row in cells if row[at:]) for at in range(columns))
    if sum(min(each, _NARROWEST) + 3 for each in widths) > width:
        return _records(head, body, console, width)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim")
    for title, side in zip(head, (*rows[0].alignments, *[""] * columns), strict=False):
        table.add_column(title, justify=cast(JustifyMethod, side or "left"), overflow="fold")
    for row in body:
        table.add_row(*row)
    drawn = console.render_lines(table, console.options.update_width(width), pad=False)
    return [Text.assemble(*((part.text, part.style or "") for part in line)) for line in drawn]


def _records(head: list[Text], body: list[list[Text]], console: Console, width: int) -> list[Text]:
    """A table that is too wide, with each cell on a line of its own after its column's title."""
    lines: list[Text] = []
    for row in body or [[]]:
        lines.append(Text())
        for title, cell in zip(head, (*row, *[Text()] * len(head)), strict=False):
            line = Text.assemble(Text.assemble(title, ": ", style="bold"), cell)
            lines += line.wrap(console, width, overflow="fold")
    return lines[1:]
