"""What runs in a server's helper process: the SDK on one thread, and a watch over it on another."""

import asyncio
import logging
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from inglenook.tools.config import ServerConfig
from inglenook.tools.mcp.messages import Ended

MOST_MEMORY_MB = 400
"""The SDK holds a message whole, however long it is, so a flood shows as the helper's growth."""
WATCH_SECONDS = 0.25
GRACE_SECONDS = 1.0


def serve(
    config: ServerConfig,
    secrets: list[str],
    incoming: Iterator[Any],
    write: Callable[[object], None],
) -> None:
    """Pass requests to the server until it ends, the app sends None, or the app's pipe closes."""
    import psutil

    from inglenook.tools.mcp.environment import environment_for
    from inglenook.tools.mcp.program import Program

    _outlast_the_app()
    logging.disable()  # The SDK's lines quote addresses and messages, and the app's log must not.
    program = Program(secrets, write)
    loop, requests = asyncio.new_event_loop(), asyncio.Queue[Any]()
    causes = queue.SimpleQueue[str]()

    def relay() -> None:
        for request in iter(lambda: next(incoming, None), None):
            loop.call_soon_threadsafe(requests.put_nowait, request)
        causes.put("it was stopped")

    def talk() -> None:
        try:
            # Asking the user's shell for its PATH and importing the SDK both take a while.
            environment = ThreadPoolExecutor(1).submit(environment_for, config)
            from inglenook.tools.mcp.session import Session

            session = Session(config, environment.result(), program, write)
            causes.put(loop.run_until_complete(session.run(requests)))
        except Exception as error:
            causes.put(f"{type(error).__name__}: {error}")

    threading.Thread(target=relay, daemon=True).start()
    (talker := threading.Thread(target=talk, daemon=True)).start()
    cause, itself = "", psutil.Process()
    while not cause:
        with suppress(queue.Empty):
            cause = causes.get(timeout=WATCH_SECONDS)
        program.send_error_output()
        if not cause and program.has_exited():
            cause = program.why_it_exited()
        elif itself.memory_info().rss > MOST_MEMORY_MB * 2**20:
            write(Ended("it sent too much data"))  # First, or the call would blame the exit.
            program.end(0)
            return
    program.note_descendants()
    loop.call_soon_threadsafe(requests.put_nowait, None)  # The SDK closes the program's input.
    if program.started or config.url:
        talker.join(GRACE_SECONDS)
    with suppress(queue.Empty):  # The program may have exited only because the SDK gave up on it.
        cause = causes.get_nowait() or cause
    program.end(GRACE_SECONDS)
    program.send_error_output()
    write(Ended(program.redacted(cause)))


def _outlast_the_app() -> None:
    """Stay alive through signals that are meant for the app, so as to end the server after it."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.setsid()
    # A handler, because the server would inherit an ignored signal and could not be stopped by it.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
