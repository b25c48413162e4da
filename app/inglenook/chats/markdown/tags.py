"""Footnotes, and the few HTML tags that models use as Markdown. All other HTML stays text."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from inglenook.chats.markdown.structure import line_text

_PAIR = re.compile(r"<(sub|sup|kbd)>([^<\n]{1,200})</\1>", re.IGNORECASE)
_BREAK = re.compile(r"<br ?/?>[ \t]*\n?", re.IGNORECASE)
_CELL_LIST = re.compile(r"<ul>\s*(?=<li>)|(<li>)(?=.{1,500}</li>)|</li>\s*(?:</ul>|(?=<li>))")
# A named note must follow a word and hold no range, or it is a pattern's character class.
_FOOTNOTE = re.compile(
    r"^\[\^(?P<defined>[\w-]{1,40})\]:"
    r"|(?:\[\^(?=\d{1,3}\])|(?<=[\w.,!?)\]”])\[\^(?!\w-\w)(?=[\w-]{3}))"
    r"(?P<cited>[\w-]{1,40})\](?![+{])",
    re.MULTILINE,
)
_NAMED_SPACE = re.compile(r"(?<=\w )&(?:nbsp|e[mn]sp|thinsp|shy|zwn?j|#160|#xA0);(?=[ ,.])")
_FOLD = re.compile(
    r"(?:<details(?: open)?>(?:\s*<summary>(?P<summary>.*?)</summary>)?|(?=</details>))(?P<rest>.*)"
)


def install(markdown: MarkdownIt) -> None:
    markdown.inline.ruler.before("autolink", "tag", _tag)
    markdown.inline.ruler.before("entity", "named_space", _named_space)
    markdown.inline.ruler.after("link", "footnote", _footnote)
    markdown.block.ruler.before("table", "fold", _fold, {"alt": ["paragraph", "blockquote"]})


def _tag(state: StateInline, silent: bool) -> bool:
    text, start, end = state.src, state.pos, state.posMax
    if silent or text[start] != "<":
        return False
    in_cell = state.env.get("cell")
    if match := _PAIR.match(text, start, end):
        tag = match[1].lower()
        state.push(f"{tag}_open", tag, 1)
        state.pos, state.posMax = match.span(2)
        state.md.inline.tokenize(state)
        state.posMax = end
        state.push(f"{tag}_close", tag, -1)
    elif match := _BREAK.match(text, start, end):
        # The tag is being spoken of if it stands alone, or as a word in a sentence.
        is_word = text[start - 1 : start] in ("", *" (\"'“") and not match[0].endswith("\n")
        if match[0] == text or (is_word and not in_cell):
            return False
        state.push("hardbreak", "br", 0)
    elif in_cell and (match := _CELL_LIST.match(text, start, end)):
        if match[1]:
            if state.pending or state.tokens:
                state.push("hardbreak", "br", 0)
            state.pending += "• "
    else:
        return False
    state.pos = match.end()
    return True


def _named_space(state: StateInline, silent: bool) -> bool:
    """An invisible entity that stands as a word in a sentence is being spoken of, so it shows."""
    if silent or not (match := _NAMED_SPACE.match(state.src, state.pos, state.posMax)):
        return False
    state.pending += match[0]
    state.pos = match.end()
    return True


def _footnote(state: StateInline, silent: bool) -> bool:
    if silent or not (match := _FOOTNOTE.match(state.src, state.pos, state.posMax)):
        return False
    token = state.push("footnote_label" if match["defined"] else "footnote", "", 0)
    token.content = f"[{match['defined'] or match['cited']}]"
    state.pos = match.end()
    return True


def _fold(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Push a `fold` token for a line that opens or closes `<details>`.

    Its `info` is the summary, if it opens one, and its `content` is the rest of the line.
    """
    if not line_text(state, first).startswith(("<details", "</details>")):
        return False
    text = "\n".join(line_text(state, line) for line in range(first, min(end, first + 3)))
    if not (match := _FOLD.match(text)):
        return False
    if not silent:
        state.line = first + 1 + match[0].count("\n")
        token = state.push("fold", "details", 0)
        token.map, token.content = [first, state.line], match["rest"].strip()
        if text.startswith("<details"):
            summary = re.sub(r"<(b|strong)>(.*?)</\1>", r"\2", match["summary"] or "")
            token.info = summary.strip() or "Details"
    return True
