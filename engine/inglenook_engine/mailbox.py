"""Carries items from any thread to the event loop, in order."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")


class Mailbox(Generic[T]):
    """Keeps its own queue, because qasync does not run `call_soon` callbacks in order."""

    def __init__(
        self, receive: Callable[[T], None], may_wait: Callable[[T], float] = lambda _: 0
    ) -> None:
        """`may_wait` gives the seconds that an item may be delayed, to be delivered with others. It
        is called on any thread.
        """
        self._receive, self._may_wait = receive, may_wait
        self._loop = asyncio.get_running_loop()
        self._lock = threading.RLock()
        self._items: list[T] = []
        self._waking = False
        self._gathering = False

    def post(self, items: Iterable[T]) -> None:
        items = list(items)
        with self._lock:
            self._items += items
            if self._gathering and all(map(self._may_wait, items)):
                return
            wake, self._waking = not self._waking, True
        if wake:
            with suppress(RuntimeError):  # The event loop has closed.
                self._loop.call_soon_threadsafe(self._deliver)

    def _deliver_gathered(self) -> None:
        with self._lock:
            self._gathering = False
        self._deliver()

    def _deliver(self) -> None:
        with self._lock:
            items, self._items, self._waking = self._items, [], False
            if items and not self._gathering and (seconds := self._may_wait(items[-1])):
                self._gathering = True
                self._loop.call_later(seconds, self._deliver_gathered)
        for item in items:
            try:
                self._receive(item)
            except Exception as error:
                self._loop.call_exception_handler(
                    {"message": "listener failed", "exception": error}
                )
