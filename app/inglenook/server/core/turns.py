"""Builds the engine's turns from a protocol's messages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from inglenook.server.core.errors import ApiError, unsupported
from inglenook_engine.requests import Image, ToolCall, Turn, check_message_size

Role = Literal["system", "user", "assistant", "tool"]
Part = str | bytes
"""Text, or an image file as the client sent it."""


@dataclass
class _Message:
    role: Role
    parts: list[Part] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    call_id: str = ""


class TurnBuilder:
    def __init__(self) -> None:
        self._messages: list[_Message] = []

    @property
    def last_role(self) -> Role | None:
        return self._messages[-1].role if self._messages else None

    def begin(self, role: Role, parts: Sequence[Part] = (), call_id: str = "") -> None:
        self._messages.append(_Message(role, [*parts], call_id=call_id))

    def extend(
        self,
        role: Role,
        parts: Sequence[Part] = (),
        reasoning: str = "",
        calls: Sequence[ToolCall] = (),
    ) -> None:
        """Add to the last turn if it has this role, and else to a new one.

        Two protocols send one reply as several items, which the model must see as it wrote them.
        """
        if self.last_role != role:
            self.begin(role)
        last = self._messages[-1]
        last.parts += parts
        last.reasoning += [reasoning] if reasoning else []
        last.calls += calls

    def turns(self) -> tuple[Turn, ...]:
        return tuple(map(_turn, self._messages))


def role_named(name: str, allowed: Sequence[Role], param: str) -> Role:
    """OpenAI's `developer` is taken as `system`."""
    for role in allowed:
        if role == ("system" if name == "developer" else name):
            return role
    raise ApiError(f"There is no role {name[:40]!r}. Use one of {', '.join(allowed)}.", param=param)


def _turn(message: _Message) -> Turn:
    texts: list[str] = []
    images, length = [], -1
    for part in message.parts:
        if isinstance(part, str):
            texts.append(part)
            length += 1 + len(part)
        else:
            images.append(Image(part, max(length, 0)))
    if images and message.role not in ("user", "tool"):
        remedy = "Put it in a user's message or a tool's result."
        raise unsupported(f"An image in the {message.role} role", "messages", remedy)
    content = "\n".join(texts)
    check_message_size(content)
    reasoning = "\n".join(message.reasoning)
    calls = tuple(message.calls)
    return Turn(message.role, content, reasoning, calls, message.call_id, images=tuple(images))
