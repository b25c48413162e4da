"""Observable values, and a connector's status. A reply's text travels as events instead."""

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
    """Holds an immutable value, and tells listeners when it is replaced. Not thread-safe."""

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
                except Exception as error:  # A listener's error must not reach the setter.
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
    reload_progress: float | None = None
    """Set while a ready model loads its weights again, to make room for a larger context."""


class QueueDepth(Struct, frozen=True):
    waiting: int = 0
    running: int = 0
    reading_ahead: int = 0


class Status:
    """A connector's observable state: its model, its queue and its metrics."""

    def __init__(self) -> None:
        self.model = Watched(ModelState())
        self.queue = Watched(QueueDepth())
        self.metrics = Watched(Metrics())
