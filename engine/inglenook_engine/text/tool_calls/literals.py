"""Turns a value in JSON, Python or Gemma's notation into JSON, as its text arrives.

One reader takes all three, which also mends the slips that have only one reading: single quotes,
`True`, a key with no quotes, a comma before a bracket, or a line break inside a string.
"""

import json
import math
import sys
from collections.abc import Callable
from typing import Any

import regex

from inglenook_engine.text.tool_calls.call_format import GEMMA
from inglenook_engine.text.tool_calls.cursor import (
    END,
    SPACE,
    Cursor,
    Emit,
    MalformedError,
    Step,
    finish,
    pattern,
)

_DEEPEST = 100
_QUOTES = (GEMMA.quote, '"""', "'''", '"', "'")
_WORDS = {"true": "true", "false": "false", "null": "null", "none": "null"}
_NUMBER = pattern(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_WORD = pattern(rf"{SPACE}([\w.+-]{{1,400}})(?P<then>[^\w.+-])")
_BARE_KEY = pattern(
    rf"{SPACE}([^\s:=,{{}}()\[\]<\"{END}][^\n:=,{{}}()<{END}]{{0,200}})(?P<then>[:=])"
)
_JSON_ESCAPE = pattern(r'\\(u[0-9a-fA-F]{4}|["\\/bfnrt])')
_PYTHON_ESCAPE = pattern(r"\\(?:x([0-9a-fA-F]{2})|U([0-9a-fA-F]{8})|')")


def escaped(text: str) -> str:
    """The text as it stands inside a JSON string."""
    return json.dumps(text, ensure_ascii=False)[1:-1]


def parse_literal(text: str) -> str:
    """The JSON for a whole value. It raises MalformedError if the text is anything else."""
    cursor, parts = Cursor(text + END), list[str]()
    finish(read_value(cursor, parts.append))
    if cursor.text.lstrip() != END:
        raise MalformedError("the end of the value")
    return "".join(parts)


def collect(read: Callable[[Cursor, Emit], Step[object]], cursor: Cursor) -> Step[Any]:
    """Read a whole value, and return it decoded."""
    parts: list[str] = []
    yield from read(cursor, parts.append)
    try:
        return json.loads("".join(parts))
    except ValueError:
        raise MalformedError("a shorter number") from None


def read_value(cursor: Cursor, emit: Emit, depth: int = 0) -> Step[None]:
    if depth > _DEEPEST:
        raise MalformedError("less nesting")
    mark = yield from cursor.take_mark("{", "[", "(", *_QUOTES)
    if mark == "{":
        yield from read_members(cursor, emit, "}", depth)
    elif mark in ("[", "("):
        emit("[")
        closes = "]" if mark == "[" else ")"
        yield from _read_items(cursor, emit, closes, lambda: read_value(cursor, emit, depth + 1))
        emit("]")
    elif mark:
        yield from _read_string(cursor, emit, mark)
    elif word := (yield from cursor.take(_WORD)):
        emit(_scalar(word[1]))
    else:
        raise MalformedError("a value")


def read_members(cursor: Cursor, emit: Emit, closes: str, depth: int = 0) -> Step[None]:
    """Read an object, or a call's keyword arguments, whose opening bracket has been consumed."""

    def member() -> Step[None]:
        yield from read_key(cursor, emit)
        emit(": ")
        yield from read_value(cursor, emit, depth + 1)

    emit("{")
    yield from _read_items(cursor, emit, closes, member)
    emit("}")


def read_key(cursor: Cursor, emit: Emit) -> Step[None]:
    if quote := (yield from cursor.take_mark(*_QUOTES)):
        yield from _read_string(cursor, emit, quote)
    elif bare := (yield from cursor.take(_BARE_KEY)):
        emit(f'"{escaped(bare[1].strip())}"')
    else:
        raise MalformedError("a key")
    if not (yield from cursor.take_mark(":", "=")):
        raise MalformedError("a colon")


def _read_items(
    cursor: Cursor, emit: Emit, closes: str, item: Callable[[], Step[None]]
) -> Step[None]:
    first = True
    while not (yield from cursor.take_mark(closes)):
        if not first:
            if not (yield from cursor.take_mark(",")):
                raise MalformedError(f"a comma or {closes}")
            if (yield from cursor.take_mark(closes)):
                return
            emit(", ")
        first = False
        yield from item()


def _read_string(cursor: Cursor, emit: Emit, quote: str) -> Step[None]:
    ends = [pattern(regex.escape(quote))]
    if quote != GEMMA.quote:  # Gemma's strings have no escapes.
        ends.append(pattern(r"\\"))
    emit('"')
    while end := (yield from cursor.until(quote[0] + "\\", ends, lambda s: emit(escaped(s)))):
        if end[0] == quote:
            cursor.text = cursor.text[len(quote) :]
            emit('"')
            return
        emit((yield from _read_escape(cursor)))
    raise MalformedError("a closing quote")


def _read_escape(cursor: Cursor) -> Step[str]:
    if found := (yield from cursor.take(_JSON_ESCAPE)):
        return found[0]
    if found := (yield from cursor.take(_PYTHON_ESCAPE)):
        code = int(found[1] or found[2] or "27", 16)
        return json.dumps(chr(code))[1:-1] if code <= sys.maxunicode else escaped(found[0])
    cursor.text = cursor.text[1:]
    return escaped("\\")  # As in Python, the backslash of an unknown escape such as \d is kept.


def _scalar(word: str) -> str:
    if _NUMBER.fullmatch(word):
        return word
    if word.lower() in _WORDS:
        return _WORDS[word.lower()]
    if regex.fullmatch(r"[+-]?([0-9]+\.[0-9]*|\.[0-9]+)", word) and math.isfinite(float(word)):
        return repr(float(word))
    raise MalformedError("a value")
