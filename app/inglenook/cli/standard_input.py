"""Waiting for standard input without holding up the event loop, or the exit."""

import asyncio
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from io import FileIO


async def read_input(read: Callable[[FileIO], bytes]) -> bytes:
    """Read on a daemon thread, since one of asyncio's would hold up the exit after Ctrl+C."""
    result: Future[bytes] = Future()

    def run() -> None:
        result.set_running_or_notify_cancel()
        try:
            # The unbuffered file has no lock that Python would wait for as it exits.
            with FileIO(sys.stdin.fileno(), closefd=False) as source:
                result.set_result(read(source))
        except OSError as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)
