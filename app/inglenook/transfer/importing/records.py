"""The plain records that every format yields, and the limits that they are held to."""

from msgspec import Struct

from inglenook.chats.records import MessageState, Step

IMPORT_LIMIT = 4_000_000_000
"""The most bytes of JSON in one import."""
CHAT_LIMIT = 200_000_000
"""The most characters in one chat. Only one chat is parsed in memory at a time."""
HIDDEN = "hidden"
"""The role of an entry that the other app did not show."""
NO_MESSAGES = "it has no messages"
TOO_LARGE = "it is larger than the limit of 200 MB for one chat"


class Node(Struct, frozen=True, kw_only=True):
    """One entry of another app's tree."""

    id: str
    parent: str | None
    role: str = ""
    """The role as the other app names it, in lower case."""
    text: str = ""
    reasoning: str = ""
    steps: tuple[Step, ...] = ()
    """If the node has tool calls: all that it holds, in order. Otherwise empty."""
    images: tuple[str, ...] = ()
    """Where the export has each image that a placeholder marks. See `image_sources`."""
    answers: str | None = None
    """If the node is a tool's result: the id of its call, or "" for the nearest with no result."""
    created: float | None = None
    model: str = ""
    state: MessageState = "complete"
    step: bool = False
    """Whether this is one part of a reply, which may continue in its child node."""
    chosen: bool = False
    """Whether the other app last showed this node rather than its siblings."""


class ForeignProject(Struct, frozen=True, kw_only=True):
    """A project as another app keeps it. With no name, it only says that a chat is in one."""

    id: str
    name: str = ""
    created: float | None = None
    instructions: str = ""
    files: tuple[tuple[str, str], ...] = ()
    """The name and the text of each."""


class ForeignChat(Struct, frozen=True, kw_only=True):
    """A chat as another app keeps it. Anything may be missing, and the links may be broken."""

    id: str = ""
    title: str = ""
    created: float | None = None
    updated: float | None = None
    pinned: bool = False
    archived: bool = False
    project: ForeignProject | None = None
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
    """A file or chat cannot be read. The message is shown as the reason for skipping it."""
