"""Opens the chat history for a command, also while the window has it open."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from sqlite3 import Connection

from inglenook.chats.store.database import (
    DamagedHistoryError,
    HistoryError,
    UnwritableHistoryError,
    explained,
    history_path,
    open_database,
)
from inglenook.chats.store.read_only import open_read_only
from inglenook.chats.store.recovery import mark_cut_replies
from inglenook.faults import report_fault
from inglenook.folders import Folders


@contextmanager
def open_history() -> Iterator[Connection]:
    path = history_path(Folders.create())
    with closing(open_database(path)) as db, explained(path):
        mark_cut_replies(db, path)
        yield db


@contextmanager
def read_history() -> Iterator[Connection]:
    """The history for a command that only reads, which a full disk or damage need not stop."""
    path = history_path(Folders.create())
    try:
        db = open_database(path)
    except (UnwritableHistoryError, DamagedHistoryError) as error:
        db = open_read_only(path)
        if isinstance(error, DamagedHistoryError):
            report_fault(str(error))
    else:
        with suppress(HistoryError), explained(path):
            mark_cut_replies(db, path)
    with closing(db), explained(path):
        yield db
