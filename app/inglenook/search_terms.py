"""Text as search sees it: without case or accents, and cut into terms.

A term is a word, one symbol, or one character of a script that is written without spaces.
So `C++` and a two-character Chinese word are both short phrases, which SQLite's own
tokenizers cannot find.
"""

import re
import string
import unicodedata
from bisect import bisect_left, bisect_right
from functools import cache
from itertools import accumulate

_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese, Khmer
    "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"  # CJK
)
LETTER = rf"[^\W_{_UNSPACED}]"
_TERM = re.compile(rf"{LETTER}+|[^\s\x00-\x1f\x7f\ud800-\udfff]")
# Latin, Greek and Cyrillic accents, Hebrew and Arabic vowel points, and the emoji selector.
MARKS = "\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\ufe0f"
_MARK = re.compile(f"[{MARKS}]")
# A character with the marks that combine with it.
_CLUSTER = re.compile(f".[{MARKS}\u3099\u309a\uff9e\uff9f\u1160-\u11ff]*", re.DOTALL)
_PLAIN = str.maketrans("øłđħı‘’“”„", 'oldhi\'\'"""') | str.maketrans({"æ": "ae", "œ": "oe"})
# Folding leaves no full-width forms, so they can stand for the punctuation that FTS5 would
# drop from a text and obey in a query.
_WIDE = {ord(mark): ord(mark) + 0xFEE0 for mark in string.punctuation}


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _MARK.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN)


def match_spans(text: str, pattern: re.Pattern[str]) -> tuple[tuple[int, int], ...]:
    """Match `pattern` against the folded text, and return the spans in the original text."""
    if text.isascii():
        return tuple(match.span() for match in pattern.finditer(text.lower()))
    clusters = _CLUSTER.findall(text)
    folded = list(map(cache(fold), clusters))
    starts = [0, *accumulate(map(len, clusters))]
    folded_starts = [0, *accumulate(map(len, folded))]
    return tuple(
        (
            starts[bisect_right(folded_starts, match.start()) - 1],
            starts[bisect_left(folded_starts, match.end())],
        )
        for match in pattern.finditer("".join(folded))
    )


def split(text: str) -> list[str]:
    return _TERM.findall(fold(text))


def join(terms: list[str]) -> str:
    return " ".join(terms).translate(_WIDE)


def indexed(text: str) -> str:
    # Work line by line, so that the GIL is released to the GUI thread during a long text.
    return " ".join(join(split(line)) for line in text.splitlines())
