"""Brings the chats in memory up to date with what another process, such as an import, stored."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial
from sqlite3 import Connection
from typing import TYPE_CHECKING

from msgspec.structs import replace

from inglenook.chats.records import Chat, ChatSummary, Message
from inglenook.chats.store import changes, chat_rows, deleted_messages, message_rows, project_rows
from inglenook.chats.store.database import HistoryError
from inglenook.chats.tree import Tree, without
from inglenook.chats.workspace import Workspace

if TYPE_CHECKING:
    from inglenook.chats.conversation import Conversation

_Stored = tuple[Chat | None, list[Message], dict[str, str | None]]
"""A chat's record, its messages, and the parents of its deleted messages by their ids."""


class _Held:
    """An open chat, with what it held before the stored copy was read."""

    def __init__(self, conversation: "Conversation", workspace: Workspace) -> None:
        self.conversation, self._workspace = conversation, workspace
        self._chat = conversation.chat.value
        self._messages = conversation.state.tree.messages.copy()
        self._was_writing = conversation.id in workspace.writing.value

    @property
    def in_use(self) -> bool:
        return self._was_writing or self.conversation.chat.value is not self._chat

    def merge(self, stored: _Stored, in_use: bool) -> None:
        """Take in the stored copy, but for the fields that have changed here since."""
        state, unsaved = self.conversation.state, self._workspace.store.unsaved_fields
        chat, messages, deleted = stored
        here = {name: to for name, to in state.removed.items() if name not in state.tree.messages}
        if state.id in self._workspace.store.failed:  # The disk lags behind deletions made here.
            deleted = here
        else:
            either = deleted | here
            deleted = {name: parent for name, parent in either.items() if name in self._messages}
        if any(each.id in deleted for each in state.tree.branch):
            self.conversation.stop()
        own, merged = state.chat.value, {message.id: message for message in messages}
        orphans = any(each.parent and each.parent not in merged for each in messages)
        unstored = []
        for name, mine in state.tree.messages.items():
            before = self._messages.get(name)
            if name in merged:
                if fields := unsaved((own.id, name)) | _changed(before, mine):
                    merged[name] = changes.overlay(merged[name], mine, fields)
            elif name not in deleted and (in_use or orphans or not chat):
                # Otherwise the message was deleted, or an import was undone.
                merged[name] = mine
                unstored += [mine] if before else []
        fields = unsaved((own.id,)) | _changed(self._chat, own)
        record = changes.overlay(chat or own, own, fields)
        tree = Tree(without(merged.values(), deleted), record.leaf)
        if own.leaf in tree.messages and (
            self.conversation.activity.value or _asks_apart(tree, own.leaf)
        ):
            tree.show(own.leaf)
        elif tree.leaf:
            tree.show(tree.leaf)  # This extends the branch to any new messages below it.
        lost = unstored if unstored or not chat else None
        state.follow_disk(replace(record, leaf=tree.leaf), tree, lost)


def _changed(before: Chat | Message | None, now: Chat | Message) -> frozenset[str]:
    return frozenset() if before is now else changes.changed_fields(before, now)


def _asks_apart(tree: Tree, leaf: str) -> bool:
    """Whether the branch to `leaf` holds a message of the user's that is not showing.

    Following the stored branch would then hide a question that was asked here.
    """
    apart = (each for each in tree.path(leaf) if not tree.is_showing(each.id))
    return any(each.role == "user" for each in apart)


async def follow_disk(workspace: Workspace, chats: Collection[str] | None) -> set[str]:
    """Read these chats again, or all of them. Returns the listed ones that are no longer stored."""
    listing, store = workspace.listing, workspace.store
    for conversation in list(workspace.open.values()):
        with suppress(HistoryError):  # A chat that cannot be read is left out below.
            await conversation.state.loaded()
    listed = {chat.id: chat for chat in listing.every()}
    held = {
        chat: _Held(conversation, workspace)
        for chat, conversation in workspace.open.items()
        if chat in listed and conversation.state.whole and (chats is None or chat in chats)
    }
    await _follow_projects(workspace)
    await store.save()
    unsaved = set(store.failed)
    stored, whole = await store.read(partial(_read, chats=chats, whole=[*held]))
    gone = {chat for chat in (listed if chats is None else chats) if chat not in stored}
    gone -= unsaved
    for chat, each in held.items():
        in_use = each.in_use or chat in unsaved
        if not each.conversation.state.deleted and (chat not in gone or in_use):
            each.merge(whole[chat], in_use)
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
) -> tuple[dict[str, ChatSummary], dict[str, _Stored]]:
    """The summaries of `chats`, and the record and messages of each chat in `whole`."""
    read = partial(chat_rows.read_chat, db)
    if chats is None:
        summaries = chat_rows.list_chats(db)
    else:
        summaries = [chat_rows.summarise(each) for each in map(read, chats) if each]
    return (
        {summary.id: summary for summary in summaries},
        {
            chat: (
                read(chat),
                message_rows.read_messages(db, chat),
                deleted_messages.read(db, chat),
            )
            for chat in whole
        },
    )
