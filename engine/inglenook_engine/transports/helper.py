"""The helper process. It talks in pickles, over pipes that only its parent holds."""

import logging
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any

from inglenook_engine.batching.model import Loader
from inglenook_engine.errors import Failure, UnavailableError
from inglenook_engine.messages import Stop
from inglenook_engine.options import DiskCache

Task = Callable[[Iterator[Any], Callable[[object], None]], None]

ROUTINE = "· "
"""Marks the lines of standard error that cannot be the cause of a crash."""
ORPHAN_SECONDS = 3.5
"""How long a helper may take to save its cache once its parent is gone."""


def main() -> None:
    # Ctrl+C and a service's stop reach the whole group. The parent ends its helpers in order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    incoming, outgoing = unpickle(os.fdopen(os.dup(0), "rb")), os.fdopen(os.dup(1), "wb")
    # On Windows, loading a library hangs while a thread is blocked reading standard input.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # Native code prints to standard output.
    os.dup2(2, 1)
    errors = logging.StreamHandler(os.fdopen(2, "w", encoding="utf-8", errors="replace"))
    errors.addFilter(_mark_routine)
    logging.basicConfig(level=logging.INFO, format="%(mark)s%(message)s", handlers=[errors])
    lock = threading.Lock()

    def write(item: object) -> None:
        with lock, suppress(OSError):
            outgoing.write(pickle.dumps(item))
            outgoing.flush()

    sys.path[:] = next(incoming)
    task: Task = next(incoming)
    task(incoming, write)
    os._exit(0)


def host(
    loader: Loader,
    disk_cache: DiskCache | None,
    incoming: Iterator[Any],
    write: Callable[[object], None],
) -> None:
    from inglenook_engine.worker import Worker

    worker = Worker(loader, disk_cache)
    worker.start(write)
    for command in incoming:
        worker.send(command)
    worker.send(Stop())
    threading.Timer(ORPHAN_SECONDS, os._exit, [1]).start()
    worker.join()


def call(function: Callable[[], object], _: Iterator[Any], write: Callable[[object], None]) -> None:
    try:
        write(function())
    except Exception as error:
        write(Failure.of(error, UnavailableError))


def stream(
    work: Callable[[Callable[[object], None]], object],
    incoming: Iterator[Any],
    write: Callable[[object], None],
) -> None:
    def leave_with_the_parent() -> None:
        next(incoming, None)
        os._exit(1)

    threading.Thread(target=leave_with_the_parent, daemon=True).start()
    work(write)
    write(Stop())


def unpickle(pipe: IO[bytes]) -> Iterator[Any]:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


def _mark_routine(record: logging.LogRecord) -> bool:
    record.mark = ROUTINE if record.levelno < logging.ERROR else ""
    return True


if __name__ == "__main__":
    main()
