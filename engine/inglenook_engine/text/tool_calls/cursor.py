"""Lets a parser be written as if the whole reply were there, while it arrives in pieces.

Each step of the parser is a generator, which yields when it needs more text. It decides nothing
until the text settles it, so the result does not depend on where the reply was cut into pieces.
"""

from collections.abc import Callable, Generator, Sequence
from functools import lru_cache
from typing import TypeVar

import regex

from inglenook_engine.text.tool_calls.call_format import HOLE, variants

T = TypeVar("T")
Step = Generator[None, None, T]
Pattern = regex.Pattern[str]
Match = regex.Match[str]
Emit = Callable[[str], object]

END = "\udffd"
"""Follows the text of a reply that the model ended itself. No well-formed text contains it."""
SPACE = r"\s{0,200}"
NAME_CHARACTERS = r"\w.:/-"
_HOLES = {
    "name": rf"[{NAME_CHARACTERS}]{{1,128}}",
    "id": r"[\w.-]{1,128}",
    "n": r"\d{1,9}",
    "channel": "[a-z]{1,20}",
    "key": rf"[^<>\n{END}]{{1,200}}?",
    "type": "[a-z]{1,20}",
    "is_string": "true|false",
}


class CutShortError(Exception):
    """The reply was stopped from outside, in the middle of what was being read."""


class MalformedError(Exception):
    """The text is not what the format has at this point. The message says what was expected."""


@lru_cache(2048)
def pattern(source: str) -> Pattern:
    return regex.compile(source, regex.DOTALL)


def source_of(shape: str) -> str:
    """A regex for one variant of a shape. It takes any white space where the shape has some."""
    source = ""
    for index, part in enumerate(HOLE.split(shape.strip())):
        if index % 2:
            source += f"(?P<{part}>{_HOLES[part]})"
        elif part:
            words = SPACE.join(map(regex.escape, part.split()))
            gap = r"\s{1,200}" if regex.match(r"\s+\w", part) else SPACE
            source += (gap if index else "") + words + (SPACE if part[-1].isspace() else "")
    return source


@lru_cache(1024)
def patterns_of(shape: str, then: str = "") -> tuple[Pattern, ...]:
    """The patterns of a shape's variants. The regex `then` must follow, and is not consumed."""
    return tuple(pattern(f"{SPACE}{source_of(text)}(?P<then>{then})") for text in variants(shape))


class Cursor:
    def __init__(self, text: str = "") -> None:
        self.text = text
        """What has arrived, and has not been consumed."""
        self.cut = False

    def more(self) -> Step[None]:
        if self.cut:
            raise CutShortError
        yield

    def peek(self, *patterns: Pattern) -> Step[Match | None]:
        """The match of the first pattern that the text starts with."""
        for each in patterns:
            while (found := each.match(self.text, partial=True)) and found.partial:
                yield from self.more()
            if found:
                return found
        return None

    def take(self, *patterns: Pattern) -> Step[Match | None]:
        """As `peek`, and consume the match, up to any group named `then`."""
        if found := (yield from self.peek(*patterns)):
            end = found.start("then") if "then" in found.re.groupindex else found.end()
            self.text = self.text[end:]
        return found

    def take_mark(self, *marks: str) -> Step[str]:
        """Consume white space and one of `marks`, and return that mark, or else ""."""
        found = yield from self.take(*(pattern(f"{SPACE}({regex.escape(m)})") for m in marks))
        return found[1] if found else ""

    def until(self, firsts: str, ends: Sequence[Pattern], emit: Emit) -> Step[Match | None]:
        """Consume and emit the text before the first of `ends`, or before END, which gives None.

        `firsts` has every character that one of `ends` can start with.
        """
        candidate = pattern(f"[{regex.escape(firsts)}{END}]")
        while True:
            found = candidate.search(self.text)
            start = found.start() if found else len(self.text)
            before, self.text = self.text[:start], self.text[start:]
            if before:
                emit(before)
            if not found:
                yield from self.more()
            elif self.text == END:
                return None
            elif end := (yield from self.peek(*ends)):
                return end
            else:
                emit(self.text[0])
                self.text = self.text[1:]


def finish(step: Step[T]) -> T:
    """Run a step whose cursor has all of its text, with END."""
    try:
        next(step)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise MalformedError("more text")
