"""Writes calls in a format, for a template that cannot, and for the example in a prompt."""

import json
from collections.abc import Sequence
from typing import Any

from inglenook_engine.requests import ToolCall
from inglenook_engine.text.tool_calls.call_format import HOLE, CallFormat, Notation, Tags, variants
from inglenook_engine.text.tool_calls.schemas import type_of


def write_calls(shapes: CallFormat, calls: Sequence[ToolCall], first: int = 0) -> str:
    """`first` is how many calls the chat had before these. Each call's arguments are an object."""
    shape = variants(shapes.call.replace("$object", shapes.envelope))[0]
    head, _, tail = shape.partition("$arguments")
    written = []
    for n, call in enumerate(calls, first):
        holes = {"name": call.name, "id": call.id, "n": str(n), "channel": "commentary"}
        arguments = _arguments(shapes.arguments, call.arguments)
        written.append(filled(head, holes) + arguments + filled(tail, holes))
    opens, between, closes = (variants(s)[0] for s in (shapes.opens, shapes.between, shapes.closes))
    return opens + between.join(written) + closes


def filled(shape: str, holes: dict[str, str]) -> str:
    """The shape with these holes filled. Other holes are left."""
    return HOLE.sub(lambda hole: holes.get(hole[1], hole[0]), shape)


def written_type(kind: str) -> dict[str, str]:
    """The holes that tell a tagged value's type."""
    return {"type": kind.replace("integer", "number"), "is_string": str(kind == "string").lower()}


def _arguments(notation: Notation | Tags, text: str) -> str:
    members: dict[str, Any] = json.loads(text)
    if isinstance(notation, Tags):
        return "".join(_tagged(notation, key, value) for key, value in members.items())
    if notation.language == "json":
        return text
    return _members(notation, members)


def _tagged(tags: Tags, key: str, value: Any) -> str:
    opens = filled(tags.opens, {"key": key} | written_type(type_of(value)))
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return opens + tags.margin + text + tags.margin + tags.closes


def _members(notation: Notation, members: dict[str, Any]) -> str:
    pairs = (key + notation.assign + literal(notation, value) for key, value in members.items())
    return notation.brackets[0] + notation.comma.join(pairs) + notation.brackets[1]


def literal(notation: Notation, value: Any) -> str:
    if notation.language == "python" and (value is None or isinstance(value, bool)):
        return repr(value)
    if notation.language == "gemma":
        if isinstance(value, str):
            return notation.quote + value + notation.quote
        if isinstance(value, dict):
            return _members(notation, value)
        if isinstance(value, list):
            return f"[{','.join(literal(notation, item) for item in value)}]"
    return json.dumps(value, ensure_ascii=False)
