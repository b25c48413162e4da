"""Rows as HTML to paste into a mail or a document, whose own fonts and colours then apply.

Such a program has no style sheet of ours and drops SVG. So lists are real lists, the few styles are
inline, and formulas stay TeX.
"""

import re
from collections.abc import Iterator
from html import escape
from typing import ClassVar

from msgspec.structs import replace

from inglenook.chats.markdown.rows import Row, Span, Spans
from inglenook.chats.markdown.syntax_colours import is_language
from inglenook.transfer.html_rows import HtmlWriter, direction_of

_MONO = "font-family:Consolas,Menlo,'DejaVu Sans Mono',monospace"
_TABLE = '<table border="1" cellspacing="0" cellpadding="4" style="border-collapse:collapse">'
_NUMBER = re.compile(r"\d+")
_COLLAPSING_SPACE = re.compile(r"^ | (?= )|(?<= ) ", re.MULTILINE)


def pasted_html(rows: list[Row]) -> str:
    """`rows` may begin anywhere, as a selection does: within a list, a table or a code block."""
    return _PasteWriter().write(list(_with_plain_containers(rows)))


def inline_html(rows: list[Row]) -> str:
    """The words of one paragraph, which join the paragraph that they are pasted into."""
    return _PasteWriter().joined(rows, "<br>")


def literal_html(text: str) -> str:
    """Text with no markup. Word processors ignore `white-space`, so breaks are spelled out."""
    html = _COLLAPSING_SPACE.sub("&nbsp;", escape(text.expandtabs(4), quote=False))
    return f'<p dir="auto">{"<br>".join(html.splitlines())}</p>\n'


def _with_plain_containers(rows: list[Row]) -> Iterator[Row]:
    """Name each list `ol` or `ul`, and leave out folds, and items that began before `rows`."""
    tags: list[str] = []
    """For each depth of list, its tag, or nothing until an item has been seen there."""
    for row in rows:
        depth = row.nesting.containers.count("list")
        tags = (tags + [""] * depth)[:depth]
        if row.nesting.marker:
            tags[-1] = "ol" if row.nesting.number else "ul"
        lists = iter(tags)
        names = (
            next(lists) if each == "list" else "quote"
            for each in row.nesting.containers
            if each != "fold"
        )
        row = replace(row, nesting=replace(row.nesting, containers=tuple(filter(None, names))))
        if row.kind == "summary":
            bold = tuple(replace(span, marks=span.marks | {"strong"}) for span in row.spans)
            row = replace(row, kind="text", spans=bold)
        yield row


class _PasteWriter(HtmlWriter):
    LISTS: ClassVar[dict[str, str]] = {"ul": "ul", "ol": "ol"}

    def _opening(self, container: str, row: Row) -> str:
        if container == "ol" and (number := _NUMBER.match(row.nesting.marker)):
            return f'<ol start="{number[0]}"{direction_of(row)}><li>'
        return super()._opening(container, row)

    def _item(self, row: Row) -> str:
        number = _NUMBER.match(row.nesting.marker)
        return f'<li value="{number[0]}">' if number else "<li>"

    def _marker(self, row: Row) -> str:
        """The list draws bullets and numbers, so only a tick box is written."""
        return f"{row.nesting.marker[-1]} " if row.nesting.marker.endswith(("☐", "☑")) else ""

    def _block(self, rows: list[Row]) -> str:
        row = rows[0]
        if row.kind in ("language", "code"):
            is_label = row.kind == "language" and row.text and not is_language(row.text)
            label = f"<p>{escape(row.text)}</p>" if is_label else ""
            code = self.joined([each for each in rows if each.kind == "code"], "\n")
            return f'{label}<pre dir="ltr" style="{_MONO}"><code>{code}</code></pre>'
        if row.cells:
            return f"{_TABLE}\n{''.join(map(self._table_row, rows))}</table>"
        if row.kind in ("heading", "rule"):
            return super()._block(rows)
        text = self.joined(rows, "<br>")
        if row.kind == "maths":
            text = self._span(row.spans[0], display=True) if row.spans else ""
        # A paragraph within an item would space the list out.
        if row.nesting.marker and row.nesting.containers[-1] in self.LISTS:
            return self._marker(row) + text
        return f"<p{direction_of(row)}>{self._marker(row)}{text}</p>"

    def _cell_style(self, cell: Spans, alignment: str) -> str:
        return f'align="{alignment or "left"}"'

    def _styled(self, html: str, span: Span, display: bool) -> str:
        dollars = "$" * ("maths" in span.marks) * (2 if display else 1)
        return f"{dollars}{html}{dollars}"
