"""Builds a grammar in llguidance's Lark syntax, rule by rule."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from inglenook_engine.text.tool_calls.call_format import HOLE

_HOLES = {
    "id": r"/[A-Za-z0-9_.\-]{1,64}/",
    "n": "/[0-9]{1,4}/",
    "channel": '("commentary" | "analysis")',
    "key": r"/[\w\-]{1,64}/",
    "type": "/string|number|boolean|null|array|object/",
    "is_string": "/true|false/",
}
_MOST_TRACKED = 64
"""A rule's parameter has this many bits, one for each member that it keeps count of."""


class Lark:
    """Each method returns an expression, which may name the rules that it has added."""

    LINE_BREAK = "breaks?"

    def __init__(self, special: Mapping[str, int], enforceable: Callable[[str], bool]) -> None:
        """`special` gives tokens by spelling. `enforceable` judges a JSON schema's text."""
        self._special, self._enforceable = special, enforceable
        self._firsts = {spelling[0] for spelling in special}
        self._lengths = sorted({len(spelling) for spelling in special}, reverse=True)
        self._lines = [r"breaks: /\n[\n ]{0,8}/"]
        self._names: dict[str, str] = {}
        self._count = 0

    def grammar(self, start: str) -> str:
        return "\n".join([f"start: {start}", *self._lines])

    def reserve(self) -> str:
        self._count += 1
        return f"r{self._count}"

    def define(self, name: str, alternatives: Iterable[str]) -> None:
        self._lines.append(f"{name}: {_either(alternatives)}")

    def rule(self, alternatives: Iterable[str], options: str = "") -> str:
        body = f"{options}: {_either(alternatives)}"
        if body not in self._names:
            self._names[body] = self.reserve()
            self._lines.append(self._names[body] + body)
        return self._names[body]

    def json(self, schema: dict[str, Any], otherwise: dict[str, Any] | None = None) -> str:
        text = json.dumps(schema)
        if otherwise and schema != otherwise and not self._enforceable(text):
            text = json.dumps(otherwise)
        return self.rule([f"%json {text}"])

    def parts(self, text: str) -> list[str | int]:
        """The text, with each special token in place of its spelling."""
        parts: list[str | int] = []
        start = at = 0
        while at < len(text):
            lengths = self._lengths if text[at] in self._firsts else ()
            word = next((w for n in lengths if (w := text[at : at + n]) in self._special), "")
            if word:
                parts += text[start:at], self._special[word]
                start = at + len(word)
            at += len(word) or 1
        return [part for part in (*parts, text[start:]) if part != ""]

    def text(self, text: str) -> str:
        return _sequence(self.parts(text))

    def shape(self, shape: str, holes: Mapping[str, str] | None = None) -> str:
        """One variant of a shape. Its line breaks may be left out, since releases differ there."""
        items = []
        for index, part in enumerate(HOLE.split(shape)):
            if index % 2:
                items.append(_sequence([holes[part]]) if holes and part in holes else _HOLES[part])
            else:
                items.append(f" {self.LINE_BREAK} ".join(map(self.text, re.split(r"\n+", part))))
        return " ".join(items)

    def text_until(self, closes: str, then: str = "") -> str:
        """Any text, and then `closes`. Where that is only text, `then` must follow it."""
        first, *rest = parts = self.parts(closes)
        if isinstance(first, int):
            return f"/(?s:.*)/ {_sequence(parts)}"
        spelled = "".join(f"\\x{{{ord(each):x}}}" for each in (first if rest else first + then))
        text = f"/(?s:.*){spelled}/"
        return f"{text} {_sequence(rest)}" if rest else self.rule([text], "[lazy]")

    def list_of(self, item: str, comma: str, least: object, most: object) -> str:
        low = least if type(least) is int and 0 <= least <= 100 else 0
        high = most if type(most) is int and max(low, 1) <= most <= 100 else None
        count = f"{{{max(low - 1, 0)},{'' if high is None else high - 1}}}"
        items = item if high == 1 else f"{item} ({comma} {item}){count}"
        return self.rule([f'"[" ({items}){"" if low else "?"} "]"'])

    def any_order(
        self, members: Mapping[str, str], required: Sequence[str], other: str, comma: str
    ) -> str:
        """Each member at most once, each of `required` once, and any number of `other`."""
        keys = sorted(members, key=lambda key: key not in required)
        free = [*(members[key] for key in keys[_MOST_TRACKED:]), *filter(None, [other])]
        if not keys:
            item = self.rule(free)
            return f"({item} ({comma} {item})*)?" if free else ""
        needed = min(len(set(required)), _MOST_TRACKED)
        first, rest = self.reserve(), self.reserve()
        for name, lead in ((first, ""), (rest, comma)):
            ways = [f'"" %if is_ones([0:{needed}])' if needed else '""']
            ways += (f"{lead} {member} {rest}::_" for member in free)
            ways += (
                f"{lead} {members[key]} {rest}::set_bit({bit}) %if bit_clear({bit})"
                for bit, key in enumerate(keys[:_MOST_TRACKED])
            )
            self._lines.append(f"{name}::_ : " + "\n    | ".join(ways))
        return f"{first}::0x0"


def _either(alternatives: Iterable[str]) -> str:
    return " | ".join(dict.fromkeys(each.strip() or '""' for each in alternatives))


def _sequence(parts: Sequence[str | int]) -> str:
    return " ".join(
        f"<[{part}]>" if isinstance(part, int) else json.dumps(part, ensure_ascii=False)
        for part in parts
    )
