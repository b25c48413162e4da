"""Reshape a chat into turns that a strict template takes, without losing any text."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from inglenook_engine.requests import Turn
from inglenook_engine.text.tool_calls.messages import call_as_json


class TemplateRules(Struct, frozen=True, kw_only=True):
    """Which orders of turns a template accepts, and prints in full."""

    first_system: bool = True
    later_system: bool = True
    any_order: bool = True
    """If False, the user must speak first, and the user and the assistant must alternate."""


def probe_rules(renders: Callable[[Sequence[Turn]], bool]) -> TemplateRules:
    """Find the rules by rendering small chats, since some templates drop turns in silence."""

    def takes(*roles: str) -> bool:
        return renders([Turn(role, f"Sample{n}") for n, role in enumerate(roles)])  # type: ignore[arg-type]

    return TemplateRules(
        first_system=takes("system", "user"),
        later_system=takes("system", "system", "user", "assistant", "system", "user"),
        any_order=takes("assistant", "user", "user", "assistant", "assistant", "user"),
    )


def adapt_turns(turns: Sequence[Turn], rules: TemplateRules) -> list[Turn]:
    """Merge turns, and make system turns the user's, as far as `rules` require."""
    groups: list[list[Turn]] = []
    joins_next = False
    for turn in turns:
        previous = groups[-1][0].role if groups else None
        joins, joins_next = joins_next, False
        if turn.role == "system":
            leading = previous is None or (previous == "system" and len(groups) == 1)
            if not (rules.first_system if leading else rules.later_system):
                turn, joins_next = replace(turn, role="user"), True
            joins = joins_next or not rules.later_system
        elif not rules.any_order and turn.role != "tool":
            joins = True
            if turn.role == "assistant" and previous in (None, "system"):
                groups.append([Turn("user", "")])
        if joins and turn.role == previous:
            groups[-1].append(turn)
        else:
            groups.append([turn])
    if all(group[0].role == "system" for group in groups):
        groups.append([Turn("user", "")])
    return [_merged(group) for group in groups]


def _merged(turns: list[Turn]) -> Turn:
    return replace(
        turns[0],
        content="\n\n".join(turn.content for turn in turns if turn.content),
        reasoning="\n\n".join(turn.reasoning for turn in turns if turn.reasoning),
        calls=tuple(call for turn in turns for call in turn.calls),
    )


def as_message(turn: Turn) -> dict[str, Any]:
    """The turn as a chat message, with its content and every other field that is set.

    Reasoning is left to the caller, since templates and servers want it under different keys.
    """
    fields = asdict(replace(turn, reasoning="", calls=(), call_id=""))
    fields |= {"tool_calls": [*map(call_as_json, turn.calls)], "tool_call_id": turn.call_id}
    return {name: value for name, value in fields.items() if value or name == "content"}
