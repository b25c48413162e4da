"""Brings the chats in memory up to date with what another process, such as an import, stored."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial
from sqlite3 import Connection

from inglenook.chats.records import Chat, ChatSummary, Message
from inglenook.chats.store import chat_rows, message_rows, project_rows
from inglenook.chats.store.database import HistoryError
from inglenook.chats.workspace import Workspace


async def follow_disk(workspace: Workspace, chats: Collection[str] | None) -> set[str]:
    """Read these chats again, or all of them. Returns the listed ones that are no longer stored."""
    listing, store = workspace.listing, workspace.store
    for conversation in list(workspace.open.values()):
        with suppress(HistoryError):  # A chat that cannot be read is left out below.
            await conversation.state.loaded()
    listed = {chat.id: chat for chat in listing.every()}
    held = {
        chat: (conversation, conversation.chat.value, chat in workspace.writing.value)
        for chat, conversation in workspace.open.items()
        if chat in listed and conversation.state.whole and (chats is None or chat in chats)
    }
    await _follow_projects(workspace)
    await store.save()
    unsaved = set(store.failed)
    stored, whole = await store.read(partial(_read, chats=chats, whole=[*held]))
    gone = {chat for chat in (listed if chats is None else chats) if chat not in stored}
    gone -= unsaved
    for chat, (conversation, before, was_writing) in held.items():
        in_use = was_writing or chat in unsaved or conversation.chat.value is not before
        if not conversation.state.deleted and (chat not in gone or in_use):
            conversation.state.follow_disk(*whole[chat], in_use)
            gone.discard(chat)
    # A summary that changed in this process during the read is newer than the one that was read.
    listing.put_all(
        summary
        for chat, summary in stored.items()
        if chat not in held and chat not in unsaved and listing.get(chat) is listed.get(chat)
    )
    return gone & listed.keys()


async def _follow_projects(workspace: Workspace) -> None:
    """Read the projects again. One that changes here meanwhile is newer than the stored one."""
    before = workspace.projects.value
    await workspace.store.save()
    if "" not in workspace.store.failed:
        stored = await workspace.store.read(project_rows.list_projects)
        now = workspace.projects.value
        kept = {each.id: each for each in stored if each.id in now or each.id not in before}
        workspace.projects.set(kept | {k: p for k, p in now.items() if p is not before.get(k)})


def _read(
    db: Connection, chats: Collection[str] | None, whole: Iterable[str]
) -> tuple[dict[str, ChatSummary], dict[str, tuple[Chat | None, list[Message]]]]:
    """The summaries of `chats`, and the record and messages of each chat in `whole`."""
    read = partial(chat_rows.read_chat, db)
    if chats is None:
        summaries = chat_rows.list_chats(db)
    else:
        summaries = [chat_rows.summarise(each) for each in map(read, chats) if each]
    return (
        {summary.id: summary for summary in summaries},
        {chat: (read(chat), message_rows.read_messages(db, chat)) for chat in whole},
    )
