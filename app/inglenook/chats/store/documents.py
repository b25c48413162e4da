"""The text of a chat's attachments. Messages and the draft refer to it by its id."""

from collections.abc import Iterable, Mapping
from sqlite3 import Connection

from inglenook.chats.store.chat_rows import CHAT_KEY


def save(db: Connection, chat: str, texts: Mapping[str, str]) -> None:
    db.executemany(
        "INSERT OR IGNORE INTO documents SELECT key, ?, ? FROM chats WHERE id = ?",
        ((document, text, chat) for document, text in texts.items()),
    )


def read(db: Connection, chat: str, documents: Iterable[str]) -> dict[str, str]:
    query = f"SELECT id, text FROM documents WHERE chat = {CHAT_KEY} AND id = :id"
    return dict(row for each in documents for row in db.execute(query, {"chat": chat, "id": each}))


def read_all(db: Connection, chat: str) -> dict[str, str]:
    query = f"SELECT id, text FROM documents WHERE chat = {CHAT_KEY} ORDER BY id"
    return dict(db.execute(query, {"chat": chat}))


def all_ids(db: Connection) -> set[str]:
    query = "SELECT id FROM documents UNION ALL SELECT id FROM project_documents"
    return {document for (document,) in db.execute(query)}


def drop(db: Connection, chat: str, document: str) -> None:
    query = f"DELETE FROM documents WHERE chat = {CHAT_KEY} AND id = :id"
    db.execute(query, {"chat": chat, "id": document})


def drop_unused(db: Connection, chat: str) -> None:
    db.execute(
        f"""DELETE FROM documents WHERE chat = {CHAT_KEY} AND id NOT IN (
            SELECT json_extract(value, '$.document') FROM json_each(
                (SELECT attached FROM chats WHERE id = :chat))
            UNION SELECT value FROM json_tree((SELECT queued FROM chats WHERE id = :chat))
            WHERE key = 'document'
            UNION SELECT json_extract(value, '$.document') FROM messages, json_each(attachments)
            WHERE chat = {CHAT_KEY}
        )""",
        {"chat": chat},
    )
