"""Separate a reply's reasoning from its answer, as the text arrives."""

import re
from collections.abc import Callable
from typing import Literal

from inglenook_engine.text.answer_wrapper import AnswerWrapper
from inglenook_engine.text.closing_tag import ClosingTag
from inglenook_engine.text.prompt import ReplyPhase
from inglenook_engine.text.reasoning_styles import (
    CHANNEL,
    HARMONY,
    HEADER_END,
    HEADER_START,
    MUSE,
    TAGS,
    ReasoningStyle,
)
from inglenook_engine.text.stop_strings import StopMatcher

_FIRST_HEADERS = {CHANNEL: HARMONY, f"to=self{HEADER_END}": MUSE, f"to=user{HEADER_END}": MUSE}
"""How a reply shows that it uses channels, whatever style was expected."""
_PRIVATE = re.compile(r"analysis|to=(?!(user|commentary)\b)")
"""Matches the header of a message that is not for the user."""
_HEADER_LIMIT = 200
_MARGIN = re.compile(r"\A(\s*\n| (?!\s))")
"""Matches what is trimmed before an answer: blank lines or a single space, but not an indent."""


class ReasoningSplitter:
    """A state machine. Each state is a method that consumes text, and returns any that is left."""

    def __init__(
        self, phase: ReplyPhase, style: ReasoningStyle, continues: bool, quotable: bool = True
    ) -> None:
        """Without `quotable`, the first closing tag ends the reasoning, even if it is quoted."""
        self._message_end, self._quotable = style.message_end, quotable
        self._reasoning = self._answer = ""
        self._held = ""
        self._last = False
        self._has_reasoning = phase == "reasoning" and continues
        self._has_answer = phase == "answer" and continues
        self._tags = TAGS if style.channels else (*TAGS, style)
        self._frames = style.frames
        self._frame = StopMatcher(style.frames)
        self._wrapper = None
        if style.after_answer:
            self._wrapper = AnswerWrapper(style.before_answer, style.after_answer, self._has_answer)
        self._state: Callable[[str], str | None] = self._at_start
        # Some models write the tag again after the template has opened it.
        self._closes = style.closes if phase == "reasoning" else None
        if phase == "reasoning" and continues:
            self._enter(self._in_reasoning, style.ends_reasoning)
        elif phase == "answer":
            self._enter(self._in_answer, self._message_end)
        self._fresh = not continues

    @property
    def channels(self) -> bool:
        return bool(self._message_end)

    @property
    def place(self) -> Literal["start", "header", "reasoning", "answer"]:
        """Where the next text falls. A closing tag that may yet prove quoted counts as real."""
        if self._state == self._at_start:
            return "reasoning" if self._closes else "start"
        if self._state == self._in_header or (self.channels and self._until.undecided):
            return "header"
        reasoning = self._state == self._in_reasoning and not self._until.undecided
        return "reasoning" if reasoning else "answer"

    def interrupt(self) -> tuple[str, str]:
        """A tool call begins. Return what was held back, and leave any reasoning or message."""
        reasoning, answer = self.feed("", last=True)
        if self.channels or self._state != self._in_answer:
            self._enter(self._in_header if self.channels else self._in_answer)
        return reasoning.rstrip(), answer

    def feed(self, text: str, last: bool = False) -> tuple[str, str]:
        """Add text. Return the new reasoning and answer, less what might be part of a tag.

        With `last`, nothing is held back, except that a partial header is dropped.
        """
        self._reasoning = self._answer = ""
        self._last = last
        rest: str | None = text
        while rest is not None:
            rest = self._state(rest)
        answer = self._wrapper.feed(self._answer, last) if self._wrapper else self._answer
        return self._reasoning, self._unframed(answer) if self._frames else answer

    def _unframed(self, answer: str) -> str:
        kept, rest = self._frame.feed(answer)
        while rest is not None:
            more, rest = self._frame.feed(rest)
            kept += more
        return kept + self._frame.flush() if self._last else kept

    def _enter(self, state: Callable[[str], str | None], until: str = "") -> None:
        self._state, self._until = state, ClosingTag(until, quotable=self._quotable)
        self._held, self._fresh = "", True

    def _at_start(self, text: str) -> str | None:
        text = self._held + text
        start = text.lstrip()
        for style in self._tags:
            if start.startswith(style.opens):
                self._message_end = ""
                self._enter(self._in_reasoning, style.closes)
                return start.removeprefix(style.opens)
        headers = {header: style.message_end for header, style in _FIRST_HEADERS.items()}
        if self.channels:
            headers |= dict.fromkeys(("to=", HEADER_END), self._message_end)
        for header, message_end in headers.items():
            if start.startswith(header):
                self._message_end = self._message_end or message_end
                self._enter(self._in_header)
                return start
        if start.startswith(self._frames[:1]):
            self._closes = None
        openings = (*(style.opens for style in self._tags), *headers, *self._frames[:1])
        if not self._last and any(opening.startswith(start) for opening in openings):
            self._held = text
            return None
        if self._closes:
            self._enter(self._in_reasoning, self._closes)
        else:
            self._enter(self._in_answer, self._message_end)
        return text

    def _in_header(self, text: str) -> str | None:
        text = self._held + text
        end = text.find(HEADER_END, 0, _HEADER_LIMIT)
        if end >= 0:
            private = _PRIVATE.search(text, 0, end)
            self._enter(self._in_reasoning if private else self._in_answer, self._message_end)
            return text[end + len(HEADER_END) :]
        if len(text) >= _HEADER_LIMIT:  # The header never ended, so show the text as the answer.
            self._enter(self._in_answer, self._message_end)
            return text.removeprefix(HEADER_START)
        self._held = text
        return None

    def _in_reasoning(self, text: str) -> str | None:
        text, rest = self._until.feed(text, self._last)
        text = text.lstrip() if self._fresh else self._held + text
        # Hold back trailing white space, which is dropped if the closing tag follows it.
        words = text if self._last and rest is None else text.rstrip()
        self._held = text[len(words) :]
        if words:
            self._reasoning += "\n\n" + words if self._fresh and self._has_reasoning else words
            self._fresh, self._has_reasoning = False, True
        if rest is None:
            return None
        self._enter(self._in_header if self.channels else self._in_answer)
        return rest

    def _in_answer(self, text: str) -> str | None:
        text, rest = self._until.feed(text, self._last) if self.channels else (text, None)
        if not self._fresh:
            self._answer += text
        elif text.strip():
            self._answer += "\n\n" * self._has_answer + _MARGIN.sub("", self._held + text)
            self._held, self._fresh, self._has_answer = "", False, True
        else:
            self._held += text
        if rest is None:
            return None
        self._enter(self._in_header)
        return rest
