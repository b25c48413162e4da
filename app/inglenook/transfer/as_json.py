"""A chat as JSON: the whole tree, with all that an import needs to give it back."""

import msgspec
from msgspec import Struct

from inglenook.chats.records import Chat, Message
from inglenook.chats.store.archive import Archive
from inglenook.chats.store.prompts import StoredPrompt

FORMAT = "inglenook.chat"
VERSION = 1


class Export(Struct, frozen=True):
    format: str
    version: int
    chat: Chat
    messages: list[Message]
    """Flat, with links to parents, so that no reader has to recurse on a chat's depth."""
    prompts: list[StoredPrompt]
    documents: dict[str, str] = {}
    """The text of each attachment, by its id."""


def as_json(archive: Archive) -> str:
    export = Export(
        FORMAT, VERSION, archive.chat, archive.messages, archive.prompts, archive.documents
    )
    return msgspec.json.format(msgspec.json.encode(export)).decode() + "\n"
