"""The content of the Markdown and HTML exports, before either markup is applied."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from inglenook.chats.calls import wording
from inglenook.chats.calls.step import CallStep
from inglenook.chats.markdown.typed import fence_for
from inglenook.chats.records import ReasoningStep, TextStep, last_report
from inglenook.chats.store.archive import Archive
from inglenook.chats.tree import Tree
from inglenook.documents.passages import place
from inglenook.documents.prompt_text import account
from inglenook.images.records import ImageData, ImageInfo

_STEP_HEADINGS = {ReasoningStep: "Reasoning", TextStep: "Answer"}
_ENDINGS = {
    "writing": "This reply was still being written.",
    "stopped": "This reply was stopped.",
    "length": "This reply reached the length limit.",
    "failed": "This reply failed.",
    "interrupted": "This reply was cut off when the app closed.",
}


class OutlineItem(Struct, frozen=True):
    kind: Literal["heading", "subheading", "typed", "written", "note", "image"]
    """`typed` is the user's own text, and `written` is a model's Markdown."""
    text: str
    image: ImageData | None = None
    """For the kind `image`, whose text is its name."""


def title(archive: Archive) -> str:
    return archive.chat.title or "New chat"


def parts(archive: Archive) -> Iterator[OutlineItem]:
    stored = {image.id: image for image in archive.images}

    def shown(name: str, images: Iterable[ImageInfo]) -> list[OutlineItem]:
        return [OutlineItem("image", name, stored[each.id]) for each in images if each.id in stored]

    if system_prompt := archive.chat.settings.system_prompt:
        yield OutlineItem("heading", "System prompt")
        yield OutlineItem("typed", system_prompt)
    branch = Tree(archive.messages, archive.chat.leaf).branch
    report = last_report(branch)
    summary = None
    for message in branch:
        if summary and report and report.messages_summarised and message.id == report.first_sent:
            yield OutlineItem("heading", "Summary")
            yield OutlineItem("note", "The model is given this in place of earlier messages.")
            yield OutlineItem("written", summary.text)
        summary = message.summary or summary
        files = (file for file in message.attachments if file.is_image)
        images = [item for file in files for item in shown(file.name, file.images)]
        if message.role == "user":
            yield OutlineItem("heading", "You")
            if names := ", ".join(file.name for file in message.attachments):
                yield OutlineItem("note", f"Attached: {names}")
            yield from images
            yield OutlineItem("typed", message.text)
            continue
        yield OutlineItem("heading", message.model or "Assistant")
        for step in message.steps:
            if isinstance(step, CallStep):
                yield from _call(step)
                yield from shown(step.name, step.images)
                continue
            if len(message.steps) > 1 or isinstance(step, ReasoningStep):
                yield OutlineItem("subheading", _STEP_HEADINGS[type(step)])
            yield OutlineItem("written", step.text)
        yield from images
        if message.text and message.report and message.report.coverage:
            yield OutlineItem("note", account(message.report.coverage))
        if message.state in _ENDINGS:
            yield OutlineItem("note", _ENDINGS[message.state])


def fenced(text: str, language: str = "") -> str:
    """`text` as a block of Markdown code, which nothing in it can close."""
    fence = fence_for(text)
    return f"{fence}{language}\n{text}\n{fence}"


def _call(call: CallStep) -> Iterator[OutlineItem]:
    yield OutlineItem("subheading", wording.headline(call))
    if arguments := call.argument_text:
        yield OutlineItem("written", fenced(arguments, "python" if call.name == "python" else ""))
    if call.result:
        yield OutlineItem("note", "Result")
        yield OutlineItem("written", fenced(call.result))
    if note := wording.footnote(call):
        yield OutlineItem("note", note)
    if call.sources:
        yield OutlineItem("note", f"Sources: {'; '.join(map(place, call.sources))}.")
