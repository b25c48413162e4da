"""Deleting messages from a chat, and putting them back.

All that stays of a deleted message is its id and its parent's, in the `deleted_messages` table.
That keeps an import, or another process with an older copy of the chat, from storing it again.
"""

from collections.abc import Mapping, Sequence
from sqlite3 import Connection

from msgspec import Struct

from inglenook.chats.records import Message
from inglenook.chats.store import chat_rows, documents, images, message_rows
from inglenook.chats.store.archive import documents_of, images_of
from inglenook.chats.store.chat_rows import CHAT_KEY
from inglenook.clean_text import json_text
from inglenook.images.records import ImageData

_IDS = "(SELECT value FROM json_each(:ids))"


class TakenRows(Struct):
    """What a deletion took from the database besides the messages, which Undo needs."""

    keys: dict[str, int] = {}
    """By id, each message's row key, which orders it among its siblings."""
    prompts: list[tuple[int, str, int | None, str]] = []
    documents: dict[str, str] = {}
    images: list[ImageData] = []


def read(db: Connection, chat: str) -> dict[str, str | None]:
    """The id of each deleted message, with the parent that it had."""
    query = f"SELECT id, parent FROM deleted_messages WHERE chat = {CHAT_KEY}"
    return dict(db.execute(query, {"chat": chat}))


def forget(db: Connection, chat: str, messages: Sequence[Message]) -> None:
    """Let these messages be stored again."""
    values = {"chat": chat, "ids": json_text([message.id for message in messages])}
    db.execute(f"DELETE FROM deleted_messages WHERE chat = {CHAT_KEY} AND id IN {_IDS}", values)


def delete(
    db: Connection, chat: str, messages: Sequence[Message], later: Sequence[str], taken: TakenRows
) -> None:
    """Delete a message and any of those under it, which follow it in `messages`, into `taken`.

    `later` are the ids of the messages under it that stay. Their prompts quote it, so they go too.
    """
    names = [message.id for message in messages]
    values = {"chat": chat, "ids": json_text(names), "parent": messages[0].parent}
    own = f"WHERE chat = {CHAT_KEY} AND"
    db.execute(
        f"REPLACE INTO deleted_messages SELECT chat, id, parent FROM messages {own} id IN {_IDS}",
        values,
    )
    taken.keys = dict(
        db.execute(f"DELETE FROM messages {own} id IN {_IDS} RETURNING id, key", values)
    )
    db.execute(f"UPDATE messages SET parent = :parent {own} parent IN {_IDS}", values)
    # A prompt is emptied and not deleted, so that no new one takes its number before Undo.
    values["ids"], quoting = json_text([*names, *later]), f"{own} message IN {_IDS}"
    query = f"SELECT number, message, base, pieces FROM prompts {quoting}"
    taken.prompts = db.execute(query, values).fetchall()
    db.execute(f"UPDATE prompts SET base = NULL, pieces = '[]' {quoting}", values)
    _take_files(db, chat, messages, taken)


def restore(
    db: Connection,
    chat: str,
    messages: Sequence[Message],
    parents: Mapping[str, str | None],
    taken: TakenRows,
) -> None:
    """Undo `delete`. `parents` has the new parent of each message that is to move."""
    forget(db, chat, messages)
    message_rows.save_messages(db, chat, messages, keys=taken.keys)
    db.executemany(
        f"UPDATE messages SET parent = :parent WHERE chat = {CHAT_KEY} AND id = :id",
        ({"chat": chat, "id": name, "parent": parent} for name, parent in parents.items()),
    )
    db.executemany(
        f"""UPDATE prompts SET base = :base, pieces = :pieces
        WHERE chat = {CHAT_KEY} AND number = :number AND message = :message""",
        (
            {"chat": chat, "number": number, "message": message, "base": base, "pieces": pieces}
            for number, message, base, pieces in taken.prompts
        ),
    )
    documents.save(db, chat, taken.documents)
    images.save(db, chat, taken.images)


def _take_files(db: Connection, chat: str, messages: Sequence[Message], taken: TakenRows) -> None:
    """Copy the messages' files and images, and drop those that nothing else in the chat has."""
    texts = {file.document for message in messages for file in message.attachments}
    pictures = {image.id for message in messages for image in message.images}
    if not ((texts or pictures) and (record := chat_rows.read_chat(db, chat))):
        return
    taken.documents = documents.read(db, chat, texts)
    query = f"SELECT id, content, thumbnail FROM images WHERE id IN {_IDS}"
    taken.images = [ImageData(*row) for row in db.execute(query, {"ids": json_text([*pictures])})]
    rest = message_rows.read_messages(db, chat)
    for document in texts - documents_of(record, rest):
        documents.drop(db, chat, document)
    for image in pictures - images_of(record, rest).keys():
        images.drop(db, chat, image)
