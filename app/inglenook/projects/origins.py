"""Where each of a chat's settings comes from."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec

from inglenook.chats.chats import Chats
from inglenook.chats.records import Chat, ChatSettings
from inglenook_engine.requests import Sampling

Source = Literal["chat", "preset", "project", "model", "built in"]
"""`model` is a value that the user gave the model. `built in` is the model's file's, or ours."""


class Origin(NamedTuple):
    value: Any
    source: Source
    name: str = ""
    """The name of the preset, the project or the model."""


def origins(chats: Chats, chat: Chat) -> dict[str, Origin]:
    """The origin of each setting, by its dotted name, as in `sampling.temperature`.

    A chat holds copies of what it started with, so a value that still equals its project's or the
    default preset's counts as theirs.
    """
    workspace, presets = chats.workspace, chats.presets
    project, model = workspace.project(chat.project), workspace.model_of(chat) or ""
    start = Origin(presets.for_new_chats, "preset", presets.default.value or "")
    below = [Origin(ChatSettings(sampling=workspace.sampling_of(model)), "model", model)]
    if project:
        start = Origin(project.for_new_chat, "project", project.name)
        followed = ChatSettings(
            system_prompt=project.instructions, sampling=project.settings.sampling
        )
        below.append(Origin(followed, "project", project.name))
    unset = dict(_values(ChatSettings()))
    found = {name: Origin(value, "built in") for name, value in unset.items()}
    for layer in (*below, Origin(chat.settings, "chat")):
        for name, value in _values(layer.value):
            if value != unset[name]:
                found[name] = layer._replace(value=value)
    own = dict(_values(chat.settings))
    for name, value in _values(start.value):
        if value != unset[name] and own[name] == value:
            found[name] = start._replace(value=value)
        elif value != unset[name] and found[name].source == "built in" and "." not in name:
            found[name] = Origin(own[name], "chat")
    return found


def _values(settings: ChatSettings) -> Iterator[tuple[str, Any]]:
    for name, value in msgspec.structs.asdict(settings).items():
        if isinstance(value, Sampling):
            inner = msgspec.structs.asdict(value)
            yield from ((f"{name}.{key}", each) for key, each in inner.items())
        else:
            yield name, value
