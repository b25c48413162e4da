"""The caller's handle on one request, and the scopes that cancel groups of requests."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from typing import Self

from msgspec import Struct

from inglenook_engine.events import (
    CallEnded,
    Event,
    Failed,
    Final,
    Finished,
    FinishReason,
    Logprob,
    Started,
    Text,
)
from inglenook_engine.log import log
from inglenook_engine.requests import Request, ToolCall


class Reply(Struct, frozen=True, kw_only=True):
    text: str
    reasoning: str
    finish_reason: FinishReason
    prompt: str
    """What the model saw. It is empty if the request was cancelled in the queue."""
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    calls: tuple[ToolCall, ...] = ()
    """The calls that may be run. The events also tell of those that may not, and why."""


class Scope:
    """A parent of requests, such as a comparison. Cancelling it, or leaving it, cancels them."""

    def __init__(self, parent: "Scope | None" = None) -> None:
        self._lock = threading.RLock()
        self._children: set[Scope] = set()
        self._cancelled = False
        self._parent = parent
        if parent:
            with parent._lock:
                parent._children.add(self)
                if parent._cancelled:
                    self.cancel()

    def cancel(self) -> None:
        """Safe from any thread, and at any time."""
        with self._lock:
            self._cancelled = True
            children, self._children = self._children, set()
        for child in children:
            child.cancel()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.cancel()
        self._leave_parent()

    def _leave_parent(self) -> None:
        if self._parent:
            with self._parent._lock:
                self._parent._children.discard(self)


class Generation(Scope):
    """One request. Iterating gives its events from the first; leaving the loop early cancels it."""

    def __init__(
        self, request: Request, position: int, withdraw: Callable[[], None], parent: Scope | None
    ) -> None:
        self.request = request
        self.position = position
        """Its place in the queue when it was accepted. Zero means that it had no need to queue."""
        self.gather_seconds = 0.0
        """How long text events may be delayed, to be delivered together. Others never wait."""
        self.started: Started | None = None
        self.final: Final | None = None
        self._withdraw = withdraw
        self._events: list[Event] = []
        self._news = asyncio.Event()
        self._done = asyncio.Event()
        self._callbacks: list[Callable[[Generation], object]] = []
        super().__init__(parent)

    def cancel(self) -> None:
        if not self._cancelled and not self.final:
            self._withdraw()
        super().cancel()

    def add_done_callback(self, callback: Callable[["Generation"], object]) -> None:
        """Call `callback` once, on the event loop, when the request ends, or now if it has."""
        self._callbacks.append(callback)
        if self.final:
            self._call_back()

    async def result(self, timeout: float | None = None) -> Reply:
        """The whole reply, or the error. A timeout ends this wait, and not the request."""
        async with asyncio.timeout(timeout):
            await self._done.wait()
        if isinstance(self.final, Failed):
            raise self.final.failure.exception()
        assert self.final
        texts = self._texts()
        started = self.started
        return Reply(
            text="".join(text.answer for text in texts),
            reasoning="".join(text.reasoning for text in texts),
            finish_reason=self.final.reason,
            prompt=started.prompt if started else "",
            prompt_tokens=self.final.prompt_tokens or (started.prompt_tokens if started else 0),
            cached_tokens=self.final.cached_tokens or (started.cached_tokens if started else 0),
            completion_tokens=self.final.completion_tokens,
            calls=tuple(e.call for e in self._events if isinstance(e, CallEnded) and not e.problem),
        )

    def is_newest(self, event: Event) -> bool:
        """Whether no later event has arrived. If one has, a reader can put off its drawing."""
        return event is self._events[-1]

    @property
    def logprobs(self) -> tuple[Logprob, ...]:
        """The log-probabilities of the answer so far, if the request asked for them."""
        return tuple(token for text in self._texts() for token in text.logprobs)

    def __aiter__(self) -> AsyncIterator[Event]:
        return _Stream(self)

    def _texts(self) -> list[Text]:
        texts: list[Text] = []
        for event in self._events:
            if isinstance(event, Text):
                if event.answer_was_reasoning:
                    texts = [Text(reasoning="".join(text.answer for text in texts).strip())]
                texts.append(event)
        return texts

    def _receive(self, event: Event) -> None:
        self._events.append(event)
        self._news.set()
        if isinstance(event, Started):
            self.started = event
        elif isinstance(event, Finished | Failed):
            self.final = event
            self._done.set()
            if not self._children:
                self._leave_parent()
            self._call_back()

    def _call_back(self) -> None:
        while self._callbacks:
            try:
                self._callbacks.pop(0)(self)
            except Exception as error:
                log.error("done callback failed", request=self.request.id, exc_info=error)


class _Stream:
    """Iterates over the events. A class, since qasync never closes an abandoned async generator."""

    def __init__(self, generation: Generation) -> None:
        self._generation = generation
        self._read = 0

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        generation = self._generation
        while self._read == len(generation._events):
            if generation.final:
                raise StopAsyncIteration
            generation._news.clear()
            try:
                await generation._news.wait()
            except asyncio.CancelledError:
                generation.cancel()
                raise
        self._read += 1
        return generation._events[self._read - 1]

    def __del__(self) -> None:
        if not self._generation.final:
            self._generation.cancel()
