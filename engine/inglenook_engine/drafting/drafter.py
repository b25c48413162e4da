"""What the speculator needs of a drafter, and how a drafter learns its chances."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

_PRIOR_WEIGHT = 5
_MEMORY = 24
"""About how many of the latest guesses an estimate rests on."""


class Acceptance:
    """How often guesses of one kind are right."""

    def __init__(self, prior: float, weight: int = _PRIOR_WEIGHT) -> None:
        """The prior counts as `weight` guesses."""
        self.rate, self._weight, self._memory = prior, weight, max(weight, _MEMORY)

    def record(self, right: bool) -> None:
        self._weight = min(self._weight + 1, self._memory)
        self.rate += (right - self.rate) / self._weight


class Guess(NamedTuple):
    token: int
    chance: float
    """The chance that it is right, if the guesses before it are."""


class Drafter(Protocol):
    """Guesses how one reply goes on. The reply's own sampler checks each guess."""

    free: bool
    """Whether a guess takes no time worth counting."""

    def forecast(self, most: int) -> list[float]:
        """The chances that the next guesses are expected to have. Asking costs nothing."""

    def backlog(self) -> int:
        """How many tokens it must read before it can guess."""

    def catch_up(self) -> int:
        """Read a part of the backlog, and return how many tokens that was."""

    def guesses(self) -> Iterator[Guess]:
        """The next tokens. Each is computed only when it is asked for."""

    def record(self, drafted: int, accepted: int) -> None:
        """Learn how many of the last guesses were verified, and how many were right."""
