"""What the parts of a drafted step cost. The unit is the time of a step of one token."""

from collections import deque
from collections.abc import Sequence
from statistics import median, median_low
from typing import Literal

from msgspec import Struct

Work = int | Literal["guess", "read", "snapshot"]
"""A batch of that many tokens, or one of the fields of `DraftCosts`."""

_SAMPLES = 5
_HOPED_FOR = 0.5
"""Only a batch that is tried is measured, so at first its tokens get this share of their cost."""
_TRUSTED_FOR = 1000
"""A sample is dropped after this many steps, so that one slow spell does not end drafting."""
_SLOWER = 1.5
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
        self._modelled = modelled
        self._unit_seconds = deque[float](maxlen=3)
        self._samples: dict[Work, deque[tuple[int, float]]] = {}
        self._step = self._unit_step = 0

    @property
    def needs_plain_step(self) -> bool:
        return len(self._unit_seconds) < 2 or self._step - self._unit_step >= _UNIT_EVERY

    def record(self, work: Work, seconds: float) -> None:
        self._step += isinstance(work, int)
        if work == 1:
            if self._unit_seconds and seconds > _SLOWER * median(self._unit_seconds):
                self._forget_since(self._unit_step)
            self._unit_seconds.append(seconds)
            self._unit_step = self._step
        elif self._unit_seconds and (unit := median(self._unit_seconds)):
            samples = self._samples.setdefault(work, deque(maxlen=_SAMPLES))
            samples.append((self._step, seconds / unit))

    def costs(self) -> DraftCosts:
        assumed = self._modelled
        extra = {size: cost - 1 for size, cost in enumerate(assumed.batches, 1) if cost > 1}
        # A size that has not been measured is taken to differ from the model as the others do.
        errors = [(cost - 1) / extra[size] for size in extra for cost in self._recent(size)]
        error = max(0.0, median_low([_HOPED_FOR, *errors]))
        sizes = range(1, len(assumed.batches) + 1)
        return DraftCosts(
            tuple(self._measured(size, 1 + extra.get(size, 0) * error) for size in sizes),
            self._measured("guess", assumed.guess),
            self._measured("read", assumed.read),
            self._measured("snapshot", assumed.snapshot),
        )

    def _forget_since(self, step: int) -> None:
        """The computer has become busy, so these samples were divided by too short a unit."""
        for samples in self._samples.values():
            while samples and samples[-1][0] >= step:
                samples.pop()

    def _recent(self, work: Work) -> Sequence[float]:
        return [cost for at, cost in self._samples.get(work, ()) if self._step - at < _TRUSTED_FOR]

    def _measured(self, work: Work, assumed: float) -> float:
        # The assumption counts as a sample, so that a single slow one is not believed.
        return median_low([assumed, *self._recent(work)])
