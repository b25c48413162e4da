"""A project as a plain record, and what it adds to the requests of its chats."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.records import ChatSettings, Message
from inglenook.documents.records import Attachment
from inglenook_engine.requests import Sampling


class Project(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    created: float
    trashed: float | None = None
    """While a project is in the trash, its chats act as if they were in none."""
    model: str | None = None
    settings: ChatSettings = ChatSettings()
    """Its chats follow the system prompt and sampling values. A new one copies the rest."""
    files: tuple[Attachment, ...] = ()
    paths: dict[str, str] = {}
    """By name, where each file or folder was read from, so that it can be refreshed."""

    @property
    def instructions(self) -> str:
        return self.settings.system_prompt

    @property
    def for_new_chat(self) -> ChatSettings:
        return replace(self.settings, system_prompt="", sampling=Sampling())


class ProjectArchive(Struct, frozen=True):
    """A whole project without its chats, for exports and imports."""

    project: Project
    documents: dict[str, str] = {}
    """The text of each file, by its id."""


def in_force(own: ChatSettings, project: Project | None, of_model: Sampling) -> ChatSettings:
    """A chat's settings as they are sent: its own, over its project's, over its model's."""
    shared = project.settings if project else ChatSettings()
    # The project's instructions come first, so that its chats' prompts start alike.
    prompts = (each for each in (shared.system_prompt, own.system_prompt) if each.strip())
    sampling = own.sampling.over(shared.sampling.over(of_model))
    return replace(own, system_prompt="\n\n".join(prompts), sampling=sampling)


def with_project_files(branch: Sequence[Message], project: Project | None) -> list[Message]:
    """The branch as if the project's files were attached to its first question.

    They go before any files of that message, so that the project's chats share them in the prompt
    cache.
    """
    messages = list(branch)
    first = next((at for at, each in enumerate(messages) if each.role == "user"), None)
    if project and project.files and first is not None:
        shared = {file.document: file for file in project.files}
        own = (file for file in messages[first].attachments if file.document not in shared)
        messages[first] = replace(messages[first], attachments=(*shared.values(), *own))
    return messages
