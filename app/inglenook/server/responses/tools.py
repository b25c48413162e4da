"""This protocol's three kinds of tool, each put to the model as a plain function."""

import json
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec
from msgspec import Raw, Struct

from inglenook.server.core.errors import ApiError
from inglenook.server.core.fields import NULL, ToolChoice, function_tool, hosted_tool, only_allowed
from inglenook_engine.requests import Tool

_ONE_TEXT = json.dumps(
    {
        "type": "object",
        "properties": {"input": {"type": "string"}},
        "required": ["input"],
        "additionalProperties": False,
    }
)
_CODEX_REMEDY = 'In Codex, set `web_search = "disabled"`.'


class _Grammar(Struct):
    syntax: str = ""
    definition: str = ""


class ToolDefinition(Struct):
    type: str
    name: str = ""
    namespace: str | None = None
    description: str | None = None
    parameters: Raw = NULL
    format: _Grammar | None = None
    tools: "list[ToolDefinition] | None" = None


class ToolSelection(ToolDefinition):
    """A `tool_choice` that names one tool, or lists those that are allowed."""

    mode: Literal["auto", "required"] = "auto"


class ClientTool(NamedTuple):
    """A tool as the client knows it."""

    name: str
    namespace: str | None = None
    custom: bool = False
    """A custom tool takes free text in place of JSON. The model gives it as `input`."""


class Toolset:
    def __init__(self) -> None:
        self._tools: list[Tool] = []
        self._for_client: dict[str, ClientTool] = {}

    def add(self, definitions: Iterable[ToolDefinition], namespace: str | None = None) -> None:
        for each in definitions:
            name = name_for_model(each.name, namespace)
            if each.type not in ("function", "custom", "namespace"):
                raise hosted_tool(each.type, _CODEX_REMEDY * each.type.startswith("web_search"))
            if not each.name:
                message = "A tool has no `name`. In this protocol it stands beside `type`."
                raise ApiError(message, param="tools")
            if each.type == "namespace":
                self.add(each.tools or (), name)
                continue
            if each.type == "custom":
                self._tools.append(Tool(name, _custom_description(each), _ONE_TEXT))
            else:
                self._tools.append(function_tool(name, each.description, each.parameters))
            self._for_client[name] = ClientTool(each.name, namespace, each.type == "custom")

    def chosen(
        self, choice: Literal["auto", "none", "required"] | ToolSelection
    ) -> tuple[tuple[Tool, ...], ToolChoice]:
        if isinstance(choice, str):
            return tuple(self._tools), choice
        if choice.type == "allowed_tools":
            names = {name_for_model(each.name, each.namespace) for each in choice.tools or ()}
            return only_allowed(self._tools, names), choice.mode
        if choice.type not in ("function", "custom"):
            raise hosted_tool(choice.type)
        return tuple(self._tools), Tool(name_for_model(choice.name, choice.namespace))

    def for_client(self, name: str) -> ClientTool:
        return self._for_client.get(name, ClientTool(name))


def name_for_model(name: str, namespace: str | None) -> str:
    return f"{namespace.rstrip('_')}__{name}" if namespace else name


def custom_arguments(text: str) -> str:
    return json.dumps({"input": text}, ensure_ascii=False)


def custom_input(arguments: str) -> str:
    """The text in a call to a custom tool, or all of the arguments if they are not as asked."""
    try:
        return msgspec.json.decode(arguments, type=dict[str, str])["input"]
    except (ValueError, KeyError):
        return arguments


def _custom_description(tool: ToolDefinition) -> str:
    lines = [tool.description or "", "Give the whole text as the string `input`."]
    if tool.format and tool.format.definition:
        lines += [f"It must fit this {tool.format.syntax} grammar:", tool.format.definition]
    return "\n".join(lines).strip()
