"""The Markdown that replies are written in, for the window and for exports.

HTML stays text, nothing embeds an image, and only web and mail addresses become links.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_core import StateCore
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

# A single dollar follows Pandoc's rule, which leaves prices alone: no space inside either
# mark, and no digit or letter after the closing one. The bounds keep hostile text linear.
_INLINE_MATHS = re.compile(
    r"""\$\$(?P<dollars>[^$`]{1,2000})\$\$
      | \\\[(?P<brackets>[^`]{1,2000}?)\\\]
      | \\\((?P<parentheses>[^`]{1,500}?)\\\)
      | (?<![0-9A-Za-z$])\$(?!\s)(?P<dollar>(?:\\.|[^$\\`\n]){1,500})(?<!\s)\$(?![0-9A-Za-z{(])""",
    re.VERBOSE,
)
_BLOCK_MATHS = {"$$": "$$", "\\[": "\\]"}
_MOST_MATHS_LINES = 60
_TEXT_END = re.compile(r"\n?[ \t>]*\Z")
_ADDRESS = re.compile(r"https?://(?:[^\s<>()\"　-〿＀-･]|\([^\s<>()]*\))+(?<![.,:;!?'\]*])")


def is_safe_link(url: str) -> bool:
    return url.lower().startswith(("http://", "https://", "mailto:"))


@cache
def parser() -> MarkdownIt:
    """The shared parser. Maths becomes `math_inline` and `math_block` tokens that hold its TeX.

    With `writing` set in the environment, an unclosed formula at the end of the text counts as a
    block, marked `open`, so that its lines are not drawn as lists and headings while it streams.
    """
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("commonmark", {"html": False, "breaks": True})
    # Link references are off: a definition would vanish, and change text already drawn.
    markdown.enable(["table", "strikethrough"]).disable(["image", "reference"])
    markdown.validateLink = is_safe_link  # type: ignore[method-assign]
    markdown.inline.ruler.before("escape", "math_inline", _inline_maths)
    markdown.block.ruler.before(
        "fence", "math_block", _block_maths, {"alt": ["paragraph", "blockquote", "list"]}
    )
    markdown.core.ruler.push("addresses", _link_addresses)
    markdown.add_render_rule("math_inline", _maths_as_html)
    markdown.add_render_rule("math_block", _maths_as_html)
    return markdown


def _inline_maths(state: StateInline, silent: bool) -> bool:
    match = _INLINE_MATHS.match(state.src, state.pos, state.posMax)
    if not match or not match.lastgroup:
        return False
    if not silent:
        token = state.push("math_inline", "math", 0)
        token.content = match[match.lastgroup].strip()
        token.markup = state.src[state.pos : match.start(match.lastgroup)]
    state.pos = match.end()
    return True


def _block_maths(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    start = state.bMarks[first] + state.tShift[first]
    opening = state.src[start : start + 2]
    if opening not in _BLOCK_MATHS or state.is_code_block(first):
        return False
    lines = []
    for number in range(first, min(end, first + _MOST_MATHS_LINES)):
        if state.isEmpty(number):
            break
        line = state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]
        if number == first:
            line = line[2:]
        tex, closing, rest = line.partition(_BLOCK_MATHS[opening])
        lines.append(tex)
        growing = state.env.get("writing") and _TEXT_END.match(state.src, state.eMarks[number])
        if not closing and not growing:
            continue
        if rest.strip():
            break
        if not silent:
            state.line = number + 1
            token = state.push("math_block", "math", 0)
            token.content = "\n".join(lines).strip()
            token.markup = opening
            token.map = [first, state.line]
            token.meta["open"] = not closing
        return True
    return False


def _link_addresses(state: StateCore) -> None:
    for token in state.tokens:
        if token.children and "://" in token.content:
            token.children = list(_with_links(token.children))


def _with_links(tokens: list[Token]) -> Iterator[Token]:
    from markdown_it.token import Token

    depth = 0
    for token in tokens:
        depth += token.nesting if token.tag == "a" else 0
        if token.type != "text" or depth:
            yield token
            continue
        done = 0
        for match in _ADDRESS.finditer(token.content):
            yield Token("text", "", 0, content=token.content[done : match.start()])
            yield Token("link_open", "a", 1, attrs={"href": match[0]})
            yield Token("text", "", 0, content=match[0])
            yield Token("link_close", "a", -1)
            done = match.end()
        yield Token("text", "", 0, content=token.content[done:])


def _maths_as_html(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    tex = html.escape(tokens[index].content)
    if tokens[index].block:
        return f'<div class="math">\\[{tex}\\]</div>\n'
    return f'<span class="math">\\({tex}\\)</span>'
