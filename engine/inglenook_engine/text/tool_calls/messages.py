"""Tools and calls as the JSON that templates and servers take, and shielded for a prompt."""

import json
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from inglenook_engine.errors import RequestError
from inglenook_engine.requests import Tool, ToolCall

Shield = Callable[[str], str]


def definition_of(tool: Tool) -> dict[str, Any]:
    schema = json.loads(tool.parameters)
    # Many templates, and some servers, fail on a schema that leaves these two out.
    schema |= {"type": schema.get("type", "object"), "properties": schema.get("properties", {})}
    function = {"name": tool.name, "description": tool.description, "parameters": schema}
    return {"type": "function", "function": function}


def call_as_json(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def prepare_for_template(messages: list[dict[str, Any]], as_text: bool) -> None:
    """Name each result's tool, and unless `as_text`, decode each call's arguments."""
    names = {}
    for message in messages:
        for call in message.get("tool_calls", ()):
            names[call["id"]] = call["function"]["name"]
            if not as_text:
                call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        if message.get("tool_call_id") in names:
            message["name"] = names[message["tool_call_id"]]


def shielded_tool(tool: Tool, shield: Shield) -> Tool:
    parameters = _shielded_json(tool.parameters, shield)
    return Tool(shield(tool.name), shield(tool.description), parameters)


def shielded_call(call: ToolCall, shield: Shield) -> ToolCall:
    """Arguments that are no JSON object are put inside one, since templates take nothing else."""
    arguments = call.arguments if call.arguments.strip() else "{}"
    try:
        readable = isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        readable = False
    if not readable:
        arguments = json.dumps({"unreadable": arguments}, ensure_ascii=False)
    return replace(call, name=shield(call.name), arguments=_shielded_json(arguments, shield))


def _shielded_json(text: str, shield: Shield) -> str:
    """Shield each decoded string, since a JSON escape can hide a control token's spelling."""

    def inside(value: Any) -> Any:
        if isinstance(value, dict):
            return {shield(key): inside(item) for key, item in value.items()}
        if isinstance(value, list):
            return [inside(item) for item in value]
        return shield(value) if isinstance(value, str) else value

    try:
        safe = inside(plain := json.loads(text))
    except RecursionError:
        raise RequestError("A tool's schema or a call is nested too deeply.") from None
    return text if safe == plain else json.dumps(safe, ensure_ascii=False)
