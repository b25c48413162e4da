"""Cuts one short line of plain text round a search's match."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from inglenook import search_terms
from inglenook.chats import markdown
from inglenook.chats.markdown.typed import open_fence

if TYPE_CHECKING:
    from markdown_it.token import Token

Snippet = tuple[str, tuple[tuple[int, int], ...]]
"""The line, and the start and end of each match in it."""

BEFORE, AFTER = 40, 120
_PARSED = 1500
"""The most characters that are parsed on each side of a match, so a long reply costs no more."""
_MARKUP = re.compile(r"[*_`~#>|\[\\$<&=]|^\s*(?:[-+]|\d+[.)])", re.MULTILINE)


def of_text(text: str, pattern: re.Pattern[str]) -> Snippet:
    return _cut(text, _find(text, pattern) or 0, pattern)


def of_markdown(text: str, pattern: re.Pattern[str]) -> Snippet:
    """The snippet without markup, unless the match is in the markup, such as a link's address."""
    at = _find(text, pattern) or 0
    # Parse whole paragraphs where they are short enough, since markup is paired within one.
    earliest, latest = max(0, at - _PARSED), min(len(text), at + _PARSED)
    start = max(earliest, text.rfind("\n\n", earliest, max(0, at - BEFORE)))
    end = found if (found := text.find("\n\n", at + AFTER, latest)) >= 0 else latest
    fence = open_fence(text[:start]).strip()
    source = f"{fence}\n{text[start:end]}" if fence else text[start:end]
    if _MARKUP.search(source):
        plain = _plain(source)
        if (place := _find(plain, pattern)) is not None:
            return _cut(plain, place, pattern, start > 0, end < len(text))
    return _cut(text, at, pattern)


def _plain(source: str) -> str:
    """The text of each paragraph, item and cell, with a dot between them."""
    blocks = (" ".join("".join(_words([each])).split()) for each in markdown.parser().parse(source))
    return " · ".join(filter(None, blocks))


def _words(tokens: Iterable["Token"]) -> Iterator[str]:
    for token in tokens:
        yield from _words(token.children) if token.children else (token.content,)
        if token.tag == "br":
            yield " "


def _cut(
    text: str, at: int, pattern: re.Pattern[str], before: bool = False, after: bool = False
) -> Snippet:
    """`before` and `after` say whether the message goes on beyond `text`."""
    start, end = max(0, at - BEFORE), at + AFTER
    if start and (space := text.find(" ", start, at)) >= 0:
        start = space
    line = " ".join(text[start:end].split())
    line = "…" * (before or start > 0) + line + "…" * (after or end < len(text))
    return line, search_terms.match_spans(line, pattern)


def _find(text: str, pattern: re.Pattern[str]) -> int | None:
    """About where the first match lies. `pattern` matches folded text, whose length may differ."""
    if not (found := pattern.search(search_terms.fold(text))):
        return None
    at, offset = 0, found.start()
    for step in (4096, 64, 1):
        while at < len(text) and (size := len(search_terms.fold(text[at : at + step]))) <= offset:
            at, offset = at + step, offset - size
    return at
