"""Finds the first stop string in text that arrives in pieces."""

import re
from collections.abc import Iterable


class StopMatcher:
    """Holds text back only while it may be the start of one of the strings.

    The string that is complete first wins, and of two that end together the longer one, so the
    result does not depend on where the text was cut.
    """

    def __init__(self, strings: Iterable[str]) -> None:
        self._strings = tuple(string for string in strings if string)
        self._longest = max(map(len, self._strings), default=0)
        firsts = "".join({re.escape(string[0]) for string in self._strings})
        self._first = re.compile(f"[{firsts}]" if firsts else "(?!)")
        self._held = ""
        self.matched = ""
        """The string that was found last."""

    def feed(self, text: str) -> tuple[str, str | None]:
        """Return the text that is safe to show, and what follows a stop string, or None."""
        text = self._held + text
        if not self._first.search(text):
            return text, None
        self._held = ""
        found = [(at + len(s), at) for s in self._strings if (at := text.find(s)) >= 0]
        if found:
            end, start = min(found)
            self.matched = text[start:end]
            return text[:start], text[end:]
        for first in self._first.finditer(text, max(0, len(text) - self._longest + 1)):
            tail = text[first.start() :]
            if any(string.startswith(tail) for string in self._strings):
                self._held = tail
                return text[: first.start()], None
        return text, None

    def flush(self) -> str:
        held, self._held = self._held, ""
        return held
