"""Chooses the length of a draft, from the chance of each guess and the cost of verifying it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inglenook_engine.drafting.costs import DraftCosts
from inglenook_engine.drafting.drafter import Drafter


class Expectation(NamedTuple):
    """What a step with a draft of some length is expected to give and to cost."""

    tokens: float
    cost: float


class Pricing(NamedTuple):
    costs: DraftCosts
    rewinds: int
    """The longest draft that can be undone in place. A longer one needs a snapshot, and after a
    wrong guess the right ones are decoded again.
    """

    def expectations(self, chances: Sequence[float], free: int) -> Iterator[Expectation]:
        """For each length, from 0 up. The first `free` guesses take no more time to make."""
        batches = self.costs.batches
        tokens, all_right, replay = 1.0, 1.0, 0.0
        yield Expectation(1.0, 1.0)
        for length, chance in enumerate(chances, 1):
            replay += all_right * (1 - chance) * (batches[length] - 1)
            all_right *= chance
            tokens += all_right
            cost = batches[length] + max(0, length - free) * self.costs.guess
            undoing = self.costs.snapshot + replay if length > self.rewinds else 0
            yield Expectation(tokens, cost + undoing)

    def speed(self, drafter: Drafter, most: int) -> float:
        """The tokens that the drafter's best length is expected to give for each unit of cost."""
        expectations = self.expectations(drafter.forecast(most), most if drafter.free else 0)
        return max(tokens / cost for tokens, cost in expectations)

    def draft(self, drafter: Drafter, most: int, speed: float) -> tuple[list[int], int]:
        """Guess while more guesses are expected to pay. Return them, and how many to verify.

        `speed` is what time is worth: the tokens that a unit of cost would give in later steps.
        """
        chances, guessed = drafter.forecast(most), list[int]()
        guesses = drafter.guesses()
        while True:
            expectations = self.expectations(chances, most if drafter.free else len(guessed))
            gains = [tokens - speed * cost for tokens, cost in expectations]
            length = gains.index(max(gains))
            if length <= len(guessed):
                return guessed, length
            if guess := next(guesses, None):
                chances[len(guessed)] = guess.chance
                guessed.append(guess.token)
            else:
                del chances[len(guessed) :]
