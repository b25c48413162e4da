"""Our own JSON, which comes back exactly as it left unless it was edited into a broken chat."""

import re

import msgspec
from msgspec.structs import replace

from inglenook.chats.records import with_calls_ended
from inglenook.chats.store.archive import Archive, documents_of
from inglenook.documents.records import document_id
from inglenook.images.records import ImageData
from inglenook.tools.records import only_built_in
from inglenook.transfer.as_json import FORMAT, VERSION, Export
from inglenook.transfer.importing.fields import LATEST, Fields
from inglenook.transfer.importing.projects import checked
from inglenook.transfer.importing.records import NO_MESSAGES, UnreadableError
from inglenook.transfer.importing.tree_conversion import digest, parents_first

NAME = "Inglenook"

_PLAIN_ID = re.compile(r"[\w-]{1,64}", re.ASCII)


def recognises(chat: Fields) -> bool:
    return chat.text("format") == FORMAT


def read(fields: Fields) -> Archive:
    if isinstance(version := fields.get("version"), int) and version > VERSION:
        raise UnreadableError("it is from a newer Inglenook. Update the app")
    try:
        # Encoding to JSON rejects what could not be stored, such as a lone surrogate.
        content = msgspec.json.encode({"prompts": []} | fields.raw)
        export = msgspec.json.decode(content, type=Export, strict=False)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise UnreadableError(f"it is damaged: {error}") from None
    chat, messages = export.chat, {message.id: message.message() for message in export.messages}
    if not messages and not chat.has_unsent:
        raise UnreadableError(NO_MESSAGES)
    times = (chat.created, chat.updated, *(message.created for message in export.messages))
    if not all(0 <= when < LATEST for when in (*times, chat.trashed or 0)):
        raise UnreadableError("it is damaged: a date is out of range")
    numbers: set[int | None] = {None}
    for prompt in export.prompts:
        if prompt.number in numbers or prompt.base not in numbers or abs(prompt.number) > 2**31:
            raise UnreadableError("it is damaged: its prompts do not follow one another")
        numbers.add(prompt.number)
    parents = parents_first({name: message.parent for name, message in messages.items()})
    mended = [
        replace(
            message,
            parent=parents[name],
            steps=with_calls_ended(message.steps, "interrupted"),
            state="interrupted" if message.state == "writing" else message.state,
        )
        for name, message in messages.items()
    ]
    chat = replace(
        chat,
        settings=replace(chat.settings, tools=only_built_in(chat.settings.tools)),
        id=chat.id if _PLAIN_ID.fullmatch(chat.id) else digest(NAME, chat.id),
        leaf=chat.leaf if chat.leaf in messages else next(reversed(parents), None),
    )
    texts = {name: export.documents.get(name, "") for name in sorted(documents_of(chat, mended))}
    for file in (*chat.unsent_files, *(file for message in mended for file in message.attachments)):
        text = texts[file.document]
        if not (text.strip() or file.images) or document_id(text, file.images) != file.document:
            raise UnreadableError("it is damaged: the text of an attachment is missing or changed")
    # `with_own_images` checks these, and makes their thumbnails.
    images = [ImageData(name, content, b"") for name, content in export.images.items()]
    project = checked(export.project) if export.project else None
    return Archive(chat, mended, export.prompts, texts, images, project)
