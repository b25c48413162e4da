"""Recognises a database error that a lack of disk space caused, and puts it into words."""

import errno
import shutil
import sqlite3
from pathlib import Path

_SHARED_MEMORY = 2**15
"""The size of the file that SQLite must write before it can even read, in WAL mode."""
_FAILED_WRITES = (
    sqlite3.SQLITE_IOERR_WRITE,
    sqlite3.SQLITE_IOERR_FSYNC,
    sqlite3.SQLITE_IOERR_TRUNCATE,
    sqlite3.SQLITE_IOERR_SHMOPEN,
    sqlite3.SQLITE_IOERR_SHMSIZE,
)


def no_room(error: Exception, path: Path) -> str:
    """What to tell the user, or "" if nothing suggests that the database at `path` lacks room."""
    code, number = getattr(error, "sqlite_errorcode", 0), getattr(error, "errno", None)
    vague = code & 0xFF in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
    if code == sqlite3.SQLITE_FULL or number == errno.ENOSPC or (vague and _is_full(path.parent)):
        return f"The disk that holds {path} is full. Free some space on it."
    # Under a quota, and on some file systems, writes fail while free space is still reported.
    if code in _FAILED_WRITES or number == errno.EDQUOT:
        return (
            f"Saving to {path} failed ({error}). "
            "Its disk may be full, or your quota used up. Free some space on it."
        )
    return ""


def _is_full(folder: Path) -> bool:
    try:
        return shutil.disk_usage(folder).free < _SHARED_MEMORY
    except OSError:
        return False
