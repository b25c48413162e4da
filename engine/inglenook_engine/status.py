"""Versioned snapshots that any number of watchers can follow. Tokens never travel this way."""

import asyncio
import sys
from collections.abc import Callable
from typing import Generic, Literal, TypeVar

from msgspec import Struct

from inglenook_engine.errors import Failure
from inglenook_engine.metrics import Metrics
from inglenook_engine.options import ModelInfo

T = TypeVar("T")


class Snapshot(Struct, Generic[T], frozen=True):
    version: int
    value: T


class Watched(Generic[T]):
    """One immutable value that changes. Use it from the event loop's thread."""

    def __init__(self, value: T) -> None:
        self.snapshot = Snapshot(1, value)
        self._listeners: list[Callable[[T], object]] = []

    @property
    def value(self) -> T:
        return self.snapshot.value

    def set(self, value: T) -> None:
        if value != self.value:
            self.snapshot = Snapshot(self.snapshot.version + 1, value)
            for listener in self._listeners.copy():
                try:
                    if listener in self._listeners:
                        listener(self.value)
                except Exception as error:  # It must not cut short whoever made the change.
                    sys.excepthook(type(error), error, error.__traceback__)

    def listen(self, listener: Callable[[T], object]) -> Callable[[], None]:
        """Call `listener` at each change, until the function returned is called."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    async def after(self, version: int) -> Snapshot[T]:
        """The newest snapshot, as soon as there is one later than `version`."""
        changed = asyncio.Event()
        leave = self.listen(lambda _: changed.set())
        try:
            if self.snapshot.version <= version:
                await changed.wait()
        finally:
            leave()
        return self.snapshot


class ModelState(Struct, frozen=True):
    phase: Literal["stopped", "loading", "ready", "stopping", "failed"] = "stopped"
    progress: float = 0.0
    info: ModelInfo | None = None
    failure: Failure | None = None


class QueueDepth(Struct, frozen=True):
    waiting: int = 0
    running: int = 0
    reading_ahead: int = 0


class Status:
    """What a connector reports about itself, one key to an attribute."""

    def __init__(self) -> None:
        self.model = Watched(ModelState())
        self.queue = Watched(QueueDepth())
        self.metrics = Watched(Metrics())
