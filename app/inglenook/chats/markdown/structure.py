"""Limits on CommonMark's rules for layout, where they would swallow what a model wrote."""

import re

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

DEEPEST = 40
"""What is nested deeper is plain text. A quote counts one level, and a list two."""
LONGEST_UNDERLINED = 200
_COMPARISON_OR_PROMPT = re.compile(r">[=\d]|>>> ")
_CRON_SCHEDULE = re.compile(r"\*(?: [\d*/,-]+){4} ")


def install(markdown: MarkdownIt) -> None:
    # markdown-it drops the rest of the text at its own limit, so that must never be reached.
    markdown.options["maxNesting"] = DEEPEST + 8
    ruler = markdown.block.ruler
    ruler.before("table", "too_deep", _too_deep)
    ruler.at("blockquote", _quote, {"alt": ["paragraph", "blockquote", "list"]})
    ruler.at("list", _list, {"alt": ["paragraph", "blockquote"]})
    ruler.at("lheading", _underlined_heading)
    markdown.inline.ruler.at("newline", _newline)


def line_text(state: StateBlock, line: int) -> str:
    """A line without its indent, or the marks of the lists and quotes around it."""
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _too_deep(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    return state.level >= DEEPEST and rules_block.paragraph(state, first, end, silent)


def _quote(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    if _COMPARISON_OR_PROMPT.match(state.src, state.bMarks[first] + state.tShift[first]):
        return False
    return rules_block.blockquote(state, first, end, silent)


def _list(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    schedule = _CRON_SCHEDULE.match(state.src, state.bMarks[first] + state.tShift[first])
    if schedule and "*" in schedule[0][1:]:
        return False
    return rules_block.list_block(state, first, end, silent)


def _underlined_heading(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Only a short line that is no sentence is a heading. A lone `=` below it is an operator."""
    if first + 1 >= end or len(line_text(state, first + 1).strip()) < 3:
        return False
    title = line_text(state, first).rstrip()
    if len(title) > LONGEST_UNDERLINED or title.endswith((".", "!", "。")):
        return False
    parent = state.parentType
    found = rules_block.lheading(state, first, first + 2, silent)
    state.parentType = parent
    return found


def _newline(state: StateInline, silent: bool) -> bool:
    """Keep the next line's indent, which has meaning in code that a model did not fence."""
    start = state.pos
    if not rules_inline.newline(state, silent):
        return False
    indent = state.src[start + 1 : state.pos].expandtabs(4)
    if len(indent) > 1 and not silent:
        state.pending += indent
    return True
