"""Checks a request's tools and earlier calls, before any model sees them."""

import re

import msgspec

from inglenook_engine.errors import RequestError
from inglenook_engine.requests import MESSAGE_LIMIT, MOST_TOOLS, Request, Tool, check_message_size

NAME = re.compile(r"[\w.:/-]{1,128}")
"""What a tool's name may be. Many formats write it bare, so it cannot hold spaces or markup."""


def check_tools(request: Request) -> None:
    """Raise a RequestError that names the first fault. It is quick enough for the event loop."""
    tools, choice = request.tools, request.tool_choice
    if len(tools) > MOST_TOOLS:
        raise RequestError(f"There are {len(tools):,} tools, and the limit is {MOST_TOOLS}.")
    if sum(len(tool.description) + len(tool.parameters) for tool in tools) > MESSAGE_LIMIT:
        raise RequestError("The tools' definitions are larger than the limit of 4 MB. Offer fewer.")
    if tools and request.raw_prompt is not None:
        raise RequestError("A raw prompt cannot have tools. Send messages.")
    names: set[str] = set()
    for tool in tools:
        _check_tool(tool)
        if tool.name in names:
            raise RequestError(f"Two tools are named {tool.name}. Rename one.")
        names.add(tool.name)
    if isinstance(choice, Tool) and choice.name not in names:
        raise RequestError(f"The chosen tool {choice.name[:128]!r} is not among the tools.")
    if choice == "required" and not tools:
        raise RequestError("A tool call is required, but there are no tools. Offer one.")
    _check_turns(request)


def callable_tools(request: Request) -> tuple[Tool, ...]:
    """The tools that the request's choice lets the model call."""
    choice = request.tool_choice
    if isinstance(choice, Tool):
        return tuple(tool for tool in request.tools if tool.name == choice.name)
    return () if choice == "none" else request.tools


def must_call(request: Request) -> bool:
    return request.tool_choice not in ("auto", "none")


def constrains_answer(request: Request) -> bool:
    """Whether a grammar holds the answer from its start, and not only once a call opens."""
    return request.json_schema is not None or must_call(request)


def _check_tool(tool: Tool) -> None:
    if not NAME.fullmatch(tool.name):
        raise RequestError(
            f"A tool cannot be named {tool.name[:128]!r}. "
            "Use up to 128 letters, digits and the marks _ - . : /"
        )
    try:
        msgspec.json.decode(tool.parameters, type=dict[str, msgspec.Raw])
    except (ValueError, RecursionError) as error:
        raise RequestError(f"The schema of {tool.name} is not a JSON object ({error}).") from None


def _check_turns(request: Request) -> None:
    made: set[str] = set()
    for turn in request.messages:
        if turn.calls and turn.role != "assistant":
            raise RequestError(f"A {turn.role} message has tool calls. Only the assistant's can.")
        for call in turn.calls:
            check_message_size(call.arguments)
            made.add(call.id)
        if turn.role == "tool" and turn.call_id not in made:
            raise RequestError(f"A tool's result answers {turn.call_id[:80]!r}, which is no call.")
    if request.messages and request.messages[-1].calls:
        raise RequestError("The last message's tool calls have no results. Add one for each.")
