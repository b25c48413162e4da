"""Queries on the `chats` table."""

from sqlite3 import Connection
from typing import Any

import msgspec

from inglenook import search_terms
from inglenook.chats.records import Chat, ChatSettings, ChatSummary
from inglenook.chats.store.database import json_text
from inglenook.documents.records import Attachment

CHAT_KEY = "(SELECT key FROM chats WHERE id = :chat)"
"""A subquery for the row key of the chat whose id is bound to `:chat`."""

_SUMMARY = "id, title, created, updated, pinned, trashed, model, named"
read_attachments = msgspec.json.Decoder(tuple[Attachment, ...]).decode


def summarise(chat: Chat) -> ChatSummary:
    return msgspec.convert(chat, ChatSummary, from_attributes=True)


def list_chats(db: Connection, limit: int = -1) -> list[ChatSummary]:
    """Pinned chats, then the newest. The trash is included."""
    found = db.execute(
        f"SELECT {_SUMMARY} FROM chats ORDER BY pinned DESC, updated DESC LIMIT ?", (limit,)
    )
    return [_summary(*row) for row in found]


def read_chat(db: Connection, chat: str) -> Chat | None:
    query = f"SELECT leaf, settings, draft, attached, {_SUMMARY} FROM chats WHERE id = ?"
    if not (row := db.execute(query, (chat,)).fetchone()):
        return None
    leaf, settings, draft, attached, *summary = row
    return Chat(
        leaf=leaf,
        settings=msgspec.json.decode(settings, type=ChatSettings),
        draft=draft,
        attached=read_attachments(attached),
        **msgspec.structs.asdict(_summary(*summary)),
    )


def save_chat(db: Connection, chat: Chat) -> None:
    db.execute(
        f"""INSERT INTO chats ({_SUMMARY}, leaf, settings, draft, attached)
        VALUES (:id, '', :created, :updated, 0, NULL, NULL, 0, :leaf, :settings, :draft, :attached)
        ON CONFLICT (id) DO UPDATE
        SET leaf = :leaf, settings = :settings, draft = :draft, attached = :attached""",
        msgspec.structs.asdict(chat)
        | {"settings": json_text(chat.settings), "attached": json_text(chat.attached)},
    )
    save_summary(db, summarise(chat))


def save_summary(db: Connection, chat: ChatSummary) -> None:
    if not (row := db.execute("SELECT key, title FROM chats WHERE id = ?", (chat.id,)).fetchone()):
        return
    db.execute(
        """UPDATE chats SET title = :title, updated = :updated, pinned = :pinned,
        trashed = :trashed, model = :model, named = :named WHERE id = :id""",
        msgspec.structs.asdict(chat),
    )
    key, title = row
    if title != chat.title:
        db.execute(
            "REPLACE INTO title_terms (rowid, terms) VALUES (?, ?)",
            (key, search_terms.indexed(chat.title)),
        )


def delete_chat(db: Connection, chat: str) -> None:
    db.execute("DELETE FROM chats WHERE id = ?", (chat,))


def _summary(*row: Any) -> ChatSummary:
    chat, title, created, updated, pinned, trashed, model, named = row
    return ChatSummary(chat, title, created, updated, bool(pinned), trashed, model, bool(named))
