"""Opening the database: its format, its migrations, and its errors in plain words."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
from filelock import FileLock

from inglenook.chats.store.schema import MIGRATIONS
from inglenook.faults import report_fault
from inglenook.folders import Folders
from inglenook.full_disk import no_room
from inglenook_engine.errors import InglenookError
from inglenook_engine.text.tokens import well_formed

APPLICATION_ID = int.from_bytes(b"Ingl")

# Every string that is bound to a query passes through this, since SQLite refuses lone surrogates.
sqlite3.register_adapter(str, well_formed)


class HistoryError(InglenookError):
    """The history cannot be read or written."""


class DamagedHistoryError(HistoryError):
    """The file is damaged. Parts of it may still be read."""


class UnwritableHistoryError(HistoryError):
    """The disk is full or read-only, or the file is locked. Reading may still work."""


class LockedHistoryError(UnwritableHistoryError):
    """Another program holds the write lock."""


def history_path(folders: Folders) -> Path:
    return folders.data / "chats.sqlite"


def open_database(
    path: Path, migrations: Sequence[Sequence[str]] = MIGRATIONS
) -> sqlite3.Connection:
    """Connect, first creating the file or bringing it up to date."""
    # The lock keeps two processes from migrating at once. It also covers the switch to WAL, for
    # which SQLite ignores its busy timeout.
    with explained(path), FileLock(path.with_suffix(".lock")):
        # A kill can leave a new file empty. This mark tells it from a history that was lost.
        being_created = path.with_suffix(".creating")
        if not path.exists():
            being_created.touch()
        elif not path.stat().st_size and not being_created.exists():
            _report_emptied(path)
        _create_private(path)
        db = connect(path)
        try:
            version = format_of(db, path, len(migrations))
            db.execute("PRAGMA journal_mode = WAL")
            for number in range(version, len(migrations)):
                if version:
                    _back_up(db, path.with_name(f"{path.stem}.format-{number}.backup"))
                migrate(db, number, migrations[number])
        except BaseException:
            db.close()
            raise
        with suppress(OSError):  # A read-only disk refuses even when there is no such file.
            being_created.unlink()
    return db


def connect(path: Path | str) -> sqlite3.Connection:
    """Another connection to a database that `open_database` has accepted. A string is a URI."""
    db = sqlite3.connect(path, isolation_level=None, timeout=5, uri=isinstance(path, str))
    db.text_factory = partial(str, encoding="utf-8", errors="replace")
    db.execute("PRAGMA foreign_keys = ON")
    db.execute("PRAGMA secure_delete = ON")
    return db


def set_aside(path: Path) -> None:
    """Rename a damaged history with its write-ahead log, so that a new one can be started."""
    kept = path.with_name(f"{path.stem}.damaged-{time.strftime('%Y%m%d-%H%M%S')}{path.suffix}")
    for suffix in ("-shm", "-wal", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{kept}{suffix}")


def migrate(db: sqlite3.Connection, version: int, statements: Sequence[str]) -> None:
    """Take the database from format `version` to the next."""
    with transaction(db):
        for statement in statements:
            db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {version + 1}")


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
        raise _explain(error, path) from error


def _explain(error: Exception, path: Path) -> HistoryError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if words := no_room(error, path):
        return UnwritableHistoryError(words)
    if code == sqlite3.SQLITE_BUSY:
        return LockedHistoryError(f"Another program has locked {path}. Close that program.")
    if code == sqlite3.SQLITE_CONSTRAINT:
        return HistoryError(f"The chat history {path} refused a change: {error}.")
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or isinstance(error, ValueError):
        return DamagedHistoryError(
            f"The chat history {path} is damaged ({error}), and was left as it is. "
            "`inglenook chats export` saves the chats that can still be read. "
            f"Restore the file from a backup, or move it away to start a new one.{_backups(path)}"
        )
    return UnwritableHistoryError(
        f"The chat history {path} cannot be used: {error}. "
        "Check that the disk has room and that you may write to the folder."
    )


def _report_emptied(path: Path) -> None:
    # SQLite deletes the write-ahead log of an empty file, and it may hold the newest chats.
    log = Path(f"{path}-wal")
    if log.exists() and log.stat().st_size:
        log.replace(f"{log}.saved")
    report_fault(
        f"The chat history {path} was empty (0 bytes), so a new one was started. "
        f"If you had chats, close Inglenook and put a backup in its place.{_backups(path)}"
    )


def _backups(path: Path) -> str:
    names = sorted(each.name for each in path.parent.glob(f"{path.stem}.*.backup"))
    return f" Backups in that folder: {', '.join(names)}." if names else ""


def format_of(db: sqlite3.Connection, path: Path, newest: int) -> int:
    """The format's version. Raises if this version of the app cannot use the file."""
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
