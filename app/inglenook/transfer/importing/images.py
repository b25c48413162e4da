"""Puts the images that an export holds in the place of their placeholders."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import asdict, replace

from inglenook.chats.calls.step import CallStep
from inglenook.chats.records import Step, TextStep
from inglenook.chats.store.archive import Archive, images_of
from inglenook.clean_text import one_line
from inglenook.documents.records import Document
from inglenook.images.records import ImageData, image_id
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.records import UnreadableError
from inglenook.transfer.importing.text import has_image_placeholder
from inglenook_engine.errors import InglenookError

ReadImageFile = Callable[[str], bytes | None]
"""Gives the content of the export's image file of this name, if it has one."""

_PLACEHOLDER = re.compile(r"^\[Image not imported(?:: (.*))?\]$\n*", re.MULTILINE)
_DEEPEST = 4
_SOURCE_KEYS = "image_url", "base64Url", "url", "fileIdentifier"


class CallWithImages(CallStep, frozen=True, kw_only=True):
    """A call whose result has placeholders. `with_foreign_images` makes it a plain one."""

    image_sources: tuple[str, ...]


def image_sources(text: str, *lists: object) -> tuple[str, ...]:
    """For each image among a message's files and parts, in order: a data URL, a name, or ""."""
    return tuple(_sources(list(lists), 0)) if has_image_placeholder(text) else ()


def with_foreign_images(
    archive: Archive, sources: Mapping[str, Sequence[str]], read: ReadImageFile
) -> Archive:
    """`sources` has the images of each message, by its id. One that cannot be read stays marked."""
    texts, images, messages = dict[str, str](), dict[str, ImageData](), []
    for message in archive.messages:
        attached, steps = list[Document](), list[Step]()
        waiting = iter(sources.get(message.id, ()))
        for step in message.steps:
            if isinstance(step, CallWithImages):
                steps.append(_plain_call(step, read, images))
            elif isinstance(step, TextStep) and message.id in sources:
                if text := _take_images(step.text, waiting, read, attached):
                    steps.append(TextStep(text))
            else:
                steps.append(step)
        texts |= {document.attachment.document: "" for document in attached}
        images |= {image.id: image for document in attached for image in document.images}
        files = tuple(document.attachment for document in attached)
        messages.append(replace(message, steps=tuple(steps), attachments=files))
    return replace(archive, messages=messages, documents=texts, images=[*images.values()])


def with_own_images(archive: Archive, read: ReadImageFile) -> Archive:
    """Check the images of our own export, and add those that lie in the folder beside it."""
    if not (wanted := images_of(archive.chat, archive.messages)):
        return replace(archive, images=[])
    from inglenook.images.decoding import decode

    held, images = {image.id: image.content for image in archive.images}, []
    for name, info in sorted(wanted.items()):
        if not (content := held.get(name) or read(name)):
            raise UnreadableError("an image is missing. Keep its inglenook-images folder beside it")
        try:
            decoded = decode(content, "an image")
        except InglenookError:
            raise UnreadableError("it is damaged: an image cannot be read") from None
        if image_id(content) != name or (decoded.width, decoded.height) != info.size:
            raise UnreadableError("it is damaged: an image was changed")
        # Encoding a JPEG again would lose a little each time, so a clean one stays as it is.
        kept = content if decoded.was_clean else decoded.content
        images.append(ImageData(name, kept, decoded.for_chat()[1].thumbnail))
    return replace(archive, images=images)


def _sources(value: object, depth: int) -> Iterator[str]:
    if isinstance(value, list) and depth < _DEEPEST:
        for each in value:
            yield from _sources(each, depth + 1)
    part = Fields(value)
    if "image" in part.word("type") + part.word("content_type") + part.word("fileType"):
        if data := part.text("source", "data") or part.text("data") or part.text("result"):
            yield f"data:;base64,{data}"
        else:
            yield (
                part.text("asset_pointer").rpartition("/")[2]
                or part.text("image_url", "url")
                or next(filter(None, map(part.text, _SOURCE_KEYS)), "")
            )


def _plain_call(
    call: CallWithImages, read: ReadImageFile, images: dict[str, ImageData]
) -> CallStep:
    """The call with its images, whose content is added to `images`."""
    fields, taken = asdict(call), list[Document]()
    result = _take_images(call.result, iter(fields.pop("image_sources")), read, taken)
    images |= {image.id: image for document in taken for image in document.images}
    infos = tuple(info for document in taken for info in document.attachment.images)
    return replace(CallStep(**fields), result=result, images=infos)


def _take_images(
    text: str, sources: Iterator[str], read: ReadImageFile, taken: list[Document]
) -> str:
    """The text without the placeholders whose images can be read. Those are added to `taken`."""

    def take(placeholder: re.Match[str]) -> str:
        name = one_line(placeholder[1] or "").replace("/", " ") or "Image"
        if not (document := _document(next(sources, ""), name, read)):
            return placeholder[0]
        taken.append(document.named_apart(each.attachment for each in taken))
        return ""

    rest = _PLACEHOLDER.sub(take, text)
    return text if rest == text else rest.rstrip()


def _document(source: str, name: str, read: ReadImageFile) -> Document | None:
    with suppress(InglenookError, ValueError):
        inline = source.startswith("data:")
        if content := base64.b64decode(source.partition(",")[2]) if inline else read(source):
            from inglenook.documents.image_files import read_image

            return read_image(content, name)
    return None
