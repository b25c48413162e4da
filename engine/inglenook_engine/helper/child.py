"""What runs inside a helper process. It exchanges pickles with its parent over pipes."""

import logging
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any

from msgspec import Struct

from inglenook_engine.errors import CrashError, Failure, InglenookError

Task = Callable[[Iterator[Any], Callable[[object], None]], None]

ROUTINE_MARK = "· "
"""Starts each line of standard error that is only a log line, and not the cause of a crash."""


class Returned(Struct, frozen=True):
    """The last thing that `call` sends: the function's result, or its error."""

    value: object = None
    failure: Failure | None = None


def main() -> None:
    # Ctrl+C and a service's stop reach the whole group. The parent ends its helpers in order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    incoming, outgoing = unpickle(os.fdopen(os.dup(0), "rb")), os.fdopen(os.dup(1), "wb")
    # On Windows, loading a library hangs while a thread is blocked reading standard input.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # Native code prints to standard output, which would corrupt the pickles.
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


def call(
    name: str,
    function: Callable[..., object],
    sends_updates: bool,
    incoming: Iterator[Any],
    write: Callable[[object], None],
) -> None:
    """The task behind `run_in_helper`."""

    def exit_with_the_parent() -> None:
        next(incoming, None)
        os._exit(1)

    threading.Thread(target=exit_with_the_parent, daemon=True).start()
    try:
        write(Returned(function(write) if sends_updates else function()))
    except InglenookError as error:
        write(Returned(failure=Failure.of(error, InglenookError)))
    except Exception as error:
        crash = CrashError(f"{name} crashed: {type(error).__name__}: {str(error).rstrip('.')}.")
        crash.__cause__ = error
        logging.error("%s", crash, exc_info=error)
        write(Returned(failure=Failure.of(crash)))


def unpickle(pipe: IO[bytes]) -> Iterator[Any]:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


def _mark_routine(record: logging.LogRecord) -> bool:
    record.mark = ROUTINE_MARK if record.levelno < logging.ERROR else ""
    return True


if __name__ == "__main__":
    main()
