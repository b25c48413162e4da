"""What a question is searched by, and how the scores of keywords and vectors are joined."""

import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from inglenook.search_terms import LETTER, split

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MOST_KEYWORDS = 48
KEYWORD_WEIGHT = 4.0
"""What matching every keyword is worth, in standard deviations of the vectors' cosines."""

_COMMON = """
    a about after all also am an and any are as at be because been before being both but by can
    could did do does for from get had has have he her here him his how i if in into is it its
    may me might more most much must my no not of on one only or other our out over please s shall
    she should so some such t tell than that the their them then there these they this those to up
    us was we were what when where whether which while who whom whose why will with would you your
"""
COMMON_WORDS = frozenset(_COMMON.split())
_WORD = re.compile(LETTER)


def words(text: str) -> list[str]:
    return [term for term in split(text) if term[0].isalnum()]


def keywords(question: str) -> list[str]:
    """The question's words, less stop words. A script without spaces gives character pairs."""
    found, terms = [], words(question)
    unspaced = [not _WORD.match(term) for term in terms] + [False]
    for at, term in enumerate(terms):
        if unspaced[at] and unspaced[at + 1]:
            found.append(f"{term} {terms[at + 1]}")
        elif term not in COMMON_WORDS and not (unspaced[at] and unspaced[at - 1]):
            found.append(term)
    # A long message is mostly pasted text, with the question at its end.
    return list(dict.fromkeys(found))[-MOST_KEYWORDS:]


def rarity(matches: int, passages: int) -> float:
    """FTS5's inverse document frequency for a word found in `matches` of `passages`."""
    return max(math.log((passages - matches + 0.5) / (matches + 0.5)), 1e-6)


def fused(cosines: "NDArray[np.float32]", matched: Mapping[int, float]) -> "NDArray[np.float32]":
    """A score for each passage. `matched` has the share of the full keyword score that some got.

    Fusing by rank would give half of the places to chance matches when a question is in other
    words than its answer. The square of a small share counts for next to nothing.
    """
    scores: NDArray[np.float32] = (cosines - cosines.mean()) / (cosines.std() or 1)
    for at, share in matched.items():
        scores[at] += KEYWORD_WEIGHT * min(share, 1) ** 2
    return scores
