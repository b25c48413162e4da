"""Finding text whatever its letter case and accents."""

import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from inglenook.chats.records import Message


class _Folded(dict[int, str]):
    """One character for one, so that positions carry over."""

    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFD", chr(code))
        accented = all("\u0300" <= mark <= "\u036f" for mark in parts[1:])
        self[code] = (parts[0] if accented else chr(code)).lower()[0]
        return self[code]


_FOLDED = _Folded()


def fold(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_FOLDED)


def positions(text: str, wanted: str) -> list[int]:
    text, wanted = fold(text), fold(wanted)
    found = []
    position = text.find(wanted) if wanted else -1
    while position >= 0:
        found.append(position)
        position = text.find(wanted, position + len(wanted))
    return found


class TextFinder:
    """Steps through the matches in a list of messages."""

    def __init__(self) -> None:
        self.text = ""
        self.message: str | None = None
        self.occurrence = 0
        """Counted from 0 within that message."""
        self._folded: dict[str, str] = {}

    def forget_place(self) -> None:
        self.message = None

    def step(
        self, messages: Sequence[Message], text: str, start: int, *, backwards: bool
    ) -> tuple[int, int]:
        """A new text finds its first match from the message at `start` on."""
        again, self.text = text == self.text, text
        known, wanted = self._folded, fold(text)
        self._folded = {m.text: known.get(m.text) or fold(m.text) for m in messages if text}
        counts = [self._folded[message.text].count(wanted) for message in messages if text]
        before = list(accumulate(counts, initial=0))
        if not (count := before[-1]):
            self.message = None
            return 0, 0
        at = next((index for index, m in enumerate(messages) if m.id == self.message), None)
        if at is None:
            number = before[start] - backwards
        elif again:
            number = before[at] + self.occurrence + (-1 if backwards else 1)
        else:
            number = before[at]
        number %= count
        index = bisect_right(before, number) - 1
        self.message, self.occurrence = messages[index].id, number - before[index]
        return number + 1, count
