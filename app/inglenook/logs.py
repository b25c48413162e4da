"""Sends the app's log, the engine's and llama.cpp's to one rotating file."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from logging.handlers import QueueHandler, QueueListener, RotatingFileHandler
from queue import SimpleQueue

from inglenook.folders import Folders


@contextmanager
def logging_to_file(folders: Folders) -> Iterator[None]:
    path = folders.logs / "inglenook.log"
    file = RotatingFileHandler(path, "a", 2**21, 2, "utf-8", delay=True, errors="replace")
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
    with closing(file):
        try:
            yield
        finally:
            logger.propagate = True
            logger.removeHandler(handler)
            writer.stop()
