"""Writes the grammar that holds a reply's calls to the offered names and their schemas.

It is in llguidance's Lark syntax. What it cannot express is left free, and is checked afterwards.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from inglenook_engine.requests import Tool
from inglenook_engine.text.tool_calls.call_format import (
    LOOSE_JSON,
    CallFormat,
    Notation,
    Tags,
    variants,
)
from inglenook_engine.text.tool_calls.lark import Lark
from inglenook_engine.text.tool_calls.schemas import (
    branches_of,
    choices_of,
    properties_of,
    resolved,
    types_of,
)
from inglenook_engine.text.tool_calls.writer import filled, literal, written_type

_DEEPEST = 16
_SCALAR_KEYWORDS = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
_PYTHON_STRING = r"""/"([^"\\\n]|\\[^\n])*"|'([^'\\\n]|\\[^\n])*'/"""
_ANY_TYPE = ["string", "number", "boolean", "null", "array", "object"]


def calls_rule(
    lark: Lark, shapes: CallFormat, tools: Sequence[Tool], *, parallel: bool, forced: bool
) -> str:
    """The rule for a reply's calls, from their trigger, or if `forced` from the answer's start."""
    values = _Values(lark, shapes.arguments)
    calls = []
    for tool in tools:
        arguments = values.arguments(json.loads(tool.parameters))
        for shape in shapes.calls:
            for text in variants(shape.replace("$object", shapes.envelope)):
                head, body, tail = filled(text, {"name": tool.name}).partition("$arguments")
                if body:
                    calls.append(f"{lark.shape(head)} {arguments} {lark.shape(tail)}")
    call = lark.rule(calls)

    def either(shape: str, only_first: bool = False) -> str:
        return lark.rule(map(lark.shape, variants(shape)[: 1 if only_first else None]))

    more = f"({either(shapes.between)} {call})*" if parallel else ""
    lead = either(shapes.lead) if forced else ""
    opens, closes = either(shapes.opens, forced), either(shapes.closes, forced)
    # A model that writes a line break after its last call must not be driven into one more.
    end = lark.LINE_BREAK if "\n" in shapes.between and not shapes.closes else ""
    return lark.rule([f"{lead} {opens} {call} {more} {closes} {end}"])


class _Values:
    """The rules for values in one notation."""

    def __init__(self, lark: Lark, notation: Notation | Tags) -> None:
        self._lark = lark
        self._tags = notation if isinstance(notation, Tags) else None
        self._notation = notation if isinstance(notation, Notation) else LOOSE_JSON
        self._root: Any = {}
        self._named: dict[int, tuple[Any, str]] = {}
        """The rule of each schema that was met, by its `id`. It ends a `$ref`'s cycle."""
        self._any = lark.reserve()
        self._comma = self._mark(self._notation.comma)
        lark.define(self._any, [self._typed(kind, {}, 0) for kind in _ANY_TYPE])

    def arguments(self, schema: Any) -> str:
        self._root = schema
        schema = resolved(schema, schema)
        if self._tags:
            return self._members(schema, self._tagged, "")
        opens, closes = map(json.dumps, self._notation.brackets)
        bare = self._notation.language != "json"
        members = self._members(schema, partial(self._member, depth=0, bare=bare), self._comma)
        return self._lark.rule([f"{opens} {members} {closes}"])

    def _members(
        self, schema: dict[str, Any], member: Callable[[str | None, Any], str], comma: str
    ) -> str:
        """An object's members in any order, since a model may think of them in any."""
        properties = properties_of(schema, self._root)
        listed = schema.get("required")
        required = [key for key in listed if isinstance(key, str)] if type(listed) is list else []
        members = {key: member(key, properties.get(key)) for key in (*properties, *required)}
        extra = schema.get("additionalProperties", "properties" not in schema)
        elsewhere = schema.keys() & {"patternProperties", "allOf", "anyOf", "oneOf", "if"}
        other = member(None, {} if elsewhere else extra) if elsewhere or extra is not False else ""
        return self._lark.any_order(members, required, other, comma)

    def _member(self, key: str | None, schema: Any, depth: int, bare: bool) -> str:
        notation = self._notation
        assign = self._mark(notation.assign if bare else ": ")
        if key is None:
            name = r"/[\w-]+/" if bare else self._lark.json({"type": "string"})
        else:
            name = json.dumps(key if bare else json.dumps(key, ensure_ascii=False))
        return f"{name} {assign} {self._value(schema, depth + 1)}"

    def _tagged(self, key: str | None, schema: Any) -> str:
        assert self._tags
        lark, tags = self._lark, self._tags
        types = types_of(schema, self._root)
        holes = {} if key is None else {"key": key}
        stated = [written_type(kind) for kind in sorted(types)] or [{}]
        opens = lark.rule(lark.shape(tags.opens, holes | each) for each in stated)
        margin, closes = lark.text(tags.margin), lark.text(tags.margin + tags.closes)
        choices = choices_of(resolved(schema, self._root))
        if choices and all(isinstance(choice, str) and choice for choice in choices):
            return f"{opens} {margin} {lark.rule(map(lark.text, choices))} {closes}"
        if types and "string" not in types:
            return f"{opens} {margin} {self._value(schema, 1)} {closes}"
        # Where a line break follows each closing tag, the tag may be text if none does.
        return f"{opens} {lark.text_until(tags.closes, tags.margin)}"

    def _value(self, schema: Any, depth: int) -> str:
        schema = resolved(schema, self._root)
        if not schema or depth > _DEEPEST:
            return self._any
        if id(schema) in self._named:
            return self._named[id(schema)][1]
        named = schema.get("type")
        kinds = [k for k in (named if isinstance(named, list) else [named]) if isinstance(k, str)]
        if choices := choices_of(schema):
            return self._lark.rule(self._lark.text(literal(self._notation, c)) for c in choices)
        if len(kinds) == 1 and kinds[0] not in ("object", "array"):
            return self._typed(kinds[0], schema, depth)
        name = self._lark.reserve()
        self._named[id(schema)] = schema, name
        ways = [self._typed(kind, schema, depth) for kind in kinds]
        ways = ways or [self._value(branch, depth + 1) for branch in branches_of(schema)]
        self._lark.define(name, ways or [self._any])
        return name

    def _typed(self, kind: str, schema: dict[str, Any], depth: int) -> str:
        lark, language = self._lark, self._notation.language
        if kind == "object":
            bare = language == "gemma"
            members = self._members(
                schema, partial(self._member, depth=depth, bare=bare), self._comma
            )
            return f'"{{" {members} "}}"'
        if kind == "array":
            item = self._value({} if "prefixItems" in schema else schema.get("items"), depth + 1)
            return lark.list_of(item, self._comma, schema.get("minItems"), schema.get("maxItems"))
        if kind in ("boolean", "null"):
            values = [True, False] if kind == "boolean" else [None]
            words = {w for v in values for w in (json.dumps(v), literal(self._notation, v))}
            return lark.rule(map(json.dumps, sorted(words)))
        if kind == "string" and language == "python":
            return _PYTHON_STRING
        if kind == "string" and language == "gemma":
            return f"{lark.text(self._notation.quote)} {lark.text_until(self._notation.quote)}"
        if kind not in ("string", "number", "integer"):
            return self._any
        keywords = _SCALAR_KEYWORDS["string" if kind == "string" else "number"]
        limits = {key: schema[key] for key in keywords if key in schema}
        return lark.json({"type": kind} | limits, otherwise={"type": kind})

    def _mark(self, text: str) -> str:
        return f"/{text.strip()} ?/" if self._notation.loose else json.dumps(text)
