"""Turns arguments that each have their own tags into JSON, as their text arrives."""

import html
import json
from typing import Any

import regex

from inglenook_engine.text.tool_calls.call_format import Tags
from inglenook_engine.text.tool_calls.cursor import (
    END,
    SPACE,
    Cursor,
    Emit,
    MalformedError,
    Match,
    Step,
    pattern,
    patterns_of,
    source_of,
)
from inglenook_engine.text.tool_calls.literals import escaped, parse_literal
from inglenook_engine.text.tool_calls.schemas import properties_of, type_of, types_of


def read_tagged(cursor: Cursor, emit: Emit, tags: Tags, tail: str, schema: Any) -> Step[None]:
    """Read up to `tail`, the shape that ends the call."""
    properties = properties_of(schema, schema)
    unseen, comma = dict.fromkeys(properties), ""
    emit("{")
    while opening := (yield from cursor.take(*patterns_of(tags.opens))):
        key = opening["key"] if opening["key"] in properties else html.unescape(opening["key"])
        unseen.pop(key, None)
        emit(f'{comma}"{escaped(key)}": ')
        comma = ", "
        types = _stated_types(opening) or types_of(properties.get(key), schema)
        if tags.margin:
            yield from cursor.take(pattern(r"\r?\n"))
        if types == {"string"}:
            emit('"')
            yield from _read_text(cursor, lambda s: emit(escaped(s)), tags, tail, list(unseen))
            emit('"')
        else:
            parts: list[str] = []
            yield from _read_text(cursor, parts.append, tags, tail, list(unseen))
            emit(_typed("".join(parts), types))
    emit("}")


def _stated_types(opening: Match) -> set[str]:
    stated = opening.groupdict()
    if stated.get("is_string") == "true" or stated.get("type") == "string":
        return {"string"}
    return {"any"} if stated.keys() & {"is_string", "type"} else set()


def _read_text(cursor: Cursor, emit: Emit, tags: Tags, tail: str, unseen: list[str]) -> Step[None]:
    """Read a value and its closing tag.

    Nothing in a value is escaped, so the tag closes it only if the call goes on properly after it.
    Where the tag was forgotten, an argument that is still to come ends it, or the end of the reply.
    """
    margin, closes = "\n?" * bool(tags.margin), source_of(tags.closes)
    if tags.verbatim and (yield from cursor.take_mark(tags.verbatim[0])):
        closes = regex.escape(tags.verbatim[1]) + closes
    follows = (source_of(tags.opens), source_of(tail.strip().partition("\n")[0]), END)
    ends = [pattern(f"{margin}{closes}(?P<then>{SPACE}{each})") for each in follows]
    if unseen:
        keys = "|".join(map(regex.escape, unseen))
        opens = source_of(tags.opens.replace("$key", END)).replace(END, f"(?:{keys})")
        # A lone tag may be quoted in the value, so it must also have its format's line breaks.
        before = "\n" if regex.fullmatch(r"\n.*", tags.opens) else ""
        after = r"\r?\n" if tags.margin else ""
        ends.append(pattern(f"{before}(?P<then>{opens}{after})"))
    ends.append(pattern(f"{margin}(?P<then>{source_of(tail)}{SPACE}{END})"))
    if not (end := (yield from cursor.until("\n<]", ends, emit))):
        raise MalformedError(tags.closes)
    cursor.text = cursor.text[end.start("then") :]


def _typed(text: str, types: set[str]) -> str:
    """The JSON for a bare value, which is a string unless it reads as a type that is allowed."""
    as_string = f'"{escaped(text)}"'
    try:
        literal = parse_literal(text)
        kind = type_of(value := json.loads(literal))
    except (MalformedError, ValueError):
        return as_string
    if kind == "string":
        return literal if "any" in types else as_string
    if types and "string" not in types:
        return literal
    # A string would do too, so nothing is repaired: `none` and `(1)` stay as they were written.
    if kind in ("array", "object"):
        exact = text.lstrip()[0] in "[{"
    else:
        exact = text.strip() in (str(value), json.dumps(value) if types else literal)
    allowed = not types or kind in types or (kind == "integer" and "number" in types)
    return literal if exact and allowed else as_string
