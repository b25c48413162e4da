"""The step of a reply that holds one tool call, with the user's decision and the result."""

import json
import re
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from inglenook.documents.records import SourcePassage
from inglenook.images.records import ImageInfo

Decision = Literal["once", "always", "deny"]
CallState = Literal[
    "writing",
    "queued",
    "asking",
    "running",
    "done",
    "failed",
    "denied",
    "incomplete",
    "skipped",
    "stopped",
    "interrupted",
]
"""A call passes through the first four, and ends in one of the rest.

The model never finished writing an `incomplete` call, and a `skipped` one was never started. A
`stopped` or `interrupted` one was running at Stop or at a crash, so it may have taken effect.
"""

# Control characters, and all that Unicode lets a font draw as nothing ("default ignorable").
_HIDDEN = (
    "\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u2028-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
# Emoji, Persian and the scripts of India need a joiner or a selector after some characters.
_INVISIBLE = re.compile(
    f"(?P<spelling>[^\x00-\x7f{_HIDDEN}](?:\ufe0f?[\u200c\u200d]|\ufe0f))|[{_HIDDEN}]"
)


class CallStep(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="call"):
    id: str
    name: str
    """The name that the model called."""
    arguments: str = ""
    """JSON, exactly as the engine gave it, so that sending it back reuses the cache."""
    state: CallState
    parallel: bool = False
    """Whether the model made it together with the call before, without seeing that result."""
    source: str = ""
    """The server or built-in source. Empty for a tool that was not offered, or an imported call."""
    tool: str = ""
    """The name that the source knows the tool by."""
    place: str = ""
    """Where the arguments go, in words for the user."""
    host: str = ""
    """The other computer that they go to, if they leave this one."""
    decision: Decision | None = None
    """The user's answer. None if they were not asked."""
    result: str = ""
    cut: int = 0
    """How many characters of the result were left out."""
    images: tuple[ImageInfo, ...] = ()
    images_left_out: int = 0
    """How many more images the result had, which could not be read or were past the limit."""
    sources: tuple[SourcePassage, ...] = ()
    """The passages of attached files that the result quotes."""

    @property
    def argument_rows(self) -> list[tuple[str, str]]:
        """Each argument's name and value, for a person: invisible characters are spelled out."""
        with suppress(ValueError, RecursionError):
            if isinstance(values := json.loads(self.arguments or "{}"), dict):
                return [(spelled_out(name), _as_text(value)) for name, value in values.items()]
        return [("", spelled_out(self.arguments))]

    @property
    def argument_text(self) -> str:
        """The arguments as one text. Code, and a lone argument of many lines, need no name."""
        match self.argument_rows:
            case [(name, value)] if name in ("", "code") or "\n" in value:
                return value
            case rows:
                return "\n".join(f"{name}: {value}" for name, value in rows)

    @property
    def text(self) -> str:
        """What the unfolded step shows, which is what Find looks through."""
        return f"{self.argument_text}\n{self.result}"

    @property
    def has_ended(self) -> bool:
        return self.state not in ("writing", "queued", "asking", "running")

    def ended(self, how: Literal["stopped", "interrupted"]) -> "CallStep":
        """The call as it is left when its reply ends early."""
        match self.state:
            case "writing":
                return replace(self, state="incomplete")
            case "queued" | "asking":
                return replace(self, state="skipped")
            case "running":
                return replace(self, state=how)
        return self


def _as_text(value: object) -> str:
    plain = isinstance(value, str) and value.strip()
    return spelled_out(str(value) if plain else json.dumps(value, ensure_ascii=False))


def spelled_out(text: str) -> str:
    """The text, with an escape in place of each character that could not be seen."""
    return _INVISIBLE.sub(lambda found: found["spelling"] or ascii(found[0])[1:-1], text)
