"""Short labels that tell compared chats apart: by model, or else by the settings that differ."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from inglenook.chats.records import Chat
from inglenook.chats.workspace import Workspace

LONGEST = 16
"""A sidebar row holds about 28 characters, and the title must start in it too."""

_WORD = re.compile(r"[^-_\s/:@]+")


def labels(workspace: Workspace, chats: Sequence[Chat]) -> list[str]:
    """A different label for each chat, with no more in it than it takes to tell them apart."""
    parts: list[list[str]] = [[] for _ in chats]
    traits = [[*_traits(workspace, chat), f"Pane {n}"] for n, chat in enumerate(chats, 1)]
    groups = [list(range(len(chats)))]
    for values in zip(*traits, strict=True):
        alike: dict[tuple[int, str], list[int]] = {}
        for group in groups:
            for index in group:
                alike.setdefault((group[0], values[index]), []).append(index)
                if others := {values[each] for each in group} - {values[index]}:
                    parts[index].append(shorten(values[index], others))
        groups = list(alike.values())
    return [", ".join(filter(None, each)) or "Default" for each in parts]


def shorten(text: str, others: set[str]) -> str:
    """The start of `text`, or its first word and the word at which it parts from `others`."""
    if len(text) <= LONGEST:
        return text
    shared = max(_shared_start(text, other) for other in others)
    words = [*_WORD.finditer(text)]
    if not (telling := next((word for word in words if word.end() > shared), None)):
        telling = words[-1] if words else None
    if not telling or len(telling[0]) > LONGEST:  # As in a script that has no spaces.
        start = max(0, shared - LONGEST // 2)
        return "…" * bool(start) + text[start : start + LONGEST]
    if telling.end() <= LONGEST:
        return text[: max(word.end() for word in words if word.end() <= LONGEST)]
    return f"{words[0][0][:LONGEST]}…{telling[0]}"


def _shared_start(text: str, other: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(text, other, strict=False)) if a != b)
    return next(differing, min(len(text), len(other)))


def _traits(workspace: Workspace, chat: Chat) -> Iterator[str]:
    """What may differ, the most telling first. A setting that is left alone gives ""."""
    name, settings = workspace.model_of(chat) or "", chat.settings
    model = workspace.models.library.named(name)
    yield model.title if model else name
    yield model.quantisation if model else ""
    yield name
    yield "" if settings.thinking else "No thinking"
    yield f"{settings.reasoning_effort} effort" if settings.reasoning_effort else ""
    for setting, value in asdict(settings.sampling).items():
        words = "temp" if setting == "temperature" else setting.replace("_", " ")
        shown = " ".join(" ".join(value).split()) if isinstance(value, tuple) else value
        yield "" if value in (None, ()) else f"{words} {shown}"
    yield " ".join(settings.system_prompt.split())
    yield " ".join(sorted(settings.tools))
    yield "JSON" if settings.json_schema else ""
    project = workspace.project(chat.project)
    yield project.name if project else ""
