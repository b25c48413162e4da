"""Tells the user of a fault that the app worked round, such as one damaged row or file.

A report travels as a log record, so any layer and any thread can make one. The window shows it
in its banner, and a command prints it to standard error.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_logger = logging.getLogger("inglenook.faults")


def report_fault(words: str) -> None:
    """`words` say what is wrong and what it costs. They are logged, so they quote no chat."""
    _logger.warning("%s", words)


@contextmanager
def receiving_faults(show: Callable[[str], object]) -> Iterator[None]:
    """Call `show` once for each distinct report, on the thread that makes it."""
    _logger.addHandler(receiver := _Receiver(show))
    try:
        yield
    finally:
        _logger.removeHandler(receiver)


class _Receiver(logging.Handler):
    def __init__(self, show: Callable[[str], object]) -> None:
        super().__init__()
        self._show = show
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (words := record.getMessage()) not in self._shown:
            self._shown.add(words)
            self._show(words)
