"""Makes text from outside fit to store and to show on one line."""

import json
import re

import msgspec

from inglenook_engine.text.tokens import well_formed

LONGEST_NAME = 200
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def json_text(value: object) -> str:
    """A value as JSON. A lone surrogate in any of its strings becomes U+FFFD."""
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        return well_formed(json.dumps(msgspec.to_builtins(value), ensure_ascii=False))


def one_line(text: str) -> str:
    """Text as a title or a name: short, with single spaces and no control characters."""
    start = _CONTROL.sub(" ", text.lstrip()[: LONGEST_NAME * 10])
    return " ".join(well_formed(start).split())[:LONGEST_NAME]


def printable(text: str) -> str:
    """`text` with a space for each character that cannot be printed, line breaks included."""
    return "".join(character if character.isprintable() else " " for character in text)
