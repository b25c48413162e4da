"""What a protocol gives the core: the engine's requests, and an encoder for their events."""

import uuid
from collections.abc import Callable, Iterable
from typing import Protocol

import msgspec
from msgspec import Struct

from inglenook.server.core.errors import ApiError, Json
from inglenook_engine.events import Event, Logprob
from inglenook_engine.requests import Request


class TokenUsage(Struct, frozen=True):
    prompt: int
    cached: int
    """The part of `prompt` that needed no prefill."""
    completion: int


class ReplyEncoder(Protocol):
    """Puts events into a protocol's words. Bytes are server-sent events.

    It is fed the same events whether or not the client streams, so the two cannot disagree.
    """

    def feed(self, choice: int, event: Event) -> bytes: ...

    def keep_alive(self) -> bytes:
        """What to send in a long silence. It may come before any event."""

    def end(self, usage: TokenUsage) -> bytes: ...

    def fail(self, error: ApiError) -> bytes: ...

    def whole(self, usage: TokenUsage) -> Json:
        """The body for a client that does not stream."""


class Job(Struct, frozen=True):
    model: str | None
    prompts: list[list[Request]]
    """For each prompt, a request for each of its choices."""
    stream: bool
    encoder: Callable[[str], ReplyEncoder]
    """Makes the encoder, given the exact name of the model that answers."""


def data_event(data: Json) -> bytes:
    return b"data: %b\n\n" % msgspec.json.encode(data)


def named_event(data: Json) -> bytes:
    return b"event: %b\n%b" % (data["type"].encode(), data_event(data))


def new_id(prefix: str) -> str:
    return f"{prefix}{uuid.uuid4().hex}"


def token_logprobs(tokens: Iterable[Logprob]) -> list[Json]:
    """In the shape that OpenAI's chat completions and responses share."""
    return [{**_token(each), "top_logprobs": [*map(_token, each.top)]} for each in tokens]


def spelling(token: Logprob) -> str:
    return token.piece.decode(errors="backslashreplace")


def _token(token: Logprob) -> Json:
    return {"token": spelling(token), "logprob": token.logprob, "bytes": list(token.piece)}
