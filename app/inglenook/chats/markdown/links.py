"""Links: only to web and mail addresses, written out or in Markdown's brackets."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from inglenook.chats.markdown import is_safe_link

_ADDRESS = re.compile(r"https?://(?:[^\s<>()\"　-〿＀-･]|\([^\s<>()]*\))+(?<![.,:;!?'\]*])")
_DESTINATION = re.compile(r"\]\(\s*<?(?:https?://|mailto:)", re.IGNORECASE)


def install(markdown: MarkdownIt) -> None:
    markdown.validateLink = is_safe_link  # type: ignore[method-assign]
    markdown.inline.ruler.at("link", _link)
    markdown.core.ruler.push("addresses", _link_addresses)


def _link(state: StateInline, silent: bool) -> bool:
    """A link needs words and an address. CommonMark would make one of `handlers[name]()`."""
    if state.src[state.pos] != "[" or not _DESTINATION.search(state.src, state.pos):
        return False
    end = state.md.helpers.parseLinkLabel(state, state.pos, True)
    if end < 0 or not state.src[state.pos + 1 : end].strip():
        return False
    return bool(_DESTINATION.match(state.src, end)) and rules_inline.link(state, silent)


def _link_addresses(state: StateCore) -> None:
    for token in state.tokens:
        if token.children and "://" in token.content:
            token.children = list(_with_links(token.children))


def _with_links(tokens: list[Token]) -> Iterator[Token]:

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
