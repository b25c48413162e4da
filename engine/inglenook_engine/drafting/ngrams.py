"""Drafts by finding the last n-gram earlier in the chat."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from inglenook_engine.drafting.drafter import Acceptance, Guess
from inglenook_engine.images.spans import is_image

_NGRAM = 3
_POSITIONS_TRIED = 8
_LONGEST_CHECKED = 64
_BAND_EDGES = (4, 6, 10, 16, 32)
_BAND_PRIORS = (0.45, 0.65, 0.8, 0.88, 0.94, 0.98)
"""The chance assumed at first that a repeat goes on, for each band of its length so far."""


class NgramDrafter:
    free = True

    def __init__(self, tokens: list[int]) -> None:
        self._tokens = tokens
        """The prompt and the reply so far. Its owner appends to it."""
        self._positions: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
        self._seen = _NGRAM
        self._source = 0
        """The position in `_tokens` at which the passage being repeated continues."""
        self._run = 0
        """How many tokens of that passage have been repeated so far."""
        # A rate near 1 needs many guesses to be known, or one miss would halve the drafts.
        self._bands = [Acceptance(prior, round(3 / (1 - prior))) for prior in _BAND_PRIORS]

    def forecast(self, most: int) -> list[float]:
        return [guess.chance for guess in islice(self.guesses(), most)]

    def backlog(self) -> int:
        return 0

    def catch_up(self) -> int:
        return 0

    def guesses(self) -> Iterator[Guess]:
        self._follow()
        if self._run:
            for run, position in enumerate(range(self._source, len(self._tokens)), self._run):
                if is_image(self._tokens[position]):
                    return
                yield Guess(self._tokens[position], self._band(run).rate)

    def record(self, drafted: int, accepted: int) -> None:
        """It learns from every token of the reply, whether or not it drafted that."""

    def _band(self, run: int) -> Acceptance:
        return self._bands[bisect(_BAND_EDGES, run)]

    def _follow(self) -> None:
        """Index the new tokens, and extend the current match or look for another."""
        tokens, end = self._tokens, len(self._tokens)
        for position in range(self._seen, end):
            self._positions[tuple(tokens[position - _NGRAM : position])].append(position)
            goes_on = tokens[self._source] == tokens[position]
            if self._run:
                self._band(self._run).record(goes_on)
            if self._run and goes_on:
                self._source, self._run = self._source + 1, self._run + 1
            else:
                self._run = 0
        self._seen = max(self._seen, end)
        if not self._run:
            positions = self._positions.get(tuple(tokens[-_NGRAM:]), [])[-_POSITIONS_TRIED:]
            self._run, self._source = max(
                ((self._match(at), at) for at in positions), default=(0, 0)
            )

    def _match(self, position: int) -> int:
        tokens, length = self._tokens, _NGRAM
        while (
            length < min(position, _LONGEST_CHECKED)
            and tokens[position - length - 1] == tokens[~length]
        ):
            length += 1
        return length
