"""Undoes emphasis whose two marks belong to different names, as in "read *p, then run A*"."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

from inglenook.chats.markdown.punctuation import C_TYPE

_LONGEST = 400
"""Marks that are further apart are judged by this many characters at each end."""
_TYPE = re.compile(C_TYPE)
_POINTER = re.compile(r"[b-z]\d?\b(?![-'’.])|\w*ptr\b|\w+(?:->|\+\+)|\(\w+ ?[-+] ?\w+\)")
_CODE_NAME = re.compile(r"[a-z]\w+(?:\(\)|\.[a-z]{2}|_[a-z])")
_RESERVED_WORDS = ("class", "from", "id", "lambda", "type")
"""Programs add an underscore to these, to use them as names."""
_PROSE_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,}[,;:.]?(?=\s)")
_LAST_WORD = re.compile(r"(?<=\s)\w+\Z")


def install(markdown: MarkdownIt) -> None:
    markdown.inline.ruler2.after("balance_pairs", "operators", _unpair)


def _unpair(state: StateInline) -> None:
    in_links = (meta["delimiters"] for meta in state.tokens_meta if meta)
    for delimiters in (state.delimiters, *in_links):
        for opener in delimiters:
            if opener.end < 0 or chr(opener.marker) not in "*_":
                continue
            start, first = state.tokens[opener.token].meta["run"]
            last, end = state.tokens[delimiters[opener.end].token].meta["run"]
            inside = state.src[first:last]
            if len(inside) > 2 * _LONGEST:
                inside = inside[:_LONGEST] + inside[-_LONGEST:]
            before, mark = state.src[max(0, start - 40) : start], state.src[start:first]
            if _are_operators(before, mark, inside, state.src[end : end + 1]):
                opener.end = -1


def _are_operators(before: str, mark: str, inside: str, after: str) -> bool:
    if _cross_brackets(before[-1:], inside, after):
        return True
    if not (found := _LAST_WORD.search(inside.removesuffix("_"))):
        return False
    last_word, words = found[0], len(_PROSE_WORD.findall(inside))
    if mark == "_":
        is_name = last_word in _RESERVED_WORDS and inside[0].islower()
        return is_name or bool(_CODE_NAME.match(inside) and words)
    if inside.endswith("_") and inside.startswith("_"):
        return bool(_CODE_NAME.match(inside, 1))  # Two globs, as in "*_test.go and test_*".
    word_before = "".join(before.split()[-1:])
    if _TYPE.fullmatch(last_word):
        return bool(_POINTER.match(inside) or _TYPE.fullmatch(word_before))
    if mark != "*":
        return False
    if last_word == word_before and last_word[0].isupper():
        return True  # One type twice, as in "Node *next and Node* prev".
    if len(last_word) > 1 or not (last_word.isascii() and last_word.isalpha()):
        return False
    # A starred letter is a name, as in A* or x*, unless it ends an italic title or sum.
    if _POINTER.match(inside):
        return words >= (1 if last_word.isupper() else 2)
    return inside[0].islower() and words >= 4


def _cross_brackets(before: str, inside: str, after: str) -> bool:
    """Whether one mark is in brackets that the other is outside of, as in "(*f)(a) or char*"."""
    brackets = re.sub(r"[^()]", "", inside)
    return (before == "(" and brackets[:1] == ")") or (after == ")" and brackets[-1:] == "(")
