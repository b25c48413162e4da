"""Separate a reply's reasoning from its answer, as the text arrives."""

import re
from collections.abc import Callable

from inglenook_engine.text.prompt import ReplyPhase
from inglenook_engine.text.reasoning_styles import (
    CHANNEL,
    HEADER_END,
    HEADER_START,
    MESSAGE_END,
    TAGS,
    ReasoningStyle,
)
from inglenook_engine.text.stop_strings import StopMatcher

_OPENINGS = (*(style.opens for style in TAGS), CHANNEL)
_HEADER_LIMIT = 200
_MARGIN = re.compile(r"\A(\s*\n| (?!\s))")
"""Matches what is trimmed before an answer: blank lines or a single space, but not an indent."""


class ReasoningSplitter:
    """A state machine. Each state is a method that consumes text, and returns what is left."""

    def __init__(self, phase: ReplyPhase, style: ReasoningStyle, continues: bool) -> None:
        self.channels = style.channels
        self._reasoning = self._answer = ""
        self._held = ""
        self._has_reasoning = phase == "reasoning" and continues
        self._has_answer = phase == "answer" and continues
        self._state: Callable[[str], str] = self._at_start
        # Some models write the tag again after the template has opened it.
        self._closes = style.closes if phase == "reasoning" else None
        if phase == "reasoning" and continues:
            self._enter(self._in_reasoning, MESSAGE_END if style.channels else style.closes)
        elif phase == "answer":
            self._enter(self._in_answer, MESSAGE_END if style.channels else "")
        self._fresh = not continues

    def feed(self, text: str) -> tuple[str, str]:
        """Add text. Return the new reasoning and answer, less what might be the start of a tag."""
        self._reasoning = self._answer = ""
        while text:
            text = self._state(text)
        return self._reasoning, self._answer

    def flush(self) -> tuple[str, str]:
        """Return the reasoning and answer that were held back. A partial header is dropped."""
        held, self._held = self._held, ""
        if self._state == self._in_header:
            return "", ""
        if self._state != self._at_start:
            held += self._until.flush()
        if self._state == self._in_reasoning or (self._state == self._at_start and self._closes):
            return held.lstrip() if self._fresh else held, ""
        if self._fresh:
            held = _MARGIN.sub("", held) if held.strip() else ""
        return "", held

    def _enter(self, state: Callable[[str], str], until: str = "") -> None:
        self._state, self._until = state, StopMatcher([until])
        self._held, self._fresh = "", True

    def _at_start(self, text: str) -> str:
        text = self._held + text
        start = text.lstrip()
        for style in TAGS:
            if start.startswith(style.opens):
                self.channels = False
                self._enter(self._in_reasoning, style.closes)
                return start.removeprefix(style.opens)
        if start.startswith(CHANNEL):
            self.channels = True
            self._enter(self._in_header)
            return start
        if any(opening.startswith(start) for opening in _OPENINGS):
            self._held = text
            return ""
        if self._closes:
            self._enter(self._in_reasoning, self._closes)
        else:
            self._enter(self._in_answer, MESSAGE_END if self.channels else "")
        return text

    def _in_header(self, text: str) -> str:
        text = self._held + text
        end = text.find(HEADER_END, 0, _HEADER_LIMIT)
        if end >= 0:
            private = "analysis" in text[:end] or "to=" in text[:end]
            self._enter(self._in_reasoning if private else self._in_answer, MESSAGE_END)
            return text[end + len(HEADER_END) :]
        if len(text) >= _HEADER_LIMIT:  # The header never ended, so show the text as the answer.
            self._enter(self._in_answer, MESSAGE_END)
            return text.removeprefix(HEADER_START)
        self._held = text
        return ""

    def _in_reasoning(self, text: str) -> str:
        text, rest = self._until.feed(text)
        text = text.lstrip() if self._fresh else self._held + text
        # Hold back trailing white space, which is dropped if the closing tag follows it.
        words = text.rstrip()
        self._held = text[len(words) :]
        if words:
            self._reasoning += "\n\n" + words if self._fresh and self._has_reasoning else words
            self._fresh, self._has_reasoning = False, True
        if rest is None:
            return ""
        self._enter(self._in_header if self.channels else self._in_answer)
        return rest

    def _in_answer(self, text: str) -> str:
        text, rest = self._until.feed(text) if self.channels else (text, None)
        if not self._fresh:
            self._answer += text
        elif text.strip():
            self._answer += "\n\n" * self._has_answer + _MARGIN.sub("", self._held + text)
            self._held, self._fresh, self._has_answer = "", False, True
        else:
            self._held += text
        if rest is None:
            return ""
        self._enter(self._in_header)
        return rest
