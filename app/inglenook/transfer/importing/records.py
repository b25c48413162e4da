"""The plain records that every format yields, and the limits that they are held to."""

from msgspec import Struct

from inglenook.chats.records import MessageState

IMPORT_LIMIT = 4_000_000_000
"""Bytes of JSON in one import."""
CHAT_LIMIT = 200_000_000
"""Characters in one chat, which is the most that is held in memory."""
HIDDEN = "hidden"
"""The role of an entry that the other app did not show."""
NO_MESSAGES = "it has no messages"
TOO_LARGE = "it is larger than the limit of 200 MB for one chat"


class Node(Struct, frozen=True, kw_only=True):
    """One entry of another app's tree."""

    id: str
    parent: str | None
    role: str = ""
    """As the app names it, in lower case."""
    text: str = ""
    reasoning: str = ""
    created: float | None = None
    model: str = ""
    state: MessageState = "complete"
    step: bool = False
    """It is a part of a reply, which may go on in the node below."""
    chosen: bool = False
    """It is known to have been showing last, among its siblings."""


class ForeignChat(Struct, frozen=True, kw_only=True):
    """A chat as another app keeps it. Anything may be missing, and the links may be broken."""

    id: str = ""
    title: str = ""
    created: float | None = None
    updated: float | None = None
    pinned: bool = False
    model: str = ""
    system_prompt: str = ""
    nodes: list[Node]
    leaf: str = ""


class Skip(Struct, frozen=True):
    """A chat or a file that was not imported."""

    name: str
    reason: str

    def __str__(self) -> str:
        return f"Skipped “{self.name}”: {self.reason}."


class UnreadableError(Exception):
    """Its message is the reason for a skip."""
