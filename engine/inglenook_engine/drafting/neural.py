"""Drafts with a small model or with MTP layers, and learns how far to trust them."""

from bisect import bisect
from collections.abc import Iterator

from inglenook_engine.batching.model import FollowedReply, Predictor
from inglenook_engine.drafting.drafter import Acceptance, Guess

_HOPED_FOR = 0.85
"""The acceptance assumed at first. It is high, since only drafting shows the real one."""
_BAND_EDGES = (0.25, 0.45, 0.65, 0.85)
_BAND_PRIORS = (0.3, 0.45, 0.6, 0.78, 0.95)
"""The acceptance assumed at first for each band of the predictor's own probability."""
_FIRST_REST = 32
"""After this many tokens with no draft, the predictor gets a new chance. Each rest is doubled."""


class NeuralDrafter:
    free = False

    def __init__(self, predictor: Predictor, reply: FollowedReply) -> None:
        predictor.begin(reply)
        self._predictor, self._tokens = predictor, reply.tokens
        self._overall = Acceptance(_HOPED_FOR)
        self._bands = [Acceptance(prior) for prior in _BAND_PRIORS]
        self._guessed_in: list[Acceptance] = []
        """The band of each of the last guesses."""
        self._rest = _FIRST_REST
        self._last_used: int | None = None

    def forecast(self, most: int) -> list[float]:
        if self._last_used is not None and len(self._tokens) - self._last_used > self._rest:
            # The reply may have gone from prose to code since drafting last lost.
            self._overall, self._last_used = Acceptance(_HOPED_FOR), None
            self._rest *= 2
        return [self._overall.rate] * most

    def backlog(self) -> int:
        return self._predictor.backlog()

    def catch_up(self) -> int:
        return self._predictor.catch_up()

    def guesses(self) -> Iterator[Guess]:
        self._guessed_in = []
        for token, probability in self._predictor.predictions():
            self._guessed_in.append(band := self._bands[bisect(_BAND_EDGES, probability)])
            yield Guess(token, band.rate)

    def record(self, drafted: int, accepted: int) -> None:
        self._last_used = len(self._tokens)
        for number, band in enumerate(self._guessed_in[: min(drafted, accepted + 1)]):
            band.record(number < accepted)
            self._overall.record(number < accepted)
