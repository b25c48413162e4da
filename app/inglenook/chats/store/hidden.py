"""Hidden chats, through which a long chat is stored or deleted in many short transactions.

A hidden chat is in no list or search. Its `hidden` column names the process that is filling it,
or is empty if it waits to be erased. Either way, a kill leaves no half chat in view.
"""

import uuid
from sqlite3 import Connection

from inglenook.chats.records import Chat
from inglenook.chats.store import chat_rows
from inglenook.chats.store.chat_rows import CHAT_KEY

_ERASED_AT_ONCE = 300


def create(db: Connection, process: str) -> str:
    """Add an empty hidden chat, and return its id."""
    chat = uuid.uuid4().hex
    chat_rows.save_chat(db, Chat(id=chat, created=0, updated=0))
    db.execute("UPDATE chats SET hidden = ? WHERE id = ?", (process, chat))
    return chat


def reveal(db: Connection, hidden: str, chat: str) -> None:
    """Make a hidden chat the chat with this id, or move its messages there if that exists."""
    if not chat_rows.exists(db, chat):
        db.execute("UPDATE chats SET id = ?, hidden = NULL WHERE id = ?", (chat, hidden))
        return
    db.execute(
        f"""UPDATE messages SET chat = {CHAT_KEY}
        WHERE chat = (SELECT key FROM chats WHERE id = :hidden)""",
        {"chat": chat, "hidden": hidden},
    )
    discard(db, hidden)


def discard(db: Connection, chat: str) -> None:
    """Take a chat out of view, and free its id. `erase_some` then deletes its rows."""
    db.execute(f"DELETE FROM imported WHERE chat = {CHAT_KEY}", {"chat": chat})
    db.execute("UPDATE chats SET hidden = '', id = ? WHERE id = ?", (uuid.uuid4().hex, chat))


def owners(db: Connection) -> set[str]:
    """The processes that are filling a hidden chat, and "" if any waits to be erased."""
    return {owner for (owner,) in db.execute("SELECT hidden FROM chats WHERE hidden NOT NULL")}


def discard_all_of(db: Connection, process: str) -> None:
    db.execute("UPDATE chats SET hidden = '' WHERE hidden = ?", (process,))


def erase_some(db: Connection) -> bool:
    """Delete a few rows of the discarded chats. Returns whether there were any."""
    discarded = "SELECT key FROM chats WHERE hidden = ''"
    for table, rows in (
        ("messages", f"SELECT key FROM messages WHERE chat IN ({discarded})"),
        ("chats", discarded),
    ):
        query = f"DELETE FROM {table} WHERE key IN ({rows} LIMIT {_ERASED_AT_ONCE})"
        if db.execute(query).rowcount:
            return True
    return False
