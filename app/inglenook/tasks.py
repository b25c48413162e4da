"""The one owner of background tasks: it keeps them, logs their errors and cancels them."""

import asyncio
from collections.abc import Callable, Coroutine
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
