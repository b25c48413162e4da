"""What the message box does with a draft: sends it to one or more chats, or hands it on."""

import uuid
from collections.abc import Iterable

from inglenook.chats import titles
from inglenook.chats.conversation import Conversation
from inglenook.chats.records import QueuedMessage
from inglenook.chats.workspace import Workspace
from inglenook_engine.text.tokens import well_formed


def check_sendable(conversations: Iterable[Conversation], text: str, source: Conversation) -> None:
    """Raise the error that `send_to_all` would raise, if any."""
    source.check_draft(text)
    for conversation in conversations:
        conversation.check_open()


async def send_to_all(
    workspace: Workspace, conversations: Iterable[Conversation], text: str, source: Conversation
) -> None:
    """Send the draft of `source`, with `text` as its text, to every chat or to none.

    A chat that is writing a reply queues the message. The other chats' drafts stay as they are.
    """
    distinct = list(dict.fromkeys(conversations))
    others = [conversation for conversation in distinct if conversation is not source]
    for conversation in distinct:
        await conversation.state.loaded()
    files = source.chat.value.attached
    documents = await source.files.load(files, images=True) if others else []
    check_sendable(distinct, text, source)
    message = QueuedMessage(uuid.uuid4().hex, well_formed(text), files, source.read_all.value)
    if others:
        states = [conversation.state for conversation in distinct]
        titles.tell_apart(workspace, states, message.text.strip() or files[0].name)
    for conversation in distinct:
        conversation.queue.add(message)
    for conversation in others:
        for document in documents:
            conversation.files.keep(document)
    source.clear_draft(message)


async def move_draft(source: Conversation, target: Conversation) -> None:
    """Move one chat's draft, with its files, to the end of another's."""
    if text := source.chat.value.draft:
        target.state.set_draft("\n\n".join(filter(None, (target.chat.value.draft, text))))
    # A chat with nothing else in it is deleted with its draft, so its files are read first.
    await source.files.finished()
    documents = await source.files.load(source.chat.value.attached, images=True)
    for document in documents:
        target.files.add(document)
    source.files.detach([document.attachment.name for document in documents])
    if source.chat.value.draft == text:
        source.state.set_draft("")
