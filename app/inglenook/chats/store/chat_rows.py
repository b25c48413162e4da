"""Queries on the `chats` table."""

from contextlib import suppress
from sqlite3 import Connection, DatabaseError
from typing import Any

import msgspec

from inglenook import search_terms
from inglenook.chats.records import Chat, ChatSettings, ChatSummary, QueuedMessage
from inglenook.chats.store.columns import JsonColumn, read_text, read_time
from inglenook.clean_text import json_text
from inglenook.documents.records import Attachment

CHAT_KEY = "(SELECT key FROM chats WHERE id = :chat)"
"""A subquery for the row key of the chat whose id is bound to `:chat`."""

_SUMMARY = "id, title, created, updated, pinned, trashed, model, named, project, archived"
_REST = "leaf, settings, draft, attached, edits, queued"
_AS_JSON = "settings", "attached", "edits", "queued"
read_attachments = JsonColumn[tuple[Attachment, ...]]("a list of files", tuple[Attachment, ...], ())
_read_edits = JsonColumn[dict[str, str]]("a chat’s unsent edits", dict[str, str], {})
_read_queued = JsonColumn[tuple[QueuedMessage, ...]](
    "a chat’s queued messages", tuple[QueuedMessage, ...], ()
)
read_settings = JsonColumn("a chat’s settings", ChatSettings, ChatSettings())


def summarise(chat: Chat) -> ChatSummary:
    return msgspec.convert(chat, ChatSummary, from_attributes=True)


def list_chats(db: Connection, limit: int = -1) -> list[ChatSummary]:
    """Pinned chats, then the newest. The trash is included."""
    found = db.execute(
        f"""SELECT {_SUMMARY} FROM chats WHERE hidden IS NULL
        ORDER BY pinned DESC, updated DESC LIMIT ?""",
        (limit,),
    )
    return [_summary(*row) for row in found]


def list_readable(db: Connection) -> tuple[list[ChatSummary], bool]:
    """The chats that can be read from a file that may be damaged, and whether that is all."""
    with suppress(DatabaseError):
        return list_chats(db), True
    # A scan stops at a damaged page, so come at it from both ends, and use no index.
    query = f"SELECT {_SUMMARY} FROM chats NOT INDEXED WHERE hidden IS NULL ORDER BY key"
    found = {}
    for order in ("ASC", "DESC"):
        with suppress(DatabaseError):
            for row in db.execute(f"{query} {order}"):
                found[row[0]] = _summary(*row)
    return list(found.values()), False


def exists(db: Connection, chat: str) -> bool:
    return bool(db.execute("SELECT 1 FROM chats WHERE id = ?", (chat,)).fetchall())


def read_chat(db: Connection, chat: str) -> Chat | None:
    query = f"SELECT {_REST}, {_SUMMARY} FROM chats WHERE id = ?"
    if not (row := db.execute(query, (chat,)).fetchone()):
        return None
    leaf, settings, draft, attached, edits, queued, *summary = row
    return Chat(
        leaf=leaf,
        settings=read_settings(settings),
        draft=read_text(draft),
        attached=read_attachments(attached),
        edits=_read_edits(edits),
        queued=_read_queued(queued),
        **msgspec.structs.asdict(_summary(*summary)),
    )


def save_chat(db: Connection, chat: Chat) -> None:
    db.execute(
        f"""INSERT INTO chats ({_SUMMARY}, {_REST})
        VALUES (:id, '', :created, :updated, 0, NULL, NULL, 0, NULL, 0,
            :leaf, :settings, :draft, :attached, :edits, :queued)
        ON CONFLICT (id) DO UPDATE
        SET leaf = :leaf, settings = :settings, draft = :draft, attached = :attached,
            edits = :edits, queued = :queued""",
        msgspec.structs.asdict(chat) | {name: json_text(getattr(chat, name)) for name in _AS_JSON},
    )
    save_summary(db, summarise(chat))


def save_summary(db: Connection, chat: ChatSummary) -> None:
    if not (row := db.execute("SELECT key, title FROM chats WHERE id = ?", (chat.id,)).fetchone()):
        return
    db.execute(
        """UPDATE chats SET title = :title, updated = :updated, pinned = :pinned,
        trashed = :trashed, model = :model, named = :named, project = :project,
        archived = :archived WHERE id = :id""",
        msgspec.structs.asdict(chat),
    )
    key, title = row
    if title != chat.title:
        db.execute(
            "REPLACE INTO title_terms (rowid, terms) VALUES (?, ?)",
            (key, search_terms.indexed(chat.title)),
        )


def with_tool(db: Connection, name: str) -> list[str]:
    """The ids of the chats that have this tool server on."""
    found = db.execute("SELECT id, settings FROM chats WHERE settings LIKE '%\"tools\"%'")
    return [chat for chat, settings in found if name in read_settings(settings).tools]


def delete_chat(db: Connection, chat: str) -> None:
    db.execute("DELETE FROM chats WHERE id = ?", (chat,))


def _summary(*row: Any) -> ChatSummary:
    chat, title, created, updated, pinned, trashed, model, named, project, archived = row
    return ChatSummary(
        chat,
        read_text(title),
        read_time(created),
        read_time(updated),
        bool(pinned),
        None if trashed is None else read_time(trashed),
        None if model is None else read_text(model),
        bool(named),
        None if project is None else read_text(project),
        bool(archived),
    )
