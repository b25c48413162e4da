"""Drafts tokens for speculative decoding, by finding the last n-gram earlier in the chat."""

from collections import defaultdict

_NGRAM = 3
_POSITIONS_TRIED = 8
_LONGEST_CHECKED = 64
_SHORTEST_DRAFT = 3


class NgramDrafter:
    """Drafts for one request. The sampler verifies each token, so a wrong draft costs only time."""

    def __init__(self, tokens: list[int]) -> None:
        self._tokens = tokens
        """The prompt and the reply so far. Its owner appends to it."""
        self._positions: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
        self._seen = _NGRAM
        self._source = 0
        """The position in `_tokens` at which the passage being repeated continues."""
        self._run = 0
        """How many tokens of that passage have been repeated so far."""
        self._doubt = 3.0
        """After n repeated tokens, the next is assumed to repeat with chance n / (n + doubt)."""

    def draft(self, max_tokens: int, cost: float) -> list[int]:
        """The next tokens whose chance of acceptance exceeds `cost`, a fraction of a step."""
        self._follow()
        size, chance = 0, 1.0
        while size < max_tokens and self._run:
            chance *= (self._run + size) / (self._run + size + self._doubt)
            if chance <= cost:
                break
            size += 1
        draft = self._tokens[self._source : self._source + size]
        return draft if len(draft) >= _SHORTEST_DRAFT else []

    def record(self, drafted: int, accepted: int) -> None:
        if accepted == drafted:
            self._doubt = max(1.0, self._doubt * 0.7)
        elif accepted < drafted / 2:
            self._doubt = min(64.0, self._doubt * 2)

    def _follow(self) -> None:
        """Index the new tokens, and extend the current match or look for another."""
        tokens, end = self._tokens, len(self._tokens)
        for position in range(self._seen, end):
            self._positions[tuple(tokens[position - _NGRAM : position])].append(position)
            if self._run and tokens[self._source] == tokens[position]:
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
