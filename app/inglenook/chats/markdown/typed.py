"""The user's own text as rows. Every character is kept, and code is set in a fixed-width font."""

import re
from collections.abc import Iterator

from inglenook.chats.markdown.rows import Nesting, Row, Span, is_right_to_left, literal_rows
from inglenook.chats.markdown.syntax_colours import coloured_lines

_FENCE = re.compile(r"^[ \t]*(`{3,}(?=[^`\n]*$)|~{3,})(.*)", re.MULTILINE)
_INLINE_CODE = re.compile(r"((?<!`)`[^`]+`(?!`)|```[^`]+```)")
_MONO = frozenset(["mono"])


def open_fence(text: str) -> str:
    """The line that opened the code block in which `text` ends, if it ends in one."""
    opening = None
    for fence in _FENCE.finditer(text):
        if opening is None:
            opening = fence
        elif _closes(opening, fence):
            opening = None
    return opening[0] if opening else ""


def fence_for(text: str) -> str:
    """A code fence that nothing in `text` can close."""
    return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])


def typed_rows(text: str, fence: str = "") -> list[Row]:
    """`fence` is the `open_fence` of whatever comes before `text`."""
    rows: list[Row] = []
    code: list[str] = []
    opening = _FENCE.match(fence)
    for line in text.splitlines():
        found = _FENCE.match(line)
        if found and (opening is None or _closes(opening, found)):
            rows += _code_rows(opening, code)
            rows += literal_rows(line, "text", Nesting(), _MONO | {"dim"})
            opening, code = None if opening else found, []
        elif opening:
            code.append(line)
        else:
            rows += _prose_rows(line)
    return [*rows, *_code_rows(opening, code)]


def _closes(opening: re.Match[str], fence: re.Match[str]) -> bool:
    return fence[1].startswith(opening[1]) and not fence[2].strip()


def _prose_rows(line: str) -> Iterator[Row]:
    for row in literal_rows(line, "text", Nesting()):
        parts = enumerate(_INLINE_CODE.split(row.text))
        spans = tuple(Span(part, _MONO if n % 2 else frozenset()) for n, part in parts if part)
        yield Row("text", spans, joins=row.joins, right_to_left=is_right_to_left(line))


def _code_rows(opening: re.Match[str] | None, lines: list[str]) -> Iterator[Row]:
    coloured = coloured_lines(opening[2].strip(), lines) if opening else None
    if coloured is None:
        for line in lines:
            yield from literal_rows(line, "text", Nesting(), _MONO)
    for spans, _ in coloured or ():
        yield Row("text", tuple(Span(s.text, s.marks | _MONO) for s in spans), joins="line")
