"""Sorts a reply's text into reasoning, answer and calls, as it arrives."""

import re
from contextlib import suppress

import regex

from inglenook_engine.events import CallEvent, Text
from inglenook_engine.requests import Request
from inglenook_engine.text.reasoning import ReasoningSplitter
from inglenook_engine.text.tool_calls.call_events import CallEvents
from inglenook_engine.text.tool_calls.call_format import CallFormat, triggers
from inglenook_engine.text.tool_calls.cursor import END, Cursor, CutShortError, Step, pattern
from inglenook_engine.text.tool_calls.parser import CallParser
from inglenook_engine.text.tool_calls.requests import constrains_answer

_FENCE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?=[^`]*$)|~{3,})")
"""A line that opens a block of code, perhaps in a quotation or as an item of a list."""
_SPAN = re.compile(r"(?<![`A-Za-z])(`+)(?!`)(?:.*?(?<!`)\1(?!`)|(?P<unclosed>.*))")
"""A span of code. A backtick straight after a Latin letter is taken for an apostrophe."""


class CallReader:
    """Takes the calls out of the text, and gives the rest to the reasoning splitter."""

    def __init__(
        self, call_format: CallFormat, request: Request, splitter: ReasoningSplitter
    ) -> None:
        self.calls = CallEvents(request)
        self._format, self._splitter = call_format, splitter
        # A grammar that covers the whole answer leaves reasoning free, so a call there is a draft.
        # With channels, a message to a tool counts as reasoning too.
        drafts = constrains_answer(request) and not splitter.channels
        self._in_reasoning = call_format.place == "reasoning" and not drafts
        self._cursor = Cursor()
        self._parser = CallParser(call_format, self._cursor, self.calls, self._end_text)
        self._section: list[str] | None = None
        """All the text since the possible start of the calls that are being read."""
        self._marked = False
        self._answer: list[str] = []
        self._previous = "\n"
        self._space = ""
        """White space at the end of the answer. It is dropped if only calls follow it."""
        self._steps = self._read()

    @property
    def opened(self) -> str | None:
        """While calls are being read, their text so far."""
        if self._section is None or not (self._marked or self.calls.open):
            return None
        return "".join(self._section)

    @property
    def in_call(self) -> bool:
        return self._section is not None

    def feed(self, text: str) -> list[Text | CallEvent]:
        self._cursor.text += text
        if self._section is not None:
            self._section.append(text)
        next(self._steps, None)
        return self.calls.take()

    def flush(self, cut: bool) -> list[Text | CallEvent]:
        """The last events. `cut` says that the model did not end the reply itself."""
        self._cursor.cut = cut
        events = self.feed("" if cut else END)
        self._show(*self._splitter.feed(self._cursor.text.removesuffix(END), last=True))
        if self._space and not self.calls.count:
            self.calls.events.append(Text(self._space))
        return events + self.calls.take()

    def _read(self) -> Step[None]:
        cursor, marks = self._cursor, [mark for mark in triggers(self._format) if mark]
        firsts = "".join(mark[0] for mark in marks)
        ends = [pattern(regex.escape(mark)) for mark in marks]
        with suppress(CutShortError):
            if "" in triggers(self._format):
                yield from cursor.peek(pattern(r"\s{0,200}\S"))
                while cursor.text.lstrip()[:1] in ("{", "[") and (yield from self._try(False)):
                    yield from cursor.take_mark(";")
                    yield from cursor.peek(pattern(r"\s{0,200}\S"))
            while found := (yield from cursor.until(firsts, ends, self._pass_on)):
                if not (self._may_open() and (yield from self._try(True))):
                    self._pass_on(found[0])
                    cursor.text = cursor.text[found.end() :]

    def _try(self, marked: bool) -> Step[bool]:
        """Read calls at the cursor. Text that proves to be none is left there, to be shown."""
        self._section, self._marked = [self._cursor.text], marked
        before, found = self.calls.count, False
        try:
            found = yield from self._parser.read(marked)
        except CutShortError:
            # Half of a marked call's opening is markup, and no part of the answer.
            found, self._cursor.text = marked or self.calls.count > before, ""
            raise
        finally:
            if not found:
                self._cursor.text = "".join(self._section)
            self._section = None
        return found

    def _may_open(self) -> bool:
        """Whether a marker here opens a call, or the model only writes about it."""
        place = self._splitter.place
        if self._format.place == "header":
            return place in ("start", "header")
        if place == "reasoning":
            return self._in_reasoning and self._previous not in " `'\"("
        return not _ends_in_code("".join(self._answer))

    def _pass_on(self, text: str) -> None:
        self._previous = text[-1]
        self._show(*self._splitter.feed(text))

    def _end_text(self) -> None:
        self._show(*self._splitter.interrupt())

    def _show(self, reasoning: str, answer: str) -> None:
        self._answer.append(answer)
        answer = self._space + answer
        words = answer.rstrip()
        self._space = answer[len(words) :]
        if reasoning or words:
            self.calls.events.append(Text(words, reasoning))


def _ends_in_code(markdown: str) -> bool:
    """Whether a block or a span of code is open. A block may be closed on its last line of code."""
    fence = prose = ""
    for line in markdown.split("\n"):
        prose = ""
        if fence:
            fence = "" if line.rstrip().endswith(fence) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        else:
            prose = line
    return bool(fence) or any(span["unclosed"] is not None for span in _SPAN.finditer(prose))
