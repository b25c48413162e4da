"""Opening the database: its format, its migrations, and its errors in plain words."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock

from inglenook.chats.store.schema import MIGRATIONS
from inglenook.folders import Folders
from inglenook_engine.errors import InglenookError

APPLICATION_ID = int.from_bytes(b"Ingl")


class HistoryError(InglenookError):
    """The history cannot be read or written."""


def history_path(folders: Folders) -> Path:
    return folders.data / "chats.sqlite"


def open_database(
    path: Path, migrations: Sequence[Sequence[str]] = MIGRATIONS
) -> sqlite3.Connection:
    """Connect, first creating the file or bringing it up to date."""
    # The lock keeps two processes from migrating at once. It also covers the switch to WAL, for
    # which SQLite ignores its busy timeout.
    with explained(path), FileLock(path.with_suffix(".lock")):
        _create_private(path)
        db = connect(path)
        try:
            version = _version(db, path, len(migrations))
            db.execute("PRAGMA journal_mode = WAL")
            for number in range(version, len(migrations)):
                if version:
                    _back_up(db, path.with_name(f"{path.stem}.format-{number}.backup"))
                with transaction(db):
                    for statement in migrations[number]:
                        db.execute(statement)
                    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                    db.execute(f"PRAGMA user_version = {number + 1}")
        except BaseException:
            db.close()
            raise
    return db


def connect(path: Path) -> sqlite3.Connection:
    """Another connection to a database that `open_database` has accepted."""
    db = sqlite3.connect(path, isolation_level=None, timeout=5)
    db.execute("PRAGMA foreign_keys = ON")
    db.execute("PRAGMA secure_delete = ON")
    return db


def json_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


@contextmanager
def snapshot(db: sqlite3.Connection) -> Iterator[None]:
    """A read transaction: every query in it sees the same state of the database."""
    db.execute("BEGIN")
    with db:
        yield


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
        raise HistoryError(_explain(error, path)) from error


def _explain(error: Exception, path: Path) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_FULL:
        return f"The disk that holds {path} is full. Free some space on it."
    if code == sqlite3.SQLITE_BUSY:
        return f"Another program has locked {path}. Close that program."
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or isinstance(error, ValueError):
        return (
            f"The chat history {path} is damaged ({error}), and was left as it is. "
            "Restore it from a backup, or move it away to start a new one."
        )
    return (
        f"The chat history {path} cannot be used: {error}. "
        "Check that the disk has room and that you may write to the folder."
    )


def _version(db: sqlite3.Connection, path: Path, newest: int) -> int:
    (application,) = db.execute("PRAGMA application_id").fetchone()
    (tables,) = db.execute("SELECT count(*) FROM sqlite_master").fetchone()
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if tables and application != APPLICATION_ID:
        raise HistoryError(f"{path} is another program's database. Move it away.")
    if version > newest:
        raise HistoryError(
            f"The chat history {path} is from a newer Inglenook (format {version}; "
            f"this one reads up to {newest}). Update the app."
        )
    return version


def _create_private(path: Path) -> None:
    # Closing any descriptor of an existing file would drop this process's SQLite locks on it.
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))


def _back_up(db: sqlite3.Connection, path: Path) -> None:
    partial = path.with_suffix(".partial")
    try:
        partial.unlink(missing_ok=True)
        _create_private(partial)
        with closing(sqlite3.connect(partial)) as copy:
            db.backup(copy)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
