"""Finds the replies and imports that a crash cut short, and not those of running processes.

A process that writes either holds a lock file, which the system releases when it dies.
"""

import uuid
from contextlib import nullcontext, suppress
from pathlib import Path
from sqlite3 import Connection

from filelock import FileLock, Timeout

from inglenook.chats.store import hidden, message_rows
from inglenook.chats.store.database import transaction


class WritingProcess:
    """This process's lock file. Its name is stored with each reply that is being written."""

    def __init__(self, database: Path) -> None:
        self.name = uuid.uuid4().hex
        self._lock = FileLock(_folder(database) / f"{self.name}.lock", thread_local=False)

    def hold(self) -> None:
        if not self._lock.is_locked:
            self._lock.acquire()

    def leave(self) -> None:
        self._lock.release()
        _remove(Path(self._lock.lock_file))


def mark_cut_replies(db: Connection, database: Path) -> None:
    """Mark the replies of dead processes as interrupted, and discard their half-stored chats."""
    for writer in _dead_writers(db, database):
        with nullcontext() if db.in_transaction else transaction(db):
            message_rows.mark_interrupted(db, writer)
            hidden.discard_all_of(db, writer or "")


def cut_replies(db: Connection, database: Path) -> set[str]:
    """The ids of the replies that `mark_cut_replies` would mark. It writes no row."""
    query = "SELECT id FROM messages WHERE state = 'writing' AND writer IS ?"
    writers = _dead_writers(db, database)
    return {reply for writer in writers for (reply,) in db.execute(query, (writer,))}


def _dead_writers(db: Connection, database: Path) -> set[str | None]:
    # Read the rows before the locks. A process takes its lock before it stores a reply, so one
    # that starts meanwhile is never taken for dead.
    writers = {*message_rows.writers(db), *hidden.owners(db)} - {""}
    alive = {path.stem for path in _folder(database).glob("*.lock") if _is_held(path)}
    return writers - alive


def _folder(database: Path) -> Path:
    return database.with_suffix(".writers")


def _is_held(path: Path) -> bool:
    """Whether a process holds this lock file. If none does, it is left over, and is removed."""
    try:
        with FileLock(path, blocking=False):
            _remove(path)
            return False
    except Timeout:
        return True
    except OSError:  # The disk is read-only, so no process is writing to it.
        return False


def _remove(path: Path) -> None:
    # Windows refuses to delete a file that another process has open.
    with suppress(OSError):
        path.unlink()
