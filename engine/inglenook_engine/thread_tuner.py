"""Adapts the number of CPU threads to measured step times.

llama.cpp's threads wait for each other hundreds of times in a step. When another program takes
the core of one, all wait, and fewer threads can be many times faster. So the tuner runs trials:
a short window of steps at another count, which is kept if those steps were quicker. The system's
count of free cores says which trial is worth running now. Only measured time decides it.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from inglenook_engine.batching.step_timer import LARGE_BATCH
from inglenook_engine.cores import FreeCores, physical_cores, usable_cores

_WINDOW_SECONDS = 0.2
"""Steps are judged together, in windows at least this long."""
_CLEAR_GAIN, _NO_LOSS = 0.92, 1.03
"""The most time that a trial may take, over what was expected: in general, and when it tries more
threads because cores have become free.
"""
_CHANGED, _COLLAPSED = 1.3, 2.0
"""A window this much slower than the last voids earlier trials, and starts one of half as many."""
_LEAST_PATIENCE, _MOST_PATIENCE = 20, 200
"""A failed trial is repeated only after this many times the time that it lost. The factor doubles
with each failure. Trials that nothing prompts always wait for the most, so they cost about 0.5%.
"""


class ThreadTuner:
    """Call `choose` before a step, `record` after it, and `rest` when the work runs out."""

    def __init__(
        self,
        free_cores: Callable[[], float] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._measure_free_cores, self._clock = free_cores or FreeCores(), clock
        self._measured_at = clock()
        self._resting_since: float | None = self._measured_at
        self._free: int | None = None
        self._range = (0, 0)
        self.configure(None)

    def configure(self, threads: int | None, models: int = 1) -> None:
        """Keep to `threads`, or adapt if it is None. `models` that work at once share the CPU."""
        usual, most = (threads, threads) if threads else (usable_cores(), physical_cores())
        self._adapts = not threads
        self.set_range(max(1, usual // models), max(1, most // models))

    def set_range(self, usual: int, most: int) -> None:
        if (usual, most) != self._range:
            self._range = usual, most
            # Prefill is bound by arithmetic and decoding by memory, so their best counts differ.
            self._prefill = _Search(usual, most, similar=3)
            self._decode = _Search(usual, most, similar=1.25)

    @property
    def usual(self) -> int:
        """The count to start from."""
        return self._range[0]

    def choose(self, tokens: int) -> int:
        """How many threads the next step, of this many tokens, should have."""
        if not self._adapts:
            return self.usual
        if self._resting_since is not None and self._clock() - self._resting_since > 0.1:
            # What ran while this model was idle may well have ended, so believe only good news.
            before = self._free
            self._measure()
            self._free = None if before is None else max(before, self._free or 0)
            self._prefill.rested = self._decode.rested = True
        self._resting_since = None
        return self._search(tokens).choose(self._free)

    def record(self, tokens: int, seconds: float) -> None:
        if self._adapts:
            if self._clock() - self._measured_at >= _WINDOW_SECONDS:
                self._measure()
            self._search(tokens).record(tokens, seconds)

    def rest(self) -> None:
        self._resting_since = self._resting_since or self._clock()

    @contextmanager
    def lone_step(self, tokens: int) -> Iterator[int]:
        """Give the count for a step that no other need follow, and time that step."""
        count, began = self.choose(tokens), self._clock()
        yield count
        self.record(tokens, self._clock() - began)
        self.rest()

    def _search(self, tokens: int) -> "_Search":
        return self._prefill if tokens >= LARGE_BATCH else self._decode

    def _measure(self) -> None:
        # A core that others use for more than 30% of the time is not free.
        self._free = max(1, int(self._measure_free_cores() + 0.3))
        self._measured_at = self._clock()


@dataclass(frozen=True)
class _Trial:
    count: int
    free: int
    """How many cores were free when it began."""
    prompted: bool
    """Whether the number of free cores called for it."""
    then: int
    """If it succeeds, the direction of the next trial: -1 for fewer threads, 1 for more, or 0."""


class _Failure(NamedTuple):
    free: int
    patience: int
    until: float


class _Search:
    """Looks for the best count for one kind of step. Its clock is the sum of those steps' times."""

    def __init__(self, usual: int, most: int, similar: float) -> None:
        self.rested = False
        """Whether the model has been idle since the last window, which may be of another chat."""
        self._count, self._usual, self._most = usual, usual, most
        self._similar = similar
        """Two steps can be compared if their sizes differ by at most this factor."""
        self._window: list[tuple[int, float]] = []
        self._expected: dict[int, float] = {}
        """By size, the latest time of a step at the current count."""
        self._trial: _Trial | None = None
        self._crowded = 0
        """A lower count that was just tried and was hardly slower, so may still be too high."""
        self._failures: dict[int, _Failure] = {}
        """By count, the last trial of it that failed."""
        self._keep_until = 0.0
        """Fewer threads were much slower, so the free cores prompt no such trial before then."""
        self._collapsed = False
        self._follow_up = 0
        self._direction = 1
        self._now = self._window_seconds = 0.0
        self._explored_at = self._exploration_loss = 0.0

    def choose(self, free: int | None) -> int:
        if not (self._trial or self._window):
            self._trial = self._next_trial(min(free or self._most, self._most))
        return self._trial.count if self._trial else self._count

    def record(self, tokens: int, seconds: float) -> None:
        self._now += seconds
        self._window.append((tokens, seconds))
        if (total := sum(seconds for _, seconds in self._window)) >= _WINDOW_SECONDS:
            slowdown = self._slowdown()
            if self._trial:
                self._judge(self._trial, slowdown, total)
            else:
                if slowdown and slowdown > _CHANGED:
                    self._collapsed = slowdown > _COLLAPSED and not self.rested
                    self._failures, self._keep_until = {}, 0
                    self._expected.clear()
                self._learn(total)
            self._trial, self._window, self.rested = None, [], False

    def _next_trial(self, free: int) -> _Trial | None:
        count, collapsed, direction = self._count, self._collapsed, self._follow_up
        crowded, self._crowded, self._collapsed, self._follow_up = self._crowded, 0, False, 0
        if (trial := self._neighbour(direction, free)) and trial.count <= max(count, free):
            return trial
        wanted = free if free < count else max(count, min(free, self._usual))
        if free <= crowded:
            # Our threads take time from other programs, which hides how much those want.
            wanted = max(1, min(free, crowded) // 2)
        failure = self._failure(wanted, free)
        due = max(failure.until if failure else 0, self._keep_until if wanted < count else 0)
        if wanted != count and self._now >= due:
            return _Trial(wanted, free, prompted=True, then=0)
        if collapsed and count > 1:
            return _Trial(count // 2, free, prompted=False, then=1)
        # Explore now and then, for what the free cores do not show: a limit on memory bandwidth,
        # efficiency cores that help, or the load of a virtual machine's host.
        wait = _MOST_PATIENCE * max(self._exploration_loss, self._window_seconds / 2)
        if not self._expected or self._now - self._explored_at < wait:
            return None
        self._explored_at, self._exploration_loss = self._now, 0
        self._direction *= -1
        return self._neighbour(self._direction, free) or self._neighbour(-self._direction, free)

    def _neighbour(self, direction: int, free: int) -> _Trial | None:
        count = max(1, min(self._count + direction * max(1, self._count // 4), self._most))
        return _Trial(count, free, prompted=False, then=direction) if count != self._count else None

    def _failure(self, count: int, free: int) -> _Failure | None:
        """The last failed trial of `count`, if about as many cores were free then."""
        failure = self._failures.get(count)
        return failure if failure and _ratio(failure.free, free) < _CHANGED else None

    def _slowdown(self) -> float | None:
        """The window's time over what was expected, for its steps that can be compared."""
        actual = expected = 0.0
        for tokens, seconds in self._window:
            ratios = {size: _ratio(size, tokens) for size in self._expected}
            if ratios and ratios[size := min(ratios, key=ratios.__getitem__)] <= self._similar:
                actual += seconds
                expected += self._expected[size] * tokens / size
        return actual / expected if expected else None

    def _judge(self, trial: _Trial, slowdown: float | None, seconds: float) -> None:
        more = trial.prompted and trial.count > self._count
        if trial.prompted if slowdown is None else slowdown < (_NO_LOSS if more else _CLEAR_GAIN):
            if trial.prompted and slowdown and not more:
                # Exploring the count that is being left would lose about a window of it.
                self._explored_at, self._exploration_loss = self._now, self._window_seconds
            self._count, self._follow_up = trial.count, trial.then
            self._failures.pop(trial.count, None)
            self._expected.clear()
            self._learn(seconds)
            return
        loss = max(seconds - seconds / (slowdown or 1), seconds / 10)
        last = self._failure(trial.count, trial.free)
        patience = min(2 * last.patience, _MOST_PATIENCE) if last else _LEAST_PATIENCE
        self._failures[trial.count] = _Failure(trial.free, patience, self._now + patience * loss)
        if not trial.prompted:
            self._explored_at, self._exploration_loss = self._now, loss
        elif not more and slowdown and slowdown < _COLLAPSED:
            self._crowded = trial.count
        elif not more:
            self._keep_until = self._now + patience * loss

    def _learn(self, seconds: float) -> None:
        self._window_seconds = seconds
        while seconds - self._window[0][1] >= _WINDOW_SECONDS:  # Steps from before a slow one.
            seconds -= self._window.pop(0)[1]
        for size in {tokens for tokens, _ in self._window}:
            self._expected[size] = fmean(each for tokens, each in self._window if tokens == size)


def _ratio(one: int, other: int) -> float:
    return max(one, other) / min(one, other)
