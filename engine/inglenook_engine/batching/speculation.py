"""Guesses a reply's next tokens from an earlier place where the chat ran the same way."""

from collections import defaultdict

_NGRAM = 3
_POSITIONS_TRIED = 8
_LONGEST_CHECKED = 64
_SHORTEST_DRAFT = 3


class NgramDrafter:
    """A draft is only checked against what the sampler chooses, so it changes no reply."""

    def __init__(self, tokens: list[int]) -> None:
        self._tokens = tokens
        """The prompt and the reply so far. Its owner appends to it."""
        self._positions: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
        self._seen = _NGRAM
        self._source = 0
        """Where the text being repeated goes on."""
        self._run = 0
        """For how many tokens it has been repeated."""
        self._doubt = 3.0
        """After a run of n tokens, the next is taken to agree with a chance of n / (n + doubt)."""

    def draft(self, max_tokens: int, cost: float) -> list[int]:
        """The tokens whose chance of being right is above their cost, as a share of a step."""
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
