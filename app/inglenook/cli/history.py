"""What the `chats` commands share: the open history, and text that is safe to print."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from sqlite3 import Connection

from inglenook.chats.store.database import explained, history_path, open_database
from inglenook.chats.store.recovery import mark_cut_replies
from inglenook.folders import Folders


@contextmanager
def open_history() -> Iterator[Connection]:
    path = history_path(Folders.create())
    with closing(open_database(path)) as db, explained(path):
        mark_cut_replies(db, path)
        yield db


def harmless(text: str) -> str:
    """Return `text` without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
