"""Queries on images, which are stored once by hash, and go with the last chat that holds them."""

import json
from collections.abc import Collection, Iterable
from sqlite3 import Connection
from typing import Literal

from inglenook.chats.store.chat_rows import CHAT_KEY
from inglenook.images.records import ImageData

Part = Literal["content", "thumbnail"]


def save(db: Connection, chat: str, images: Collection[ImageData]) -> None:
    db.executemany(
        "INSERT OR IGNORE INTO images SELECT ?, ?, ? FROM chats WHERE id = ?",
        ((image.id, image.thumbnail, image.content, chat) for image in images),
    )
    share(db, chat, (image.id for image in images))


def share(db: Connection, chat: str, ids: Iterable[str]) -> None:
    """Let a chat hold images that are stored already."""
    db.executemany(
        """INSERT OR IGNORE INTO chat_images SELECT chats.key, images.id FROM chats, images
        WHERE chats.id = ? AND images.id = ?""",
        ((chat, image) for image in ids),
    )


def read(db: Connection, image: str, part: Part) -> bytes | None:
    row = db.execute(f"SELECT {part} FROM images WHERE id = ?", (image,)).fetchone()
    return row[0] if row else None


def read_all(db: Connection, chat: str) -> list[ImageData]:
    found = db.execute(
        f"""SELECT id, content, thumbnail FROM chat_images JOIN images ON id = image
        WHERE chat = {CHAT_KEY} ORDER BY image""",
        {"chat": chat},
    )
    return [ImageData(*row) for row in found]


def drop(db: Connection, chat: str, image: str) -> None:
    query = f"DELETE FROM chat_images WHERE chat = {CHAT_KEY} AND image = :image"
    db.execute(query, {"chat": chat, "image": image})


def keep_only(db: Connection, chat: str, ids: Collection[str]) -> None:
    db.execute(
        f"""DELETE FROM chat_images WHERE chat = {CHAT_KEY}
        AND image NOT IN (SELECT value FROM json_each(:ids))""",
        {"chat": chat, "ids": json.dumps(list(ids))},
    )
