"""Measures how long steps take, to size prefill chunks by time."""

from collections import defaultdict, deque

from inglenook_engine.batching.model import Capabilities

SECONDS_WHILE_DECODING = 0.12
"""The time for a prefill chunk while replies are being decoded. Each token waits this long."""
SECONDS_ALONE = 1.5
"""The time for a prefill chunk when nothing else runs. A new request waits this long at most."""
SECONDS_ALONE_ON_GPU = 0.25
"""Shorter than on a CPU, since a GPU's batch cannot be aborted and Stop must wait for it."""
LARGE_BATCH = 32
"""From this many tokens, llama.cpp uploads the weights that are on the CPU to the GPU for each
batch. So large batches can have a fixed cost that small ones lack, and they are timed apart.
"""

_SMALLEST_WHILE_DECODING = 8
_SMALLEST_ALONE = 64
_WORK_PER_FIXED_COST = 4
"""With nothing else running, a chunk grows until its tokens take this many times its fixed cost."""
_FASTEST_GROWTH = 4
"""The fitted costs are trusted for chunks of up to this many times the largest one measured."""


class StepTimer:
    def __init__(self, capabilities: Capabilities) -> None:
        self._capabilities = capabilities
        self.step_seconds: float | None = None
        """The average time of a batch of one token."""
        self._small_token_seconds: float | None = None
        """The average time for each token of a small batch."""
        self._large = _LargeBatchCosts()

    def record(self, tokens: int, seconds: float) -> None:
        if tokens == 1:
            self.step_seconds = _moving_average(self.step_seconds, seconds, 0.2)
        elif tokens >= LARGE_BATCH:
            self._large.record(tokens, seconds)
            fixed = self._large.fixed_seconds
            if self._capabilities.interruptible or (fixed is not None and fixed < seconds / 2):
                self._record_small(seconds / tokens)  # With no upload, small batches cost the same.
        elif tokens >= _SMALLEST_WHILE_DECODING:
            self._record_small(seconds / tokens)

    def chunk_size(self, while_decoding: bool) -> int:
        """How many prompt tokens the next step may prefill."""
        large, on_cpu = self._large, self._capabilities.interruptible
        if while_decoding:
            seconds = max(SECONDS_WHILE_DECODING, 2 * (self.step_seconds or 0))
            least = _SMALLEST_WHILE_DECODING
        else:
            seconds = SECONDS_ALONE if on_cpu else SECONDS_ALONE_ON_GPU
            # A smaller chunk would hardly end sooner, and the prompt would pay the fixed cost more.
            seconds = max(seconds, (large.fixed_seconds or 0) * (1 + _WORK_PER_FIXED_COST))
            least = _SMALLEST_ALONE
        size = large.tokens_in(seconds)
        if not large.largest:
            small = self._small_token_seconds
            size = int(seconds / small) if small else LARGE_BATCH
        elif size < LARGE_BATCH:
            size = min(int(seconds / (self._small_token_seconds or seconds)), LARGE_BATCH - 1)
        # Kernels work in tiles, so round sizes are cheaper.
        size -= size % (64 if size >= 64 else 8)
        size = max(size, least)
        if not (on_cpu or while_decoding) and large.fixed_seconds is None and size <= large.largest:
            size = LARGE_BATCH  # It takes batches of two sizes to find the fixed cost.
        return min(size, self._capabilities.max_batch)

    def _record_small(self, token_seconds: float) -> None:
        self._small_token_seconds = _moving_average(self._small_token_seconds, token_seconds, 0.6)


class _LargeBatchCosts:
    """Fits the time of a large batch to a fixed cost plus a cost for each token."""

    def __init__(self) -> None:
        self.fixed_seconds: float | None = None
        self.largest = 0
        self._tokens: float | None = None
        self._seconds: float | None = None
        """With `_tokens`, the average recent batch. It follows the load and the chat's length."""
        self._by_doubling = defaultdict[int, deque[tuple[float, int]]](lambda: deque(maxlen=4))
        """The latest seconds and tokens of batches of 32 to 63 tokens, 64 to 127, and so on."""

    def record(self, tokens: int, seconds: float) -> None:
        self._tokens = _moving_average(self._tokens, tokens, 0.6)
        self._seconds = _moving_average(self._seconds, seconds, 0.6)
        self.largest = max(self.largest, tokens)
        self._by_doubling[tokens.bit_length()].append((seconds, tokens))
        # Warming up and other programs only ever add time, so the quickest batches are the truest.
        quickest = [min(batches) for _, batches in sorted(self._by_doubling.items())]
        long_seconds, long_tokens = quickest[-1]
        intercepts = [
            time - size * (long_seconds - time) / (long_tokens - size)
            for time, size in quickest
            if size * 1.5 <= long_tokens
        ]
        if intercepts:
            self.fixed_seconds = max(0, min(*intercepts, min(quickest)[0]))

    def tokens_in(self, seconds: float) -> int:
        """The size of the batch that takes this long, or 0 if none has been measured."""
        if not (self._tokens and self._seconds):
            return 0
        fixed = self.fixed_seconds or 0
        token_seconds = max(self._seconds - fixed, self._seconds / 50) / self._tokens
        fitted = (seconds - fixed) / token_seconds
        # Scaling a batch up in proportion is safe whatever the fixed cost is.
        trusted = max(_FASTEST_GROWTH * self.largest, self._tokens * seconds / self._seconds)
        return int(min(fitted, trusted))


def _moving_average(old: float | None, new: float, weight: float) -> float:
    return new if old is None else old + weight * (new - old)
