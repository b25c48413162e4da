"""How much time and text one run of a chat template may use."""

import re
import time
from collections.abc import MappingView, Sized
from typing import Any

from jinja2 import TemplateError

COSTLY = frozenset(
    {"format", "indent", "join", "replace"}
    | {"trim", "strip", "lstrip", "rstrip", "rfind", "rindex", "rpartition", "rsplit"}
)
"""Filters and methods whose result or running time can be far larger than their input."""
_INTEGER_BITS = 4096
_FORMAT_LENGTH = 2000
_WIDE_FIELD = re.compile(r"[%):][^a-zA-Z%}]*(\*|\d{4})|\{[^{}]*:[^}]*(\{|\d{4})")
"""Matches a format field whose width is in the thousands, or is given by an argument."""


class RenderBudget:
    def __init__(self, seconds: float, characters: int) -> None:
        self._characters = characters
        self._printed = 0
        self._earliest = time.monotonic() + seconds
        self._deadline = time.thread_time() + seconds

    def tick(self) -> None:
        # The limit is on CPU time, so that a busy computer fails no template. That clock is slow to
        # read, so the wall clock is checked first.
        if time.monotonic() > self._earliest and time.thread_time() > self._deadline:
            raise TemplateError("it takes too long")

    def allow(self, size: int) -> None:
        """Refuse to make a value of this size, if it is too large."""
        if size > self._characters:
            raise TemplateError("it makes too much text")
        self.tick()

    def allow_number(self, bits: int) -> None:
        if bits > _INTEGER_BITS:
            raise TemplateError("it makes too large a number")

    def weigh(self, value: object) -> int:
        """Check and return about how long `value` is in print, counting each repeat of an item."""
        size, waiting = 0, [value]
        while waiting and size <= self._characters:
            item = waiting.pop()
            if isinstance(item, str):
                size += len(item) + 1
            elif isinstance(item, dict):
                size += 2 * len(item) + 1
                waiting += item.items()
            elif isinstance(item, list | tuple | MappingView):
                size += len(item) + 1
                waiting += item  # type: ignore[arg-type]
            else:
                size += item.bit_length() // 3 + 1 if isinstance(item, int) else 8
        self.allow(size)
        return size

    def printed(self, value: object) -> None:
        self._printed += self.weigh(value)
        # Text is counted again each time a macro returns it, so allow four times the limit.
        self.allow(self._printed // 4)

    def before_operator(self, operator: str, left: Any, right: Any) -> None:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length()
            self.allow_number(bits * right if operator == "**" else bits + right.bit_length())
        elif operator == "*" and isinstance(left, Sized) and isinstance(right, int):
            self.allow(self.weigh(left) * right)
        elif operator == "*" and isinstance(left, int) and isinstance(right, Sized):
            self.allow(self.weigh(right) * left)
        elif operator == "%" and isinstance(left, str):
            self.before_call("format", left, [right])
        elif isinstance(left, str) and isinstance(right, str):
            self.allow(len(left) + len(right))
        else:
            self.weigh((left, right))

    def before_call(self, name: str, subject: Any, arguments: list[Any]) -> None:
        """Check one of the `COSTLY` filters or methods."""
        if name == "join":
            self.allow(len(subject) * max(map(self.weigh, arguments), default=0))
            return
        text = str(subject)
        if name == "replace":
            # Keyword arguments come in any order, so assume the worst one.
            old_and_new = [str(argument) for argument in arguments[:2]]
            self.allow(max(text.count(a) * len(b) for a, b in (old_and_new, old_and_new[::-1])))
        elif name == "indent":
            self.allow(len(text.splitlines()) * max(map(self.width, arguments), default=4))
        elif name == "format":
            if len(text) > _FORMAT_LENGTH or _WIDE_FIELD.search(text):
                raise TemplateError("it makes too much text")
            self.allow((text.count("%") + text.count("{")) * self.weigh(arguments))
        else:  # These are searches, whose time is the product of two lengths.
            self.allow(len(text) * self.weigh(arguments) // 1000)

    def width(self, indent: object) -> int:
        return indent if isinstance(indent, int) else self.weigh(indent)
