"""What the parts of a drafted step cost. The unit is the time of a step of one token."""

from collections import deque
from collections.abc import Sequence
from statistics import median
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Work = int | Literal["guess", "read", "snapshot"]
"""A batch of that many tokens, or one of the fields of `DraftCosts`."""

_SAMPLES = 5
_TRUSTED_FOR = 600
"""A sample is dropped after this many steps, so that one slow spell does not end drafting."""
_UNIT_EVERY = 32
"""After this many drafted steps in a row, one runs with no draft, to measure the unit again."""


class DraftCosts(Struct, frozen=True):
    batches: tuple[float, ...] = tuple(1 + 0.5 * extra for extra in range(32))
    """The cost of a batch of 1, 2, 3 and more tokens."""
    guess: float = 0.0
    """For each token that the predictor guesses."""
    read: float = 0.0
    """For each token that the predictor reads to catch up."""
    snapshot: float = 0.0
    """For copying a recurrent state, so that a wrong draft can be undone."""


class CostMeter:
    """Corrects modelled costs by measurement."""

    def __init__(self, modelled: DraftCosts) -> None:
        # A size is measured only if it is tried, so until then assume that it is cheap.
        hopeful = (min(cost, 1 + 0.25 * extra) for extra, cost in enumerate(modelled.batches))
        self._assumed = replace(modelled, batches=tuple(hopeful))
        self._unit_seconds = deque[float](maxlen=3)
        self._samples: dict[Work, deque[tuple[int, float]]] = {}
        self._step = self._unit_step = 0

    @property
    def needs_plain_step(self) -> bool:
        return len(self._unit_seconds) < 2 or self._step - self._unit_step >= _UNIT_EVERY

    def record(self, work: Work, seconds: float) -> None:
        self._step += isinstance(work, int)
        if work == 1:
            self._unit_seconds.append(seconds)
            self._unit_step = self._step
        elif self._unit_seconds and (unit := median(self._unit_seconds)):
            samples = self._samples.setdefault(work, deque(maxlen=_SAMPLES))
            samples.append((self._step, seconds / unit))

    def costs(self) -> DraftCosts:
        assumed = self._assumed
        batches, size_known = [1.0], 1
        for size, cost in enumerate(assumed.batches[1:], 2):
            # Kernels work in tiles, so an unmeasured size may well cost no more than a smaller one.
            batches.append(self._measured(size, max(cost, batches[size_known - 1])))
            size_known = size if self._recent(size) else size_known
        return DraftCosts(
            tuple(batches),
            self._measured("guess", assumed.guess),
            self._measured("read", assumed.read),
            self._measured("snapshot", assumed.snapshot),
        )

    def _recent(self, work: Work) -> Sequence[float]:
        return [cost for at, cost in self._samples.get(work, ()) if self._step - at < _TRUSTED_FOR]

    def _measured(self, work: Work, assumed: float) -> float:
        # The assumption counts as a sample, so that a single slow one is not believed outright.
        return median([assumed, *self._recent(work)])
