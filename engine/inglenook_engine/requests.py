"""A request to a model: its messages, its sampling settings and its priority."""

import uuid
from enum import IntEnum
from typing import Annotated, Literal, Self, TypeVar, get_args

import msgspec
from msgspec import Meta, Struct, field

from inglenook_engine.errors import RequestError

T = TypeVar("T", bound=Struct)

MESSAGE_LIMIT = 4_000_000
"""The most bytes of UTF-8 in one message."""
MOST_LOGPROBS = 20
MOST_TOOLS = 512
ANY_OBJECT = '{"type": "object"}'
"""The schema for a reply that need only be a JSON object."""
Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)


class Tool(Struct, frozen=True):
    """A function that the model may ask its caller to run."""

    name: str
    description: str = ""
    parameters: str = ANY_OBJECT
    """The JSON schema of its arguments, as text."""


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str = "{}"
    """A JSON object, as text."""


class Image(Struct, frozen=True):
    """A picture in a turn. The model sees its pixels as stored, whatever its metadata says."""

    content: bytes
    """A PNG or JPEG file."""
    at: Annotated[int, Meta(ge=0)] = 0
    """How many characters of the turn's text come before it."""

    def __repr__(self) -> str:
        return f"Image(<{len(self.content):,} bytes>, at={self.at})"


class Turn(Struct, frozen=True):
    """One message, as the model is to see it."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    """The calls that follow an assistant's text. A `tool` turn must answer each."""
    call_id: str = ""
    """In a `tool` turn, the call whose result is the content."""
    images: tuple[Image, ...] = ()
    """For a user's turn or a tool's result. Those at the same place keep their order."""


class Sampling(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How tokens are chosen. None leaves a value to the model's file, or else to llama.cpp."""

    temperature: Annotated[float, Meta(ge=0, le=100)] | None = None
    top_k: Annotated[int, Meta(ge=0, lt=2**31)] | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    min_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    repeat_penalty: Annotated[float, Meta(gt=0, le=100)] | None = None
    presence_penalty: Annotated[float, Meta(ge=-100, le=100)] | None = None
    frequency_penalty: Annotated[float, Meta(ge=-100, le=100)] | None = None
    penalty_window: Annotated[int, Meta(ge=0, le=2**20)] | None = None
    seed: Annotated[int, Meta(ge=0, lt=2**32 - 1)] | None = None
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    stop: tuple[Annotated[str, Meta(min_length=1)], ...] = ()

    def over(self, defaults: Self) -> Self:
        """These values, with the unset ones taken from `defaults`."""
        return msgspec.structs.replace(defaults, **msgspec.to_builtins(self))

    def check(self) -> None:
        checked(self, "A sampling setting")


class Priority(IntEnum):
    """Lower values are served first."""

    VISIBLE = 0
    NORMAL = 1
    BACKGROUND = 2


class Request(Struct, frozen=True, kw_only=True):
    """A request for one reply."""

    messages: tuple[Turn, ...] = ()
    """If the last one is the assistant's, the model continues it."""
    raw_prompt: str | None = None
    """Used in place of `messages`, with no template. Control tokens in it take effect."""
    suffix: str | None = None
    """The text after a gap that follows `raw_prompt`. The model fills it. Both are plain text."""
    sampling: Sampling = Sampling()
    logit_bias: tuple[tuple[int, Annotated[float, Meta(ge=-100, le=100)]], ...] = ()
    """Pairs of one of this model's tokens and a number to add to its logit."""
    thinking: bool = True
    reasoning_effort: Effort | None = None
    """A model that lacks this level takes its nearest. None leaves it to the model."""
    json_schema: str | None = None
    """A JSON schema, as text, that the answer is made to fit. Reasoning is left free."""
    tools: tuple[Tool, ...] = ()
    tool_choice: Literal["auto", "none", "required"] | Tool = "auto"
    """Whether the model may, may not or must call a tool, or the one of `tools` that it must."""
    parallel_tool_calls: bool = True
    """Whether one reply may make several calls."""
    logprobs: int | None = None
    """Report each answer token's log-probability, with this many of the likeliest tokens."""
    priority: Priority = Priority.NORMAL
    chat: str | None = None
    """An id for its chat, by which `Connector.forget` finds the chat's cached prompts."""
    shared_text: str = ""
    """A passage of the prompt, up to whose end other chats' prompts are expected to be the same.

    A model that cannot rewind takes a checkpoint there, so that they need not prefill it again.
    """
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


def checked(record: T, what: str) -> T:
    """A copy with every field's type and range validated. `what` starts the error's message."""
    try:
        return msgspec.convert(msgspec.to_builtins(record, builtin_types=[bytes]), type(record))
    except (msgspec.ValidationError, TypeError) as error:
        raise RequestError(f"{what} is out of range: {error}.") from None


def check_message_size(text: str) -> None:
    if len(text) > MESSAGE_LIMIT or len(text.encode(errors="replace")) > MESSAGE_LIMIT:
        raise RequestError("The message is larger than the limit of 4 MB. Send a part of it.")
