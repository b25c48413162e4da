"""Sends the app's log, the engine's and llama.cpp's to one rotating file."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler, QueueListener, RotatingFileHandler
from queue import SimpleQueue

from inglenook.faults import report_fault
from inglenook.folders import Folders


class _LogFile(RotatingFileHandler):
    """A log that cannot be written is reported once, and stops nothing."""

    _reported = False

    def handleError(self, record: logging.LogRecord) -> None:
        if not isinstance(error := sys.exception(), OSError):
            super().handleError(record)
        elif not self._reported:
            self._reported = True
            report_fault(f"The log {self.baseFilename} cannot be written: {error.strerror}.")


@contextmanager
def logging_to_file(folders: Folders) -> Iterator[None]:
    path = folders.logs / "inglenook.log"
    file = _LogFile(path, "a", 2**21, 2, "utf-8", delay=True, errors="replace")
    file.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s"))
    # A thread does the writing, so that the window never waits for the disk.
    lines = SimpleQueue[logging.LogRecord]()
    handler, writer = QueueHandler(lines), QueueListener(lines, file)
    logger = logging.getLogger("inglenook")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    # A library that calls `logging.debug` makes the root logger print, as ziamath does.
    logger.propagate = False
    writer.start()
    try:
        yield
    finally:
        writer.stop()
        logger.propagate = True
        logger.removeHandler(handler)
        with suppress(OSError):
            file.close()
