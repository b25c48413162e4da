"""Measures how long steps take, to size the next piece of prompt by time."""

from inglenook_engine.batching.model import Traits

PAUSE = 0.12
"""Seconds that a reply may be held up at each step while a prompt is read."""
ALONE = 1.5
"""Seconds for a piece when nothing else runs. It bounds the wait of the next request to come."""
ALONE_UNINTERRUPTIBLE = 0.25
"""The same on a GPU, where it also bounds the wait after Stop."""

_FIRST_PIECE = 32
_SMALLEST_BESIDE_A_REPLY = 8
_SMALLEST_ALONE = 64
DEFAULT_DRAFT_COST = 0.5
"""Above this, one slow batch on a busy computer would end the drafts that could measure it anew."""


class Pace:
    def __init__(self, traits: Traits) -> None:
        self._traits = traits
        self._step: float | None = None
        """Seconds for a batch of one token."""
        self._token: float | None = None
        """Seconds for each token of a larger one."""

    def record(self, tokens: int, seconds: float) -> None:
        if tokens == 1:
            self._step = _blend(self._step, seconds, 0.2)
        elif tokens >= _SMALLEST_BESIDE_A_REPLY:
            self._token = _blend(self._token, seconds / tokens, 0.6)

    def piece(self, beside_a_reply: bool) -> int:
        """How many tokens of prompt the next step may read."""
        if beside_a_reply:
            seconds, least = max(PAUSE, 2 * (self._step or 0)), _SMALLEST_BESIDE_A_REPLY
        else:
            seconds = ALONE if self._traits.interruptible else ALONE_UNINTERRUPTIBLE
            least = _SMALLEST_ALONE
        size = int(seconds / self._token) if self._token else _FIRST_PIECE
        # Kernels work in tiles, so round sizes are cheaper.
        size -= size % (64 if size >= 64 else 8)
        return min(max(size, least), self._traits.batch)

    def draft_cost(self) -> float:
        """What one more token in a batch costs, as a share of a step of its own."""
        measured = self._token / self._step if self._token and self._step else DEFAULT_DRAFT_COST
        return min(measured, DEFAULT_DRAFT_COST)


def _blend(old: float | None, new: float, weight: float) -> float:
    return new if old is None else old + weight * (new - old)
