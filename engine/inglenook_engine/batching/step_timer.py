"""Measures how long steps take, to size the next piece of prompt by time."""

from inglenook_engine.batching.model import Capabilities

SECONDS_WHILE_DECODING = 0.12
"""Seconds that a reply may be held up at each step while a prompt is read."""
SECONDS_ALONE = 1.5
"""Seconds for a piece when nothing else runs. It bounds the wait of the next request to come."""
SECONDS_ALONE_ON_GPU = 0.25
"""The same on a GPU, where it also bounds the wait after Stop."""

_FIRST_CHUNK = 32
_SMALLEST_WHILE_DECODING = 8
_SMALLEST_ALONE = 64
DEFAULT_DRAFT_COST = 0.5
"""Above this, one slow batch on a busy computer would end the drafts that could measure it anew."""


class StepTimer:
    def __init__(self, capabilities: Capabilities) -> None:
        self._capabilities = capabilities
        self._step: float | None = None
        """Seconds for a batch of one token."""
        self._token: float | None = None
        """Seconds for each token of a larger one."""

    def record(self, tokens: int, seconds: float) -> None:
        if tokens == 1:
            self._step = _moving_average(self._step, seconds, 0.2)
        elif tokens >= _SMALLEST_WHILE_DECODING:
            self._token = _moving_average(self._token, seconds / tokens, 0.6)

    def chunk_size(self, while_decoding: bool) -> int:
        """How many tokens of prompt the next step may read."""
        if while_decoding:
            seconds, least = (
                max(SECONDS_WHILE_DECODING, 2 * (self._step or 0)),
                _SMALLEST_WHILE_DECODING,
            )
        else:
            seconds = SECONDS_ALONE if self._capabilities.interruptible else SECONDS_ALONE_ON_GPU
            least = _SMALLEST_ALONE
        size = int(seconds / self._token) if self._token else _FIRST_CHUNK
        # Kernels work in tiles, so round sizes are cheaper.
        size -= size % (64 if size >= 64 else 8)
        return min(max(size, least), self._capabilities.max_batch)

    def draft_cost(self) -> float:
        """What one more token in a batch costs, as a share of a step of its own."""
        measured = self._token / self._step if self._token and self._step else DEFAULT_DRAFT_COST
        return min(measured, DEFAULT_DRAFT_COST)


def _moving_average(old: float | None, new: float, weight: float) -> float:
    return new if old is None else old + weight * (new - old)
