"""Runs network work on a loop and a thread of its own.

The window's loop is spared the TLS, the hashing and the disk, and unlike a blocking read on a
plain thread, the work can still be cancelled at once.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


async def on_network_thread(work: Callable[[], Awaitable[T]]) -> T:
    """When cancelled, this returns only after `work` has let go of its files."""
    cancelled: Future[None] = Future()

    async def watched() -> T:
        task = asyncio.ensure_future(work())
        asyncio.wrap_future(cancelled).add_done_callback(lambda _: task.cancel())
        return await task

    def run() -> T:
        return asyncio.run(watched())

    thread = ThreadPoolExecutor(1, "hub")
    outcome = asyncio.wrap_future(thread.submit(run))
    thread.shutdown(wait=False)
    try:
        await asyncio.wait([outcome])
    except asyncio.CancelledError:
        cancelled.set_result(None)
        while not outcome.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([outcome])
        outcome.exception()
        raise
    return outcome.result()
