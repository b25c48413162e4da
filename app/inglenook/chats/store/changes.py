"""Sharing the history with other processes: saving only what changed, and logging which chat did.

A process's copy of a row may be out of date, so saving the whole row could undo another's change.
"""

from collections.abc import Collection, Iterable
from sqlite3 import Connection
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.records import Chat, ChatSummary, Message
from inglenook.chats.store import chat_rows, deleted_messages, message_rows
from inglenook.chats.store.chat_rows import CHAT_KEY
from inglenook.chats.tree import without

S = TypeVar("S", bound=Struct)
_KEPT = 1000
_MARKS = frozenset(["pinned", "chosen"])
"""The fields of a message that may change here while another process writes its text."""


def changed_fields(old: S | None, new: S) -> frozenset[str]:
    names = new.__struct_fields__
    return frozenset(n for n in names if old is None or getattr(old, n) != getattr(new, n))


def overlay(stored: S, own: Struct, fields: Iterable[str]) -> S:
    """`stored`, with these fields taken from `own`."""
    return replace(stored, **{name: getattr(own, name) for name in fields})


def update_chat(db: Connection, chat: Chat | ChatSummary, fields: Iterable[str]) -> None:
    if stored := chat_rows.read_chat(db, chat.id):
        chat_rows.save_chat(db, overlay(stored, chat, fields))


def delete_if_empty(db: Connection, chat: str) -> None:
    if not message_rows.has_more_than(db, chat, 0):
        chat_rows.delete_chat(db, chat)


def update_message(
    db: Connection, chat: str, message: Message, fields: Collection[str], process: str
) -> None:
    where, key = f"WHERE chat = {CHAT_KEY} AND id = :id", {"chat": chat, "id": message.id}
    if row := db.execute(f"SELECT pinned, chosen FROM messages {where}", key).fetchone():
        marks = {"pinned": bool(row[0]), "chosen": bool(row[1])}
        marks |= {name: getattr(message, name) for name in _MARKS.intersection(fields)}
        if _MARKS.issuperset(fields):
            query = f"UPDATE messages SET pinned = :pinned, chosen = :chosen {where}"
            db.execute(query, key | marks)
            return
        message = replace(message, pinned=marks["pinned"], chosen=marks["chosen"])
    # Another process may have deleted the message, or the one that a new message follows.
    left = [message] if row else without([message], deleted_messages.read(db, chat))
    message_rows.save_messages(db, chat, left, process)


def log(db: Connection, chats: Iterable[str], process: str) -> None:
    db.executemany(
        "INSERT INTO changes (chat, process) VALUES (?, ?)", ((chat, process) for chat in chats)
    )
    db.execute("DELETE FROM changes WHERE number <= ?", (newest(db) - _KEPT,))


def newest(db: Connection) -> int:
    return int(db.execute("SELECT coalesce(max(number), 0) FROM changes").fetchone()[0])


def since(db: Connection, number: int, process: str) -> tuple[int, set[str] | None]:
    """The newest entry's number, and the chats that other processes changed after `number`.

    None stands for any chat, when the log no longer reaches back that far.
    """
    if not number <= (last := newest(db)) <= number + _KEPT:
        return last, None
    query = "SELECT chat FROM changes WHERE number > ? AND process != ?"
    return last, {chat for (chat,) in db.execute(query, (number, process))}


def unfinished_replies(db: Connection) -> set[str]:
    return {reply for (reply,) in db.execute("SELECT id FROM messages WHERE state = 'writing'")}
