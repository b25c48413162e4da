"""Reads the body of a request to `/v1/responses`."""

from functools import partial
from typing import Any, Literal

from msgspec import Raw, Struct

from inglenook.server.core.errors import ApiError, unsupported
from inglenook.server.core.fields import (
    NULL,
    AnswerFormat,
    CommonFields,
    TopCount,
    call_arguments,
    decode,
    effort_level,
    may_call_several,
    refuse,
)
from inglenook.server.core.images import from_data_url
from inglenook.server.core.job import Job
from inglenook.server.core.turns import Part, TurnBuilder, role_named
from inglenook.server.responses.replies import ResponseEncoder
from inglenook.server.responses.tools import (
    ToolDefinition,
    ToolSelection,
    Toolset,
    custom_arguments,
    name_for_model,
)
from inglenook_engine.requests import Request, ToolCall

_SEND_HISTORY = (
    "This server stores nothing. Send the whole history in `input`: the earlier input, "
    "each response's `output` items, and then what is new. In most clients, set `store` to false."
)
_REFUSED = {
    "previous_response_id": _SEND_HISTORY,
    "conversation": _SEND_HISTORY,
    "prompt": "This server stores no prompts. Send `instructions`.",
    "background": "Use `stream` for a long reply.",
}
_ECHOED: dict[str, object] = {
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "reasoning": None,
    "temperature": None,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_p": None,
}
"""The fields that a response repeats from its request, with their defaults."""
_TEXT_TYPES = ("input_text", "output_text", "text", "refusal", "reasoning_text", "summary_text")


class _Part(Struct):
    type: str
    text: str = ""
    refusal: str = ""
    image_url: str | None = None


class _Item(Struct):
    """The fields of every type of input item."""

    type: str | None = None
    role: str | None = None
    content: str | list[_Part] | None = None
    summary: list[_Part] | None = None
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Raw = NULL
    input: str = ""
    output: Raw = NULL
    tools: list[ToolDefinition] | None = None


class _Reasoning(Struct):
    effort: Any = None
    summary: str | None = None


class _Text(Struct):
    format: AnswerFormat | None = None


class _CacheOptions(Struct):
    prewarm: bool | None = None


class _Body(CommonFields, kw_only=True):
    input: str | list[_Item] | None = None
    instructions: str | None = None
    max_output_tokens: int | None = None
    tools: list[ToolDefinition] | None = None
    tool_choice: Literal["auto", "none", "required"] | ToolSelection | None = None
    parallel_tool_calls: bool | None = None
    reasoning: _Reasoning | None = None
    text: _Text | None = None
    include: list[str] | None = None
    top_logprobs: TopCount | None = None
    prompt_cache_options: _CacheOptions | None = None
    previous_response_id: Any = None
    conversation: Any = None
    prompt: Any = None
    background: Any = None


def read_response(data: bytes) -> Job:
    body = decode(data, _Body)
    refuse(body, _REFUSED)
    remedy = "Every prompt is cached, so set `max_output_tokens` to 1."
    refuse(body.prompt_cache_options or _CacheOptions(), {"prewarm": remedy})
    builder, toolset = TurnBuilder(), Toolset()
    toolset.add(body.tools or ())
    if body.instructions:
        builder.begin("system", [body.instructions])
    given = body.input
    for item in [_Item(role="user", content=given)] if isinstance(given, str) else given or ():
        _add_item(builder, toolset, item)
    if not builder.last_role:
        raise ApiError("There is no `input`. Send a string or a list of items.", param="input")
    tools, choice = toolset.chosen(body.tool_choice or "auto")
    reasoning = body.reasoning or _Reasoning()
    answer_format = (body.text and body.text.format) or AnswerFormat()
    with_logprobs = "message.output_text.logprobs" in (body.include or ())
    request = Request(
        messages=builder.turns(),
        sampling=body.sampling(body.max_output_tokens),
        thinking=reasoning.effort != "none",
        reasoning_effort=effort_level(reasoning.effort),
        json_schema=answer_format.checked_schema("text.format.schema"),
        logprobs=body.top_logprobs or (0 if with_logprobs else None),
        tools=tools,
        tool_choice=choice,
        parallel_tool_calls=may_call_several(body.parallel_tool_calls, choice),
    )
    sent = {key: value for key, value in decode(data, dict[str, Raw]).items() if value != NULL}
    echoed = {key: decode(sent[key], object) if key in sent else _ECHOED[key] for key in _ECHOED}
    as_summary = reasoning.summary not in (None, "none")
    encoder = partial(ResponseEncoder, echoed, toolset, as_summary)
    return Job(body.model, [[request]], bool(body.stream), encoder)


def _add_item(builder: TurnBuilder, toolset: Toolset, item: _Item) -> None:
    match item.type or ("message" if item.role else "item_reference"):
        case "message":
            role = role_named(item.role or "", ("system", "user", "assistant"), "input")
            add = builder.extend if role == "assistant" else builder.begin
            add(role, _parts(item.content))
        case "reasoning":
            parts = item.content or item.summary or []
            text = parts if isinstance(parts, str) else "\n".join(part.text for part in parts)
            if text:  # Another provider's is encrypted, and has no text.
                builder.extend("assistant", reasoning=text)
        case "function_call":
            builder.extend("assistant", calls=[_call(item, call_arguments(item.arguments))])
        case "custom_tool_call":
            builder.extend("assistant", calls=[_call(item, custom_arguments(item.input))])
        case "function_call_output" | "custom_tool_call_output":
            kind: Any = str | list[_Part] | None
            output = decode(item.output, kind, "A call's `output`")
            builder.begin("tool", _parts(output), item.call_id or "")
        case "additional_tools":
            toolset.add(item.tools or ())
        case "item_reference":
            raise unsupported("A reference to an earlier item", "input", _SEND_HISTORY)
        case other:
            raise unsupported(f"An item of the type {other[:40]!r}", "input")


def _call(item: _Item, arguments: str) -> ToolCall:
    if not (item.call_id and item.name):
        raise ApiError("A call needs its `call_id` and its `name`. Give both.", param="input")
    return ToolCall(item.call_id, name_for_model(item.name, item.namespace), arguments)


def _parts(content: str | list[_Part] | None) -> list[Part]:
    return [content] if isinstance(content, str) else [*map(_part, content or ())]


def _part(part: _Part) -> Part:
    if part.type == "input_image":
        return from_data_url(part.image_url, "input")
    if part.type not in _TEXT_TYPES:
        raise unsupported(f"Content of the type {part.type[:40]!r}", "input", "Send it as text.")
    return part.text or part.refusal
