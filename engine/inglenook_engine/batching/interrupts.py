"""Aborts the running batch, from another thread, when a command makes it pointless."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from inglenook_engine.batching.model import Model
from inglenook_engine.batching.scheduler import ScheduledChunk
from inglenook_engine.protocol import Cancel, Command, Stop, Submit
from inglenook_engine.requests import Priority

_SHORT_BATCH = 16


class Interrupts:
    def __init__(self, model: Model) -> None:
        self._model = model
        # Reentrant, since the garbage collector may cancel an abandoned stream while it is held.
        self._lock = threading.RLock()
        self._batch: list[ScheduledChunk] = []
        self._cancelled: set[int] = set()
        """Tickets whose Cancel is still in the queue."""
        self._urgent: dict[int, str | None] = {}
        """By ticket, the chat of each queued request that background work must yield to."""
        self._stopping = self._drafting = False

    def notice(self, command: Command) -> None:
        """Abort the running batch if `command` calls for it. Call this before queueing it."""
        with self._lock:
            if isinstance(command, Cancel):
                self._cancelled.add(command.ticket)
            elif isinstance(command, Submit) and command.priority != Priority.BACKGROUND:
                self._urgent[command.ticket] = command.request.chat
            self._stopping |= isinstance(command, Stop)
            self._abort_if(self._batch_is_cancelled() or self._batch_must_yield())

    def added(self, ticket: int) -> None:
        with self._lock:
            self._urgent.pop(ticket, None)

    def cancelled(self, ticket: int) -> None:
        with self._lock:
            self._cancelled.discard(ticket)

    @contextmanager
    def during(self, batch: list[ScheduledChunk], drafting: bool = False) -> Iterator[None]:
        """Wrap the decode of `batch`, or its drafting, so that a command can abort it."""
        with self._lock:
            self._batch, self._drafting = batch, drafting
            self._abort_if(self._batch_is_cancelled() or self._batch_must_yield())
        try:
            yield
        finally:
            with self._lock:
                self._batch = []
                self._model.abort(False)

    def _batch_is_cancelled(self) -> bool:
        if not self._cancelled:
            return self._stopping
        cancelled = [item.state.ticket in self._cancelled for item in self._batch]
        # An abort makes the batch's other requests repeat their work. A recurrent model must repeat
        # all since its last checkpoint, so it aborts only if every request is cancelled.
        enough = all if self._model.capabilities.memory == "recurrent" else any
        return self._stopping or enough(cancelled)

    def _batch_must_yield(self) -> bool:
        """Whether the batch is all background work, and prefills nothing that is awaited."""
        return bool(self._urgent) and all(
            state.priority == Priority.BACKGROUND
            and not (state.prefill_only and state.request.chat in self._urgent.values())
            for state, _, _ in self._batch
        )

    def _abort_if(self, wanted: bool) -> None:
        if wanted and self._batch:
            short = sum(len(item.chunk.tokens) for item in self._batch) <= _SHORT_BATCH
            if self._drafting or not (short and self._model.capabilities.memory == "recurrent"):
                self._model.abort(True)
