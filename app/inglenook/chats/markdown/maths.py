"""Finds formulas, and tells them from prices. Their tokens are `math_inline` and `math_block`."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from inglenook.chats.markdown.structure import line_text
from inglenook.chats.markdown.tex import ENVIRONMENT

MOST_LINES = 60
# The bounds keep the time linear in the length of the text.
_INLINE = re.compile(
    r"""\$\$(?P<dollars>[^$`]{1,2000})\$\$
      | \\\[(?P<brackets>[^`]{1,2000}?)\\\]
      | \\\((?P<parentheses>[^`]{1,500}?)\\\)
      | (?<![0-9A-Za-z$])\$(?P<dollar>(?:\\.|[^$\\`\n]){1,500})\$(?![0-9A-Za-z{(])
      | (?P<boxed>\\boxed\{(?:[^{}`]|\{(?:[^{}`]|\{[^{}`]{0,200}\}){0,200}\}){1,200}\})
      | (?P<bare>\\begin\{(?P<name>"""
    + ENVIRONMENT
    + r""")\}[^`]{1,2000}?\\end\{(?P=name)\})""",
    re.VERBOSE,
)
_OPENING = re.compile(rf"\$\$|\\\[|(?=\\begin\{{({ENVIRONMENT})\}})")
_TEX_SIGN = re.compile(r"\\[A-Za-z]|[\^_](?:\{|\w{1,2}\b)")
_WORD = re.compile(r"\b[^\W\d_]{3,}\b(?!\()|_[a-z]{3}|[\u2e80-\ud7ff]")
_NOT_A_FORMULA = re.compile(r"[),;/\"'”]|\d.*(?:\s[^\W\d_]{2,}\s|\*\*|[\u2e80-\ud7ff]|[(/–-]$)")
_PROSE = re.compile(r"#+ |```|~~~|\*\*|[^\W\d_]{2,}[,:]? (?:\w+ )?[^\W\d_]{3}|[\u2e80-\ud7ff]")
_SPACED_WORD = re.compile(r"\s(?:or|to|is|[^\W\d_]{3,})\s")
_BACKREFERENCE = re.compile(r"\S{0,80}\\\d")
_TEXT_END = re.compile(r"\n?[ \t>]*\Z")


def install(markdown: MarkdownIt) -> None:
    markdown.inline.ruler.before("escape", "math_inline", _inline)
    markdown.block.ruler.before(
        "table", "math_block", _block, {"alt": ["paragraph", "blockquote", "list"]}
    )


def formula_at(text: str, start: int, end: int) -> tuple[str, int] | None:
    """The TeX of the formula that opens at `start`, and where it ends."""
    match = _INLINE.match(text, start, end)
    if not match or not match.lastgroup or not (tex := match[match.lastgroup].strip()):
        return None
    if match["dollar"] and _joins_two_names(match["dollar"]):
        return None
    if match["parentheses"] and _BACKREFERENCE.match(text, match.end()):
        return None  # A group in a pattern for sed or grep.
    if not _TEX_SIGN.search(tex):
        if match["dollar"] and _is_money(match):
            return None
        if match["dollars"] and len(_WORD.findall(tex)) > 1 and "=" not in tex:
            return None  # Price ratings, as in "$$ for lunch and $$ for dinner".
        if match["brackets"] == tex and re.fullmatch(r"\d[\d\s,–-]*|[\w\s.']{3,}", tex):
            return None  # Escaped brackets, as around a citation.
    return tex, match.end()


def _joins_two_names(inside: str) -> bool:
    """Whether both dollars start a name or both end one, with prose between: "$@ or $#"."""
    is_lopsided = inside[0].isspace() != inside[-1].isspace()
    return is_lopsided and "{" not in inside and bool(_SPACED_WORD.search(inside))


def _is_money(match: re.Match[str]) -> bool:
    """Whether single dollars, with no sign of TeX between them, are currency or shell syntax."""
    inside, text = match["dollar"], match.string
    if _NOT_A_FORMULA.match(inside):
        return True
    if inside == inside.strip():
        return False
    before, after = text[max(0, match.start() - 2) : match.start()], text[match.end() :][:2]
    beside_an_amount = before.rstrip()[-1:].isdigit() or after.lstrip()[:1].isdigit()
    is_empty = not any(map(str.isalnum, inside))
    return beside_an_amount or is_empty or inside[0].isdigit() or bool(_WORD.search(inside))


def _inline(state: StateInline, silent: bool) -> bool:
    if not (found := formula_at(state.src, state.pos, state.posMax)):
        return False
    tex, state.pos = found
    if not silent:
        state.push("math_inline", "math", 0).content = tex
    return True


def _block(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """While `writing`, an unclosed formula at the end of the text counts, and is marked `open`.

    Otherwise its lines would be drawn as lists and headings until it closed.
    """
    opening = _OPENING.match(state.src, state.bMarks[first] + state.tShift[first])
    if not opening or state.is_code_block(first):
        return False
    mark = rf"\end{{{opening[1]}}}" if opening[1] else opening[0].replace("[", "]")
    lines: list[str] = []
    for number in range(first, min(end, first + MOST_LINES)):
        line = line_text(state, number)[len(opening[0]) if number == first else 0 :]
        # A formula may hold blank lines only if its mark stands alone, and no prose follows them.
        if not line and lines and lines[0].strip() and not opening[1]:
            break
        if len(lines) > 1 and not lines[-1] and _PROSE.match(line):
            break
        tex, closing, rest = line.partition(mark)
        lines.append(tex + closing if opening[1] else tex)
        growing = state.env.get("writing") and _TEXT_END.match(state.src, state.eMarks[number])
        if not closing and not growing:
            continue
        content = "\n".join(lines).strip()
        if rest.strip() or (closing and not content):
            break
        if not silent:
            state.line = number + 1
            token = state.push("math_block", "math", 0)
            token.content, token.map = content, [first, state.line]
            token.meta["open"] = not closing
        return True
    return False
