"""A whole chat in one record, for exports, imports and forks."""

from collections.abc import Iterable
from itertools import chain
from sqlite3 import Connection

from msgspec import Struct

from inglenook.chats.project import ProjectArchive
from inglenook.chats.records import Chat, Message
from inglenook.chats.store import chat_rows, documents, images, message_rows, project_rows, prompts
from inglenook.chats.store.prompts import StoredPrompt
from inglenook.images.records import ImageData, ImageInfo


class Archive(Struct, frozen=True):
    chat: Chat
    messages: list[Message]
    """The messages of every branch, in the order written."""
    prompts: list[StoredPrompt]
    documents: dict[str, str] = {}
    """The text of each attachment, by its id."""
    images: list[ImageData] = []
    project: ProjectArchive | None = None
    """The project that the chat is in."""


def documents_of(chat: Chat, messages: Iterable[Message]) -> set[str]:
    files = chain(chat.unsent_files, *(message.attachments for message in messages))
    return {file.document for file in files}


def images_of(chat: Chat, messages: Iterable[Message]) -> dict[str, ImageInfo]:
    """By id, the images of the unsent and sent files, and of tools' results."""
    found = [image for file in chat.unsent_files for image in file.images]
    found += (image for message in messages for image in message.images)
    return {image.id: image for image in found}


def read_archive(db: Connection, chat: str, with_project: bool = True) -> Archive | None:
    if stored := chat_rows.read_chat(db, chat):
        return Archive(
            stored,
            message_rows.read_messages(db, chat),
            prompts.read_all(db, chat),
            documents.read_all(db, chat),
            images.read_all(db, chat),
            project_rows.read_archive(db, stored.project) if with_project else None,
        )
    return None


def save_archive(db: Connection, archive: Archive) -> None:
    """Add a chat that the database does not have yet."""
    chat_rows.save_chat(db, archive.chat)
    message_rows.save_messages(db, archive.chat.id, archive.messages)
    prompts.add(db, archive.chat.id, archive.prompts)
    documents.save(db, archive.chat.id, archive.documents)
    images.save(db, archive.chat.id, archive.images)
    images.share(db, archive.chat.id, images_of(archive.chat, archive.messages))
