"""Decides whether a search finds a setting."""

import re
from itertools import pairwise

_SAYS_NOTHING = {"setting", "option", "the", "a", "of", "for", "enable", "disable", "change", "set"}


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def matches(query: str, text: str) -> bool:
    """Whether each word of `query` starts a word of `text`, so that "port" does not find "import".

    A plural finds its singular, and "topk" finds "Top K".
    """
    words = _words(text)
    words += [first + second for first, second in pairwise(words)]
    wanted = _words(query)
    wanted = [word for word in wanted if word.removesuffix("s") not in _SAYS_NOTHING] or wanted
    return all(
        any(word.startswith(typed) or f"{word}s" == typed for word in words) for typed in wanted
    )
