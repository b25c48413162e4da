"""Reads the `messages` of a chat completion request."""

from typing import Any

from msgspec import Raw, Struct

from inglenook.server.core.errors import ApiError, unsupported
from inglenook.server.core.fields import NULL, call_arguments
from inglenook.server.core.images import from_data_url
from inglenook.server.core.turns import Part, TurnBuilder, role_named
from inglenook_engine.requests import ToolCall, Turn


class _ImageUrl(Struct):
    url: str | None = None


class _Part(Struct):
    type: str | None = None
    text: str | None = None
    refusal: str | None = None
    image_url: str | _ImageUrl | None = None


class _CalledFunction(Struct):
    name: str
    arguments: Raw = NULL


class _Call(Struct):
    id: str
    function: _CalledFunction


class ChatMessage(Struct):
    role: str
    content: str | list[_Part] | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    """vLLM's and Ollama's name for `reasoning_content`."""
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    function_call: Any = None
    audio: Any = None
    images: Any = None


def read_messages(messages: list[ChatMessage]) -> tuple[Turn, ...]:
    builder = TurnBuilder()
    for message in messages:
        _refuse_unsupported(message)
        role = role_named(message.role, ("system", "user", "assistant", "tool"), "messages")
        if role == "tool" and message.tool_call_id is None:
            raise ApiError("A tool's result has no `tool_call_id`. Give it.", param="messages")
        content = message.content or []
        parts: list[Part] = [content] if isinstance(content, str) else [*map(_part, content)]
        calls = [
            ToolCall(call.id, call.function.name, call_arguments(call.function.arguments))
            for call in message.tool_calls or ()
        ]
        reasoning = message.reasoning_content or message.reasoning
        builder.begin(role, call_id=message.tool_call_id or "")
        builder.extend(role, parts, reasoning if isinstance(reasoning, str) else "", calls)
    return builder.turns()


def _refuse_unsupported(message: ChatMessage) -> None:
    if message.role == "function" or message.function_call:
        remedy = "Send `tool_calls` and `tool` messages, which replaced them."
        raise unsupported("`function_call` with its result", "messages", remedy)
    if message.audio:
        raise unsupported("Audio", "messages")
    if message.images:
        raise unsupported("An image in `images`", "messages", "Send it as an `image_url` part.")


def _part(part: _Part) -> Part:
    if part.type == "image_url":
        image = part.image_url
        return from_data_url(image.url if isinstance(image, _ImageUrl) else image, "messages")
    if part.type and part.type not in ("text", "refusal"):
        raise unsupported(f"Content of the type {part.type[:40]!r}", "messages")
    if not part.type and part.text is None:
        raise unsupported("Content that is not text", "messages", "Give each part its `type`.")
    return part.text or part.refusal or ""
