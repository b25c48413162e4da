"""Finding text in a chat. Case and accents are ignored by the same rule as in history search."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from msgspec import Struct

from inglenook import search_terms
from inglenook.chats.records import Message, TextStep
from inglenook.search_terms import fold


class StepMatch(Struct, frozen=True):
    """One match: a message's id, the index of its step, and which occurrence there, from 0."""

    message: str
    step: int
    occurrence: int = 0


def match_spans(text: str, wanted: str) -> tuple[tuple[int, int], ...]:
    """The start and end of each occurrence of `wanted` in `text`."""
    if not (wanted := fold(wanted)) or wanted not in fold(text):
        return ()
    return search_terms.match_spans(text, re.compile(re.escape(wanted)))


def best_match(message: Message, query: str) -> tuple[str, StepMatch | None]:
    """What to highlight for a history search: `query`, or else the first of its words that occurs.

    A match in the answer is preferred to one in the reasoning.
    """
    steps = sorted(enumerate(message.steps), key=lambda pair: not isinstance(pair[1], TextStep))
    folded = {index: fold(step.text) for index, step in steps}
    for wanted in filter(fold, (query, *query.split())):
        for index, text in folded.items():
            if fold(wanted) in text:
                return wanted, StepMatch(message.id, index)
    return "", None


class TextFinder:
    """Moves from match to match through all the steps of a list of messages."""

    def __init__(self) -> None:
        self.text = ""
        self.current: StepMatch | None = None
        self._folded: dict[str, str] = {}
        """Each step's folded text, kept so that typing a query does not fold the chat again."""

    def advance(
        self, messages: Sequence[Message], text: str, start: int, *, backwards: bool
    ) -> tuple[int, int]:
        """Move `current`, and return its number and the count of matches.

        With no current match, the search begins at `messages[start]`.
        """
        again, self.text = text == self.text, text
        known, wanted = self._folded, fold(text)
        steps = [
            (position, index, step.text)
            for position, message in enumerate(messages if wanted else ())
            for index, step in enumerate(message.steps)
        ]
        self._folded = {source: known.get(source) or fold(source) for *_, source in steps}
        counts = (self._folded[source].count(wanted) for *_, source in steps)
        before = list(accumulate(counts, initial=0))
        current, self.current = self.current, None
        if not (count := before[-1]):
            return 0, 0
        ids = [message.id for message in messages]
        if current and current.message in ids:
            number = before[bisect_left(steps, (ids.index(current.message), current.step))]
            if again:
                number += current.occurrence + (-1 if backwards else 1)
        else:
            number = before[bisect_left(steps, (start,))] - backwards
        number %= count
        at = bisect_right(before, number) - 1
        position, index, _ = steps[at]
        self.current = StepMatch(ids[position], index, number - before[at])
        return number + 1, count
