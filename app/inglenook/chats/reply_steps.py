"""Gathers the text, reasoning and calls that a model streams into a reply's steps."""

import time

from msgspec.structs import replace

from inglenook.chats.calls.step import CallStep
from inglenook.chats.records import ReasoningStep, Step, TextStep
from inglenook_engine.events import CallArguments, CallEnded, CallEvent, CallStarted, Text


class ReplySteps:
    """A request's text goes before its calls, since that is the order in which it is sent back."""

    def __init__(self, steps: tuple[Step, ...], thinking_seconds: float | None) -> None:
        self.calls: list[CallStep] = []
        """The calls of the current request."""
        self.thinking_seconds = thinking_seconds
        """The time spent on all the reasoning that has ended."""
        self._before_calls = list(steps)
        self._reasoning_since: float | None = None
        self._text_since: float | None = None

    @property
    def all(self) -> tuple[Step, ...]:
        return (*self._before_calls, *self.calls)

    @property
    def thinking(self) -> bool:
        return self._reasoning_since is not None

    def begin_request(self) -> None:
        self._before_calls += self.calls
        self.calls, self._text_since = [], None

    def add_text(self, event: Text) -> None:
        self._text_since = self._text_since or time.monotonic()
        match self._before_calls:
            case (*_, TextStep(text)) if event.answer_was_reasoning:
                self._reasoning_since = self._text_since
                self._before_calls[-1] = ReasoningStep(text.strip())
        if event.reasoning:
            self._reasoning_since = self._reasoning_since or time.monotonic()
            self._append(ReasoningStep(event.reasoning))
        if event.answer:
            self.end_reasoning()
            self._append(TextStep(event.answer))

    def add_to_call(self, event: CallEvent) -> None:
        self.end_reasoning()
        if isinstance(event, CallStarted):
            self.calls.append(
                CallStep(id=event.id, name=event.name, state="writing", parallel=bool(self.calls))
            )
            return
        call = self.calls[-1]
        match event:
            case CallArguments():
                call = replace(call, arguments=call.arguments + event.text)
            case CallEnded(complete=False):
                call = replace(call, state="incomplete")
            case CallEnded() if event.problem:
                # Nothing was sent, so the step must not name a host.
                call = replace(call, state="failed", result=event.problem, host="")
            case CallEnded():
                call = replace(call, state="queued")
        self.calls[-1] = call

    def end_reasoning(self) -> None:
        if self._reasoning_since is not None:
            seconds, self._reasoning_since = time.monotonic() - self._reasoning_since, None
            last = self._before_calls[-1]
            assert isinstance(last, ReasoningStep)
            self._before_calls[-1] = replace(last, seconds=(last.seconds or 0) + seconds)
            self.thinking_seconds = (self.thinking_seconds or 0) + seconds

    def _append(self, step: TextStep | ReasoningStep) -> None:
        """Add a step's text to the last step if that is of the same kind."""
        if self._before_calls and isinstance(last := self._before_calls[-1], type(step)):
            self._before_calls[-1] = replace(last, text=last.text + step.text)
        else:
            self._before_calls.append(step)
