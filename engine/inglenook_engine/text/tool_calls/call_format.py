"""The description of how a family of models writes its calls.

A description is made of shapes: the exact text, with holes such as `$name`, and with `«` and `»`
around what may be left out. The parser, the grammar and the writer all work from these shapes.
"""

import re
from functools import cache
from itertools import product
from typing import Literal

from msgspec import Struct

HOLE = re.compile(r"\$(name|id|n|channel|key|type|is_string)\b")
"""`$n` is a number. `$type` is a value's JSON type, and `$is_string` is true or false."""


class Notation(Struct, frozen=True):
    """Arguments that are written like an object or a call in a programming language."""

    language: Literal["json", "python", "gemma"]
    brackets: str = "{}"
    assign: str = ": "
    comma: str = ", "
    quote: str = '"'
    loose: bool = True
    """Whether the model may choose to put a space after a comma or a colon, or not to."""


class Tags(Struct, frozen=True):
    """Arguments that each have their own tags. A string is written bare, and the rest as JSON."""

    shape: str
    """One argument, with `$key` and `$value`."""
    verbatim: tuple[str, str] | None = None
    """Marks that may stand around a string, and are no part of it."""

    @property
    def opens(self) -> str:
        return self.shape.partition("$value")[0].removesuffix(self.margin)

    @property
    def closes(self) -> str:
        return self.shape.partition("$value")[2].removeprefix(self.margin)

    @property
    def margin(self) -> str:
        """The line break on each side of a value, which is no part of it."""
        return "\n" if "\n$value\n" in self.shape else ""


JSON = Notation("json", loose=False)
LOOSE_JSON = Notation("json")
PYTHON = Notation("python", "()", "=")
GEMMA = Notation("gemma", assign=":", comma=",", quote='<|"|>')


class CallFormat(Struct, frozen=True):
    name: str
    call: str
    """One call. It has `$name` and `$arguments`, or else `$object`, which stands for `envelope`."""
    arguments: Notation | Tags = JSON
    opens: str = ""
    """What comes before all of a reply's calls."""
    between: str = ""
    closes: str = ""
    envelope: str = '{"name": "$name", "arguments": $arguments}'
    """A JSON object that holds the name and the arguments. Its keys are read in any order."""
    other_call: str = ""
    """A second shape that the family uses for a call."""
    lead: str = ""
    """What the model must write to get from the start of its answer to a call."""
    place: Literal["answer", "reasoning", "header"] = "answer"
    """Where a call may start: in the answer, in the reasoning too, or in a message's header."""
    signs: tuple[str, ...] = ()
    """Words by which the family's templates are known even if they print no calls."""
    call_id: str = "$id"
    """The form in which the template must be given an earlier call's id."""

    @property
    def calls(self) -> tuple[str, ...]:
        return (self.call, self.other_call) if self.other_call else (self.call,)

    @property
    def markup(self) -> str:
        """All of its fixed text, in which to look for a control token's spelling."""
        inner = self.arguments.shape if isinstance(self.arguments, Tags) else self.arguments.quote
        return "".join((self.opens, *self.calls, inner, self.between, self.closes))


@cache
def variants(shape: str) -> tuple[str, ...]:
    """Every way to write a shape, from the one with all of its optional parts."""
    parts = re.split("[«»]", shape)
    choices = [(part, "") if index % 2 else (part,) for index, part in enumerate(parts)]
    return tuple(map("".join, product(*choices)))


def head_and_tail(call: str) -> tuple[str, str, str]:
    """A call's shape before its `$arguments` or `$object`, that hole if any, and what follows."""
    return call.partition("$object" if "$object" in call else "$arguments")


@cache
def triggers(call_format: CallFormat) -> tuple[str, ...]:
    """The markers that open a reply's calls. "" means that a reply may just start with a call."""
    shapes = (call_format.opens,) if call_format.opens else call_format.calls
    starts = (re.split(r"[\n$]", text)[0] for shape in shapes for text in variants(shape))
    return tuple(dict.fromkeys(start.rstrip("[ ") for start in starts))
