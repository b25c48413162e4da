"""Finds how a chat template is told whether to reason and how hard, by rendering it."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from inglenook_engine.errors import RequestError
from inglenook_engine.requests import EFFORTS, Effort

Variables = dict[str, Any]
Render = Callable[[Variables], str | None]
"""Gives the prompt of a sample chat with these variables, or None if the template refuses them."""

USUAL_EFFORTS: tuple[Effort, ...] = ("low", "medium", "high")
"""The levels to offer where any word would be accepted."""
_SWITCHES: tuple[tuple[Variables, Variables], ...] = (
    ({"enable_thinking": True}, {"enable_thinking": False}),
    ({"thinking": True}, {"thinking": False}),  # Granite, Kimi
    ({}, {"disable_reasoning": True}),  # Muse Spark
    ({}, {"thinking_mode": "disabled"}),  # MiniMax
    ({}, {"thinking_budget": 0}),  # Seed
    ({}, {"reasoning_effort": "none"}),  # Cohere, Inkling
    ({"reasoning_effort": "high"}, {"reasoning_effort": "no_think"}),  # Hunyuan
)
"""The variables that turn reasoning on and off. The first pair that a template obeys is used."""
_EFFORT_NAMES = ("reasoning_effort", "thinking_effort", "reasoning_strength")
_NO_LEVEL = "unheardof"


def nearest(wanted: Effort, levels: Sequence[Effort]) -> Effort:
    """The level that is closest to `wanted`. Of two that are as close, the higher."""
    if wanted not in EFFORTS:
        raise RequestError(f"{wanted!r} is no reasoning effort. Use {', '.join(EFFORTS)}.")
    rank = EFFORTS.index
    return min(levels, key=lambda level: (abs(rank(level) - rank(wanted)), -rank(level)))


class ThinkingControls:
    """The variables by which one template takes a request's `thinking` and `reasoning_effort`."""

    def __init__(self, source: str, render: Render) -> None:
        on, off = _find_switch(source, render)
        self._on, self._off = {"enable_thinking": True} | on, {"enable_thinking": False} | off
        self._effort_name = next((name for name in _EFFORT_NAMES if _names(source, name)), "")
        self.efforts: tuple[Effort, ...] = ()
        """The levels that the template tells apart, from the lowest."""
        if name := self._effort_name:
            self.efforts = _find_efforts(source, lambda word: render(self._on | {name: word}))

    def variables(self, thinking: bool, effort: Effort | None) -> Variables:
        level = (
            {self._effort_name: nearest(effort, self.efforts)} if effort and self.efforts else {}
        )
        return self._on | level if thinking else level | self._off


def _names(source: str, variable: str) -> bool:
    return bool(re.search(rf"\b{variable}\b", source))


def _quotes(source: str, word: str) -> bool:
    return f"'{word}'" in source or f'"{word}"' in source


def _find_switch(source: str, render: Render) -> tuple[Variables, Variables]:
    for on, off in _SWITCHES:
        [(name, value)] = off.items()
        # Some templates print any word that they are given, so the word must be their own.
        if _names(source, name) and (not isinstance(value, str) or _quotes(source, value)):
            prompts = {render(on), render(off)}
            if len(prompts) == 2 and None not in prompts:
                return on, off
    return {}, {}


def _find_efforts(source: str, render: Callable[[str], str | None]) -> tuple[Effort, ...]:
    fallback = render(_NO_LEVEL)
    if fallback and _NO_LEVEL in fallback.lower():
        return tuple(each for each in EFFORTS if each in USUAL_EFFORTS or _quotes(source, each))
    by_prompt: dict[str, list[Effort]] = {}
    for level in EFFORTS:
        if (prompt := render(level)) is not None:
            by_prompt.setdefault(prompt, []).append(level)
    if fallback in by_prompt:
        # These levels are all ignored. The prompt that they get is the template's default, which
        # counts as the level that it names, or else as "medium".
        ignored = by_prompt.pop(fallback)
        named = [level for level in ignored if _quotes(source, level)]
        if default := named or [level for level in ignored if level == "medium"]:
            by_prompt[fallback] = default
    levels = [nearest("medium", alike) for alike in by_prompt.values()]
    return tuple(sorted(levels, key=EFFORTS.index)) if len(levels) > 1 else ()
