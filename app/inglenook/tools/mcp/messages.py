"""What the app and a server's helper process send each other."""

from msgspec import Struct

from inglenook.tools.records import ToolResult


class ListedTool(Struct, frozen=True):
    name: str
    description: str
    parameters: str
    digest: str
    """A hash of all that the server says about the tool."""


class ListTools(Struct, frozen=True):
    id: int


class CallTool(Struct, frozen=True):
    id: int
    name: str
    arguments: dict[str, object]
    most_characters: int


class CancelRequest(Struct, frozen=True):
    id: int


class Answer(Struct, frozen=True):
    id: int
    tools: tuple[ListedTool, ...] = ()
    result: ToolResult = ToolResult("")
    problem: str = ""


class Spawned(Struct, frozen=True):
    """The server's program has started, as the leader of a new process group."""

    pid: int


class ErrorOutput(Struct, frozen=True):
    text: str
    """The end of what the program has written to standard error."""


class Ended(Struct, frozen=True):
    """The helper's last message."""

    cause: str
