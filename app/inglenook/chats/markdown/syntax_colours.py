"""Syntax highlighting: Pygments tokens become spans marked with the theme's colour names."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from inglenook.chats.markdown.rows import Span, Spans

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_COLOURS = {
    "Token.Comment.Preproc": "keyword",
    "Token.Comment": "dim",
    "Token.Keyword.Constant": "number",
    "Token.Keyword": "keyword",
    "Token.Operator.Word": "keyword",
    "Token.Literal.String": "string",
    "Token.Literal.Number": "number",
    "Token.Name.Function": "function",
    "Token.Name.Class": "function",
    "Token.Name.Builtin": "function",
    "Token.Name.Tag": "function",
    "Token.Name.Decorator": "number",
    "Token.Name.Attribute": "number",
    "Token.Generic.Inserted": "good",
    "Token.Generic.Deleted": "error",
    "Token.Generic.Heading": "function",
    "Token.Generic.Subheading": "function",
    "Token.Generic.Prompt": "dim",
}
_COLOURED_AS = {"svg": "xml", "jsonc": "json", "env": "bash"}
"""For common labels that Pygments does not know."""
LONGEST_COLOURED_LINE = 1000
"""Code with a longer line is not coloured, because some lexers take quadratic time over a line."""


def language_of(label: str) -> str:
    """The language that a fence's label, such as `python:app.py`, begins with."""
    return re.split(r"[^\w+#.-]", label, maxsplit=1)[0].lower()


def is_language(label: str) -> bool:
    """Whether a fence's label is just the name of a language."""
    return label.lower() in _COLOURED_AS or _lexer(label.lower()) is not None


def coloured_lines(label: str, lines: list[str]) -> list[tuple[Spans, bool]] | None:
    """Each line's spans, and whether it starts outside a string, so that lexing can resume there.

    Returns None if the code cannot be coloured.
    """
    if not lines or max(map(len, lines)) > LONGEST_COLOURED_LINE:
        return None
    language = language_of(label)
    lexer = _lexer(_COLOURED_AS.get(language, language))
    if lexer is None:
        return None
    result: list[tuple[Spans, bool]] = []
    spans: list[Span] = []
    outside = True
    for _, kind, value in lexer.get_tokens_unprocessed("\n".join(lines) + "\n"):
        marks = _marks(kind)
        for number, text in enumerate(value.split("\n")):
            if number:
                result.append((tuple(spans), outside))
                spans, outside = [], "string" not in marks
            if text and spans and spans[-1].marks == marks:
                spans[-1] = Span(spans[-1].text + text, marks)
            elif text:
                spans.append(Span(text, marks))
    # A few lexers drop or reorder text that they do not expect. Show such code uncoloured.
    whole = ["".join(span.text for span in spans) for spans, _ in result] == lines
    return result if whole else None


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    from pygments.lexers import get_all_lexers, get_lexer_by_name

    # Check the built-in lexers first: for an unknown name, Pygments searches the disk for plug-ins.
    if any(language in aliases for _, aliases, _, _ in get_all_lexers(plugins=False)):
        return get_lexer_by_name(language, startinline=True)
    return None


@cache
def _marks(kind: object) -> frozenset[str]:
    colours = [colour for prefix, colour in _COLOURS.items() if str(kind).startswith(prefix)]
    return frozenset(colours[:1])
