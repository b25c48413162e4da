"""Code fences, which models nest without making the outer one longer, and often fail to indent."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

from inglenook.chats.markdown.structure import line_text
from inglenook.chats.markdown.syntax_colours import language_of

_FENCE = re.compile(r"(`{3,}(?=[^`]*$)|~{3,})\s*(.*)")
_MARKDOWN = ("markdown", "md", "mdx", "gfm")


def install(markdown: MarkdownIt) -> None:
    markdown.block.ruler.at("fence", _fence, {"alt": ["paragraph", "blockquote", "list"]})


def _fence(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Push a `fence` token.

    Its `resumable` maps each line at which parsing could resume to the earlier lines that decide
    how that line is read.
    """
    opening = _FENCE.match(line_text(state, first))
    if not opening or state.is_code_block(first):
        return False
    if silent:
        return True
    mark, info = opening[1], opening[2].strip()
    language, indent, margin = language_of(info), state.sCount[first], state.blkIndent
    if first + 1 < end and not state.isEmpty(first + 1) and 0 <= state.sCount[first + 1] < margin:
        indent = margin = state.sCount[first + 1]
    resumable: dict[int, tuple[int, ...]] = {}
    inner: list[tuple[int, ...]] = []
    above, stop, closed = first, end, False
    for line in range(first + 1, end):
        if not (text := line_text(state, line)):
            continue
        fence = _FENCE.match(text) if text.startswith(mark) else None
        if state.sCount[line] < (0 if fence and not fence[2] else margin):
            stop = line
            break
        if not fence or state.sCount[line] >= max(state.blkIndent, indent) + 4:
            resumable[line] = (first, first + 1, *sum(inner, ()))
        elif fence[2]:
            # The same language again means that the model forgot to close its block.
            if language in _MARKDOWN or language_of(fence[2]) not in ("", language):
                inner.append((line,))
        elif inner:
            inner.pop()
        elif language in _MARKDOWN and _is_introduced(state, above, line, end):
            inner.append((above, line, line + 1))
        else:
            stop, closed = line, True
            break
        above = line
    state.line = stop + closed
    token = state.push("fence", "code", 0)
    token.info, token.markup, token.map = info, mark, [first, state.line]
    token.content = state.getLines(first + 1, stop, indent, True)
    token.meta["resumable"] = resumable
    return True


def _is_introduced(state: StateBlock, above: int, line: int, end: int) -> bool:
    """Whether a bare fence opens a block: a colon leads to it, and code follows at once."""
    below = line_text(state, line + 1) if line + 1 < end else ""
    is_code = bool(below) and not _FENCE.match(below)
    return is_code and line_text(state, above).rstrip(" *").endswith((":", "："))
