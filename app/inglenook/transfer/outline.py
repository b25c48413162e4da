"""The content of the Markdown and HTML exports, before either markup is applied."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from inglenook.chats.records import ReasoningStep, TextStep
from inglenook.chats.store.archive import Archive
from inglenook.chats.tree import Tree
from inglenook.documents.prompt_text import account

_STEP_HEADINGS = {ReasoningStep: "Reasoning", TextStep: "Answer"}
_ENDINGS = {
    "writing": "This reply was still being written.",
    "stopped": "This reply was stopped.",
    "length": "This reply reached the length limit.",
    "failed": "This reply failed.",
    "interrupted": "This reply was cut off when the app closed.",
}


class OutlineItem(Struct, frozen=True):
    kind: Literal["heading", "subheading", "typed", "written", "note"]
    """`typed` is the user's own text, and `written` is a model's Markdown."""
    text: str


def title(archive: Archive) -> str:
    return archive.chat.title or "New chat"


def parts(archive: Archive) -> Iterator[OutlineItem]:
    if system_prompt := archive.chat.settings.system_prompt:
        yield OutlineItem("heading", "System prompt")
        yield OutlineItem("typed", system_prompt)
    for message in Tree(archive.messages, archive.chat.leaf).branch:
        if message.role == "user":
            yield OutlineItem("heading", "You")
            if names := ", ".join(file.name for file in message.attachments):
                yield OutlineItem("note", f"Attached: {names}")
            yield OutlineItem("typed", message.text)
            continue
        yield OutlineItem("heading", message.model or "Assistant")
        for step in message.steps:
            if len(message.steps) > 1 or isinstance(step, ReasoningStep):
                yield OutlineItem("subheading", _STEP_HEADINGS[type(step)])
            yield OutlineItem("written", step.text)
        if message.text and message.report and message.report.coverage:
            yield OutlineItem("note", account(message.report.coverage))
        if message.state in _ENDINGS:
            yield OutlineItem("note", _ENDINGS[message.state])
