"""The records that the rest of the app sees: sources of tools, tools, and results."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, structs

from inglenook_engine.requests import Tool

PYTHON = "python"
FILES = "files"
BUILT_IN = (PYTHON, FILES)
"""The names of the built-in sources, which no server may take."""

MOST_CHARACTERS = 20_000
"""How much of a result's text is kept, unless the caller says otherwise."""


class Source(Struct, frozen=True):
    """Something that the user can turn on for a chat: a built-in tool or a server."""

    name: str
    kind: Literal["built-in", "program", "remote"]
    place: str
    """Where a call's arguments go, in words for the user."""
    enabled: bool = True


class ServerStatus(Struct, frozen=True):
    phase: Literal["stopped", "starting", "running", "failed"] = "stopped"
    problem: str = ""
    error_output: str = ""


class OfferedTool(Struct, frozen=True):
    name: str
    """The name that the model calls it by."""
    source: str
    own_name: str
    """The name that its server knows it by."""
    description: str
    parameters: str
    """Its JSON schema, as text."""
    fingerprint: str = ""
    """A hash of its description and of how its server is started or reached."""

    @property
    def for_model(self) -> Tool:
        return Tool(self.name, self.description, self.parameters)


class ToolOffer(Struct, frozen=True):
    tools: tuple[OfferedTool, ...] = ()
    problems: tuple[str, ...] = ()
    """For each source that was asked for and gave no tools, the reason, for the user."""


class ToolImage(Struct, frozen=True):
    media_type: str
    content: bytes


class ToolResult(Struct, frozen=True):
    text: str
    images: tuple[ToolImage, ...] = ()
    is_error: bool = False
    cut: int = 0
    """How many characters were left out. If any were, the last line of `text` says so."""


def only_built_in(sources: Iterable[str]) -> tuple[str, ...]:
    """What may stay on in settings from a file. Only the user turns a server on, since its first
    use starts a program."""
    return tuple(name for name in sources if name in BUILT_IN)


def bounded(result: ToolResult, most_characters: int = MOST_CHARACTERS) -> ToolResult:
    """`result` with the start of its text, if the whole is too long."""
    cut = len(result.text) - most_characters
    if cut <= 0:
        return result
    text = f"{result.text[:most_characters]}\n[{cut:,} more characters were left out.]"
    return structs.replace(result, text=text, cut=cut)
