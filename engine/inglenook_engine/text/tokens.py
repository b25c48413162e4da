"""Tokenises a prompt so that only the template, and never a message, can produce special tokens.

Before rendering, `shield` puts a break character inside each special token that a message spells.
The template then cannot mistake it for structure, and `encode` tokenises it as ordinary text.
"""

import os
import re
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import groupby

from inglenook_engine.text.vocabulary import Vocabulary

_BREAK = "\udfff"
"""The break character. It is a lone surrogate, so no `well_formed` text contains it."""
_SLICE = 8192
"""A very long prompt is tokenised this many characters at a time, so as to refuse it early."""
_CACHED_CHARACTERS = 2_000_000
"""How much text has its tokens cached, so that only the new part of a chat is tokenised."""


def well_formed(text: str) -> str:
    """Join surrogate pairs and replace lone surrogates, which UTF-8 cannot carry."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def unshield(text: str) -> str:
    return text.replace(_BREAK, "")


def _trie_pattern(words: Sequence[str]) -> str:
    """A regex for the longest of the sorted `words`, as a trie since there can be thousands."""
    branches = []
    for first, group in groupby(words, key=lambda word: word[:1]):
        if first:
            alike = list(group)
            stem = os.path.commonprefix(alike)  # noqa: RUF071 (these are not paths)
            branches.append(re.escape(stem) + _trie_pattern([word[len(stem) :] for word in alike]))
    return f"(?:{'|'.join(branches)}){'' if words[0] else '?'}" if branches else ""


class PromptTokenizer:
    """Tokenises one model's prompts. Thread-safe."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._special_tokens = frozenset(vocabulary.special.values())
        spellings = _trie_pattern(sorted(vocabulary.special)) or "(?!)"
        self._special = re.compile(f"{spellings}(?!{_BREAK})")
        self._adds_space = b"".join(map(vocabulary.piece, vocabulary.tokenize("a"))) == b" a"
        self._lock = threading.Lock()
        self._cache: OrderedDict[str, list[int]] = OrderedDict()
        self._cached_characters = 0

    def shield(self, text: str) -> str:
        text = well_formed(text)
        parts, start = [], 0
        while found := self._special.search(text, start):
            parts.append(text[start : found.start() + 1])
            start = found.start() + 1
        return _BREAK.join([*parts, text[start:]])

    def encode(self, text: str) -> list[int]:
        tokens: list[int] = []
        for run in self._runs(text):
            tokens += self._encode_cached(run)
        return tokens

    def estimate_if_far_over(self, text: str, limit: int) -> int | None:
        """Roughly how many tokens `text` has, if its start alone is well past `limit`."""
        if len(text) < max(8 * limit, 4 * _SLICE):
            return None
        count = 0
        for end in range(_SLICE, len(text), _SLICE):
            count += len(self.encode(text[end - _SLICE : end]))
            if count > 1.1 * limit + 2 * end // _SLICE:  # A cut can cost a token or two.
                return count * len(text) // end
        return None

    def _runs(self, text: str) -> Iterator[str]:
        """Split before each unshielded special token. No tokeniser merges text across one."""
        start = 0
        for found in self._special.finditer(text):
            yield text[start : found.start()]
            start = found.start()
        yield text[start:]

    def _encode_cached(self, run: str) -> list[int]:
        with self._lock:
            if run in self._cache:
                self._cache.move_to_end(run)
                return self._cache[run]
        tokens = self._encode_shielded(run) if _BREAK in run else self._vocabulary.tokenize(run)
        with self._lock:
            if run not in self._cache and len(run) < _CACHED_CHARACTERS:
                self._cache[run] = tokens
                self._cached_characters += len(run)
                while self._cached_characters > _CACHED_CHARACTERS:
                    self._cached_characters -= len(self._cache.popitem(last=False)[0])
        return tokens

    def _encode_shielded(self, run: str) -> list[int]:
        vocabulary = self._vocabulary
        opening = found[0] if (found := self._special.match(run)) else ""
        tokens = vocabulary.tokenize(unshield(run[len(opening) :]), special=False)
        if self._special_tokens.isdisjoint(tokens):
            return vocabulary.tokenize(opening) + tokens
        # llama.cpp matches user-defined tokens even in plain text, so tokenise the parts on each
        # side of a break separately.
        first, *rest = run[len(opening) :].split(_BREAK)
        tokens = vocabulary.tokenize(opening) + vocabulary.tokenize(first, special=False)
        for part in rest:
            tokens += self._encode_continuation(part)
        return tokens

    def _encode_continuation(self, text: str) -> list[int]:
        """Tokenise without the space that SentencePiece puts at the start of a text."""
        tokenize = self._vocabulary.tokenize
        if self._adds_space:
            anchor, tokens = tokenize("\n"), tokenize("\n" + text, special=False)
            if tokens[: len(anchor)] == anchor:
                return tokens[len(anchor) :]
        return tokenize(text, special=False)
