"""Background work on the event loop: tasks are kept alive, logged if they fail, and cancelled."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from inglenook_engine.log import log

T = TypeVar("T")


class Tasks:
    def __init__(self, on_error: Callable[[Exception], object] | None = None) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._on_error = on_error

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.ensure_future(work)
        self._running.add(task)
        task.add_done_callback(self._done)
        return task

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    async def wait(self) -> None:
        while self._running:
            await asyncio.wait(self._running)

    async def close(self) -> None:
        self.cancel()
        await self.wait()

    def _done(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            log.error("task failed", exc_info=error)
            if self._on_error:
                self._on_error(error)


class LatestTask:
    """Work of which only the newest run matters: starting it again cancels the run before."""

    def __init__(self, start: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]) -> None:
        """`start` is a `Tasks.start`, which owns each run."""
        self._start = start
        self._unfinished: list[asyncio.Task[None]] = []

    @property
    def running(self) -> bool:
        return any(not (task.done() or task.cancelling()) for task in self._unfinished)

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        self.cancel()
        self._unfinished.append(task := self._start(work))
        task.add_done_callback(self._unfinished.remove)

    def cancel(self) -> None:
        for task in self._unfinished:
            if not task.cancelling():
                task.cancel()

    async def ended(self) -> None:
        """Wait for every run to end, the cancelled ones too."""
        while self._unfinished:
            await asyncio.wait(self._unfinished)


async def run_on_own_loop(work: Callable[[], Awaitable[T]]) -> T:
    """Run async work that also blocks, such as a download, on a new thread with its own loop.

    TLS, hashing and disk writes then stay off the window's loop, and unlike `asyncio.to_thread`,
    the work can be cancelled. A cancelled call returns only after `work` has cleaned up.
    """
    cancelled: Future[None] = Future()

    async def until_cancelled() -> T:
        task = asyncio.ensure_future(work())
        asyncio.wrap_future(cancelled).add_done_callback(lambda _: task.cancel())
        return await task

    thread = ThreadPoolExecutor(1, "own-loop")
    outcome = asyncio.wrap_future(thread.submit(lambda: asyncio.run(until_cancelled())))
    thread.shutdown(wait=False)
    try:
        await asyncio.wait([outcome])
    except asyncio.CancelledError:
        cancelled.set_result(None)
        while not outcome.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([outcome])
        outcome.exception()  # Retrieve it, or asyncio logs it as never retrieved.
        raise
    return outcome.result()
