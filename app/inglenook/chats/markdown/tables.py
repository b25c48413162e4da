"""Tables. Unlike GitHub's, they keep a pipe inside code or maths, and never drop a cell."""

import re
from itertools import pairwise, zip_longest

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

from inglenook.chats.markdown.maths import formula_at
from inglenook.chats.markdown.structure import line_text

MOST_COLUMNS = 64
"""A wider table stays text, since each of its rows would be filled up with empty cells."""
_RULER = re.compile(r"(?!- )\|?(?:\s*:?-+:?\s*\|)*(?:\s*:?-+:?)?")
_PIPE = re.compile(r"(?<!\\)\|")
_SPACED_PIPE = re.compile(r"^\||(?<=\s)\|(?=\s)|(?<!\\)\|$")
_CODE_OR_MATHS = re.compile(r"(?<!`)(`+)(?!`).{1,500}?(?<!`)\1(?!`)|\$|\\[(\[]")
_ALIGNMENTS = {"::": "center", "-:": "right", ":-": "left"}


def install(markdown: MarkdownIt) -> None:
    markdown.block.ruler.at("table", _table, {"alt": ["paragraph"]})


def _table(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    if first + 1 >= end or "|" not in (head := line_text(state, first)):
        return False
    ruler = line_text(state, first + 1).strip()
    if not _is_row(state, first + 1) or "-" not in ruler or not _RULER.fullmatch(ruler):
        return False
    dashes = _cut(ruler, _PIPE, ruler)
    titles = _cells(head, len(dashes))
    # Models miscount the dashes, so the counts need not agree if the line is plainly a row.
    if len(titles) != len(dashes) and not head.startswith("|"):
        return False
    if state.is_code_block(first) or max(len(titles), len(dashes)) > MOST_COLUMNS:
        return False
    if silent:
        return True
    alignments = [
        _ALIGNMENTS.get(dash[:1] + dash[-1:], "")
        for dash, _ in zip_longest(dashes, titles, fillvalue="")
    ]
    state.push("table_open", "table", 1).map = [first, end]
    _push_row(state, first, "th", titles, alignments)
    state.push("tbody_open", "tbody", 1)
    line = first + 2
    interrupters = state.md.block.ruler.getRules("blockquote")
    while line < end and _is_row(state, line):
        if any(rule(state, line, end, True) for rule in interrupters):
            break
        _push_row(state, line, "td", _cells(line_text(state, line), len(alignments)), alignments)
        line += 1
    state.push("tbody_close", "tbody", -1)
    state.push("table_close", "table", -1)
    state.line = line
    return True


def _is_row(state: StateBlock, line: int) -> bool:
    inside = state.sCount[line] >= state.blkIndent and not state.is_code_block(line)
    return inside and "|" in line_text(state, line)


def _push_row(
    state: StateBlock, line: int, tag: str, cells: list[str], alignments: list[str]
) -> None:
    last = len(alignments) - 1
    cells = [*cells[:last], " | ".join(cells[last:])]
    state.push("tr_open", "tr", 1).map = [line, line + 1]
    for cell, alignment in zip_longest(cells, alignments, fillvalue=""):
        state.push(f"{tag}_open", tag, 1).meta["alignment"] = alignment
        token = state.push("inline", "", 0)
        token.content, token.children = _unescaped(cell), []
        state.push(f"{tag}_close", tag, -1)
    state.push("tr_close", "tr", -1)


def _cells(row: str, columns: int) -> list[str]:
    """Split a row at every pipe or, if that gives too many cells, at the likelier ones."""
    row = row.strip()
    if len(cells := _cut(row, _PIPE, row)) <= columns:
        return cells
    masked = _masked(row)
    cells, spaced = _cut(row, _PIPE, masked), _cut(row, _SPACED_PIPE, masked)
    return spaced if len(spaced) == columns < len(cells) else cells


def _cut(row: str, pipe: re.Pattern[str], masked: str) -> list[str]:
    cuts = [match.start() for match in pipe.finditer(masked)]
    if cuts[:1] != [0]:
        cuts.insert(0, -1)
    if cuts[-1] != len(row) - 1:
        cuts.append(len(row))
    return [row[start + 1 : end].strip() for start, end in pairwise(cuts)]


def _masked(row: str) -> str:
    """The row with its code and formulas blanked out."""
    parts: list[str] = []
    done = position = 0
    while match := _CODE_OR_MATHS.search(row, position):
        position = match.end()
        if formula := formula_at(row, match.start(), len(row)):
            position = formula[1]
        elif not match[1]:
            continue
        parts += row[done : match.start()], "x" * (position - match.start())
        done = position
    return "".join(parts) + row[done:]


def _unescaped(cell: str) -> str:
    """`\\|` is a table's way to write a pipe, but a pair of them in a formula is TeX for a norm."""
    is_norm = cell.count("\\|") % 2 == 0 and ("$" in cell or "\\(" in cell) and "`" not in cell
    return cell if is_norm else cell.replace("\\|", "|")
