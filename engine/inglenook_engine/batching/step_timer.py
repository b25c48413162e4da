"""Measures how long steps take, to size prefill chunks by time and to price drafts."""

from inglenook_engine.batching.model import Capabilities

SECONDS_WHILE_DECODING = 0.12
"""The time for a prefill chunk while replies are being decoded. Each token waits this long."""
SECONDS_ALONE = 1.5
"""The time for a prefill chunk when nothing else runs. A new request waits this long at most."""
SECONDS_ALONE_ON_GPU = 0.25
"""Shorter than on a CPU, since a GPU's batch cannot be aborted and Stop must wait for it."""

_FIRST_CHUNK = 32
_SMALLEST_WHILE_DECODING = 8
_SMALLEST_ALONE = 64
DEFAULT_DRAFT_COST = 0.5
"""The cost of a drafted token until it is measured, and its upper limit. With no limit, one slow
batch on a busy computer would stop drafting, and so the cost would never be measured again.
"""


class StepTimer:
    def __init__(self, capabilities: Capabilities) -> None:
        self._capabilities = capabilities
        self._step_seconds: float | None = None
        """The average time of a batch of one token."""
        self._token_seconds: float | None = None
        """The average time for each token of a large batch."""

    def record(self, tokens: int, seconds: float) -> None:
        if tokens == 1:
            self._step_seconds = _moving_average(self._step_seconds, seconds, 0.2)
        elif tokens >= _SMALLEST_WHILE_DECODING:
            self._token_seconds = _moving_average(self._token_seconds, seconds / tokens, 0.6)

    def chunk_size(self, while_decoding: bool) -> int:
        """How many prompt tokens the next step may prefill."""
        if while_decoding:
            seconds = max(SECONDS_WHILE_DECODING, 2 * (self._step_seconds or 0))
            least = _SMALLEST_WHILE_DECODING
        else:
            seconds = SECONDS_ALONE if self._capabilities.interruptible else SECONDS_ALONE_ON_GPU
            least = _SMALLEST_ALONE
        size = int(seconds / self._token_seconds) if self._token_seconds else _FIRST_CHUNK
        # Kernels work in tiles, so round sizes are cheaper.
        size -= size % (64 if size >= 64 else 8)
        return min(max(size, least), self._capabilities.max_batch)

    def draft_cost(self) -> float:
        """What one drafted token adds to a step, as a fraction of a one-token step's time."""
        if not (self._token_seconds and self._step_seconds):
            return DEFAULT_DRAFT_COST
        return min(self._token_seconds / self._step_seconds, DEFAULT_DRAFT_COST)


def _moving_average(old: float | None, new: float, weight: float) -> float:
    return new if old is None else old + weight * (new - old)
