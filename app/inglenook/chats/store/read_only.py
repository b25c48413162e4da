"""Reading a history that cannot be opened for writing, as on a full or read-only disk."""

import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from inglenook.chats.store.database import connect, explained, format_of, migrate
from inglenook.chats.store.schema import MIGRATIONS


def open_read_only(path: Path) -> sqlite3.Connection:
    """A connection that changes no file. A missing or older history is made current in memory.

    Close it before this process opens the file for writing, or the two would share its
    read-only view of the write-ahead log.
    """
    with explained(path), ExitStack() as on_failure:
        found = path.exists() and path.stat().st_size
        db = connect(_address(path) if found else ":memory:")
        on_failure.callback(db.close)
        # With this on, SQLite reads what is left of a file that was cut short.
        db.execute("PRAGMA writable_schema = ON")
        if (version := format_of(db, path, len(MIGRATIONS))) < len(MIGRATIONS):
            with closing(db) as old:
                db = on_failure.enter_context(closing(connect(":memory:")))
                old.backup(db)
            for number in range(version, len(MIGRATIONS)):
                migrate(db, number, MIGRATIONS[number])
        on_failure.pop_all()
        return db


def _address(path: Path) -> str:
    # A read-only index of the write-ahead log is kept in memory, so its file needs no room. Both
    # files must exist, though. Where they cannot be made, no program can be writing.
    beside = [Path(f"{path}-{suffix}") for suffix in ("wal", "shm")]
    for file in beside:
        with suppress(OSError):
            file.touch(0o600, exist_ok=False)
    how = "mode=ro&readonly_shm=1" if all(map(Path.exists, beside)) else "immutable=1"
    return f"{path.as_uri()}?{how}"
