"""A chat as JSON: the whole tree, with all that an import needs to give it back."""

from typing import Self

import msgspec
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from inglenook.chats.project import ProjectArchive
from inglenook.chats.records import Chat, Message, plain_steps
from inglenook.chats.store.archive import Archive
from inglenook.chats.store.prompts import StoredPrompt

FORMAT = "inglenook.chat"
VERSION = 2
MOST_IMAGE_BYTES = 50_000_000
"""More images than this go in a folder beside the file, since an import parses a chat whole."""


class ExportedMessage(Message, frozen=True, kw_only=True):
    """A message with its whole answer and reasoning. `steps` is filled only if it adds to those."""

    whole_text: str = field(default="", name="text")
    whole_reasoning: str = field(default="", name="reasoning")

    @classmethod
    def of(cls, message: Message) -> Self:
        values = asdict(replace(message, steps=()) if message.is_plain else message)
        return cls(**values, whole_text=message.text, whole_reasoning=message.reasoning)

    def message(self) -> Message:
        """The message that was exported.

        `text` and `reasoning` win if the steps disagree with them, since a program that was
        written for format 1 edits only those two fields.
        """
        values = asdict(self)
        spelled_out = values.pop("whole_text"), values.pop("whole_reasoning")
        if spelled_out != (self.text, self.reasoning):
            values["steps"] = plain_steps(*spelled_out, self.report)
        return Message(**values)


class Export(Struct, frozen=True):
    format: str
    version: int
    chat: Chat
    messages: list[ExportedMessage]
    """A flat list with parent ids, so that a reader needs no recursion on a deep chat."""
    prompts: list[StoredPrompt]
    documents: dict[str, str] = {}
    """The text of each attachment, by its id."""
    images: dict[str, bytes] = {}
    """The content of each image, by its id."""
    project: ProjectArchive | None = None


def holds_images(archive: Archive) -> bool:
    return sum(len(image.content) for image in archive.images) <= MOST_IMAGE_BYTES


def as_json(archive: Archive) -> str:
    messages = [ExportedMessage.of(message) for message in archive.messages]
    images = {image.id: image.content for image in archive.images} if holds_images(archive) else {}
    # Where a project's files came from is of no use on another computer, and may be private.
    if project := archive.project:
        project = replace(project, project=replace(project.project, paths={}))
    export = Export(
        FORMAT, VERSION, archive.chat, messages, archive.prompts, archive.documents, images, project
    )
    return msgspec.json.format(msgspec.json.encode(export)).decode() + "\n"
