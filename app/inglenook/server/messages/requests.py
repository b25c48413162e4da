"""Reads the body of a request to `/v1/messages`."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from inglenook.server.core.errors import ApiError, unsupported
from inglenook.server.core.fields import (
    NULL,
    AnswerFormat,
    CommonFields,
    StopStrings,
    ToolChoice,
    call_arguments,
    decode,
    effort_level,
    function_tool,
    hosted_tool,
    json_text,
    refuse,
)
from inglenook.server.core.images import from_base64, not_inline
from inglenook.server.core.job import Job
from inglenook.server.core.turns import Part, TurnBuilder, role_named
from inglenook.server.messages.replies import MessageEncoder
from inglenook_engine.requests import Request, Tool, ToolCall

_BILLING_LINE = re.compile(r"\Ax-anthropic-billing-header:(?: ?\w+=[^;\n]*;)*\s*")
"""Claude Code opens its system prompt with this. It is not meant for the model, and it changes
with each request, so the whole prompt would be read again each time."""
_REFUSED = {
    "mcp_servers": "This server runs no tools: connect to them in the client.",
    "container": "This server runs no code.",
}


class _Source(Struct):
    type: str
    data: str = ""
    content: "str | list[_Block]" = ""


class _Block(Struct):
    """The fields of every type of content block."""

    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Raw = NULL
    tool_use_id: str = ""
    tool_name: str = ""
    content: Raw = NULL
    is_error: bool | None = None
    source: _Source | str | None = None
    title: str | None = None
    context: str | None = None


class _Message(Struct):
    role: str
    content: str | list[_Block]


class _Tool(Struct):
    name: str = ""
    type: str | None = None
    description: str | None = None
    input_schema: Raw = NULL
    input_examples: list[Raw] | None = None


class _ToolChoice(Struct):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class _Thinking(Struct):
    type: str


class _OutputConfig(Struct):
    effort: Any = None
    format: AnswerFormat | None = None


class _Body(CommonFields, kw_only=True):
    messages: Annotated[list[_Message], Meta(min_length=1)]
    system: str | list[_Block] | None = None
    max_tokens: int | None = None
    stop_sequences: StopStrings | None = None
    tools: list[_Tool] | None = None
    tool_choice: _ToolChoice | None = None
    thinking: _Thinking | None = None
    output_config: _OutputConfig | None = None
    output_format: AnswerFormat | None = None
    """The earlier name of `output_config.format`."""
    mcp_servers: Any = None
    container: Any = None


def read_message(data: bytes) -> Job:
    body = decode(data, _Body)
    refuse(body, _REFUSED)
    builder = TurnBuilder()
    if system := [part for part in map(_without_billing, _parts(body.system)) if part]:
        builder.begin("system", system)
    for message in body.messages:
        _add_message(builder, message)
    output, choice = body.output_config or _OutputConfig(), body.tool_choice or _ToolChoice()
    answer_format = output.format or body.output_format or AnswerFormat()
    most = 1 if body.max_tokens == 0 else body.max_tokens  # The engine writes at least one token.
    request = Request(
        messages=builder.turns(),
        sampling=body.sampling(most, body.stop_sequences or ()),
        thinking=body.thinking is not None and body.thinking.type != "disabled",
        reasoning_effort=effort_level(output.effort),
        json_schema=answer_format.checked_schema("output_config.format.schema"),
        tools=tuple(map(_tool, body.tools or ())),
        tool_choice=_tool_choice(choice),
        parallel_tool_calls=not choice.disable_parallel_tool_use,
    )
    return Job(body.model, [[request]], bool(body.stream), partial(MessageEncoder, body.max_tokens))


def _add_message(builder: TurnBuilder, message: _Message) -> None:
    role = role_named(message.role, ("user", "assistant", "system"), "messages")
    if role == "system" and builder.last_role in ("user", "tool"):
        # Agents add a system note after each step. As a turn of its own, some templates would move
        # it to the top, and others would drop the reasoning before it. Both spoil the cache.
        role = builder.last_role
    if isinstance(message.content, str):
        builder.extend(role, [message.content])
        return
    # Templates need the results directly after their calls.
    for block in sorted(message.content, key=lambda block: block.type != "tool_result"):
        if block.type == "tool_result":
            parts = [*["Error:"] * bool(block.is_error), *_parts(_inner_content(block))]
            builder.begin("tool", parts, block.tool_use_id)
        elif block.type == "tool_use":
            call = ToolCall(block.id, block.name, call_arguments(block.input))
            builder.extend(role, calls=[call])
        elif block.type in ("thinking", "redacted_thinking"):
            builder.extend(role, reasoning=block.thinking)  # Only Anthropic can read the redacted.
        else:
            builder.extend(role, [*_parts([block])])


def _parts(content: str | list[_Block] | None) -> Iterator[Part]:
    for block in [_Block("text", content)] if isinstance(content, str) else content or ():
        source = block.source
        match block.type:
            case "text":
                yield block.text
            case "image" if isinstance(source, _Source) and source.type == "base64":
                yield from_base64(source.data, "messages")
            case "image":
                raise not_inline("messages", "in a `source` of the type base64.")
            case "tool_reference":
                yield f"The tool {block.tool_name} is available."
            case "search_result":
                yield from (text for text in (block.title, source) if isinstance(text, str))
                yield from _parts(_inner_content(block))
            case "document" if isinstance(source, _Source) and source.type in ("text", "content"):
                yield from filter(None, (block.title, block.context))
                yield from _parts(source.data or source.content)
            case "document":
                raise unsupported("A PDF or a linked document", "messages", "Send its text.")
            case other:
                raise unsupported(f"Content of the type {other[:40]!r}", "messages")


def _inner_content(block: _Block) -> str | list[_Block] | None:
    kind: Any = str | list[_Block] | None
    content: str | list[_Block] | None = decode(block.content, kind, "A block's `content`")
    return content


def _without_billing(part: Part) -> Part:
    return _BILLING_LINE.sub("", part) if isinstance(part, str) else part


def _tool(tool: _Tool) -> Tool:
    if tool.type not in (None, "custom"):
        raise hosted_tool(tool.type)
    if not tool.name:
        raise ApiError("A tool has no `name`. Give it one.", param="tools")
    examples = (f"Example input: {json_text(each)}" for each in tool.input_examples or ())
    description = "\n".join(filter(None, (tool.description, *examples)))
    return function_tool(tool.name, description, tool.input_schema)


def _tool_choice(choice: _ToolChoice) -> ToolChoice:
    if choice.type == "tool":
        return Tool(choice.name)
    return "required" if choice.type == "any" else choice.type
