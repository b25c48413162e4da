"""Tells emphasis and escapes from the same characters in sums, names, paths and patterns."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.rules_inline.state_inline import Delimiter

_RUN = re.compile(r"\*+|_+")
# A name such as __init__ or __FILE__, a glob, a quoted mark, a product, A*, or unpacked arguments.
_LITERAL = re.compile(
    r"""(?:__[a-z][a-z\d_]{0,60}__|__[A-Z][A-Z\d_]{0,60}__)(?![^\W_])
      | \*\*/\S{0,200}?/\*\*
      | (?<=[\w*.]/)\*{1,2}(?=[/.])
      | (?<=(["']))(?:\*{1,2}|_{1,2})(?=\1(?!\w))
      | (?<=\d\ )\*(?=\d)
      | (?<=\ A)\*(?=\ (?:[Aa]lgorithm|[Ss]earch|[Pp]athfinding))
      | \*{1,2}(?:kw)?args\b(?!\*)""",
    re.VERBOSE,
)
C_TYPE = r"(?:int|char|void|float|double|FILE|\w+_t)"
_POINTER_TYPE = re.compile(rf"\b{C_TYPE}(?: \*+\w+,)* \Z")
_BOLD_START_OF_WORD = re.compile(r"(?:(?<![^\W_])|(?<=[^\W\d_]{2}))\*\*[^\W_]+\Z")
_WITHIN_A_WORD = re.compile(r"(?<=[^\W\d_]{2})\*\*[^\W\d_]{1,40}\*\*")
# Thai, Lao, Chinese, Japanese and Korean put no space between a bold word and its neighbours.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1100-\u11ff\u2e80-\ud7ff\uf900-\ufaff\uff00-\uffef]")
_ESCAPE = re.compile(r"\\[*_`\[\]$|#~<>!]|(?<=\d)\\[.)](?!\S)|^\\[-+=]", re.MULTILINE)
_PATH_OR_PATTERN = re.compile(r"\b[A-Za-z]:\\|\\[^\W_]|^\.+\\|¯\\")
_WORD_END, _WORD_START = re.compile(r"\S{0,200}"), re.compile(r"\S*\Z")


def install(markdown: MarkdownIt) -> None:
    markdown.inline.ruler.at("emphasis", _emphasis)
    markdown.inline.ruler.at("escape", _backslash)


def _emphasis(state: StateInline, silent: bool) -> bool:
    """Mark each star or underscore as able to open or close. markdown-it then pairs them."""
    text, start = state.src, state.pos
    if silent or not (run := _RUN.match(text, start, state.posMax)):
        return False
    if literal := _LITERAL.match(text, start, state.posMax):
        state.pending += literal[0]
        state.pos = literal.end()
        return True
    before = text[max(0, start - 2) : start].rjust(2)
    after = text[run.end() : min(run.end() + 2, state.posMax)].ljust(2)
    opens = _can_open(run[0], before, after) or bool(_WITHIN_A_WORD.match(text, start))
    closes = _can_close(run[0], before, after)
    if _POINTER_TYPE.search(text, max(0, start - 40), start) and len(run[0]) == 1:
        opens = False
    if closes and _is_power(before[1], after[0]):
        # They close only the bold part of a word, as in **A**pple.
        ends_bold = _BOLD_START_OF_WORD.search(text, max(0, start - 44), start)
        closes = bool(ends_bold) and not after[0].isdigit()
    for mark in run[0]:
        token = state.push("text", "", 0)
        token.content, token.meta["run"] = mark, run.span()
        index = len(state.tokens) - 1
        state.delimiters.append(Delimiter(ord(mark), len(run[0]), index, -1, opens, closes))
    state.pos = run.end()
    return True


def _can_open(run: str, before: str, after: str) -> bool:
    """`before` and `after` are the two characters on each side of the run."""
    left, right = before[1], after[0]
    if right.isspace() or right in ")]},;":
        return False
    if run.startswith("**"):
        if _UNSPACED.match(left) or _UNSPACED.match(right):
            return True
        return not (left.isalnum() or left in ")]}\\" or (left == "/" and right in "/."))
    if left == "/" and before[0] == run[0]:
        return True
    is_sum_or_glob = left in ")]}%!^./\\|$`" or right in "/=" or (right == "." and after != "..")
    return not (left.isalnum() or is_sum_or_glob)


def _can_close(run: str, before: str, after: str) -> bool:
    left, right = before[1], after[0]
    if left.isspace() or left in "([{":
        return False
    if run.startswith("**"):
        return True
    if run[0] == "_" and (right == "{" or (right in "./" and after[1].isalnum())):
        return False
    return left not in "^/" and not (
        (right.isalnum() and not _UNSPACED.match(right)) or right == "("
    )


def _is_power(left: str, right: str) -> bool:
    """Whether stars between these characters may be an operator, as in `x**2` and `a**(b)`."""
    if _UNSPACED.match(left) or _UNSPACED.match(right) or (left.islower() and right.isupper()):
        return False
    return (left.isalnum() or left in ")]") and (right.isalnum() or right == "(")


def _backslash(state: StateInline, silent: bool) -> bool:
    """A backslash vanishes only before a character that would be markup, and never in a path."""
    text, start = state.src, state.pos
    if text[start] != "\\":
        return False
    shown = "\\\\" if text.startswith("\\\\", start, state.posMax) else "\\"
    state.pos += len(shown)
    if escape := _ESCAPE.match(text, start, state.posMax):
        head = _WORD_START.search(text, max(0, start - 60), start)
        tail = _WORD_END.match(text, start)
        assert head
        assert tail
        if not _PATH_OR_PATTERN.search(head[0] + tail[0]):
            shown, state.pos = escape[0][1], escape.end()
    if not silent:
        state.pending += shown
    return True
