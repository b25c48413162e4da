"""Removes the pair of tags that a model puts around its whole answer."""

import re


class AnswerWrapper:
    """Drops `opens` only at the answer's start, and `closes` only at its end."""

    def __init__(self, opens: str, closes: str, begun: bool) -> None:
        self._opens, self._closes = opens, closes
        self._begun = self._wrapped = begun
        self._held = ""

    def feed(self, text: str, last: bool = False) -> str:
        text, self._held = self._held + text, ""
        if not self._begun:
            if not last and self._opens.startswith(text.rstrip()):
                self._held = text
                return ""
            self._begun, self._wrapped = True, text.startswith(self._opens)
            if self._wrapped:
                text = re.sub(r"\A\s*\n", "", text.removeprefix(self._opens))
        if not self._wrapped:
            return text
        start = text.rfind(self._closes[0])
        tail = text[start:] if start >= 0 else ""
        if tail.rstrip() == self._closes or (tail and not last and self._closes.startswith(tail)):
            self._held = "" if last else tail
            return text[:start]
        return text
