"""Deleting a message or a branch, and undoing that.

A deletion leaves the disk at once, so no search, export or backup needs to know of it. What Undo
needs is held in memory until the app closes.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.conversation import WRITTEN_ELSEWHERE, Conversation
from inglenook.chats.kept import KeptValues
from inglenook.chats.records import Chat, Message
from inglenook.chats.store import deleted_messages
from inglenook.chats.store.deleted_messages import TakenRows
from inglenook.chats.store.store import UNSCRUBBED
from inglenook.chats.titles import AFTER_LABEL, first_words
from inglenook.chats.tree import Tree, without
from inglenook.chats.workspace import Workspace
from inglenook.tasks import LatestTask
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import Watched

STALE_CACHES = "stale_caches"
"""Names the kept list of the chats whose prompt caches may still hold deleted text."""


class Deletion(Struct, frozen=True):
    messages: list[Message]
    """The deleted message, and then any that went with it."""
    later: dict[str, Message]
    """By id, the messages under it that stayed, as they were before."""
    ancestors: list[str]
    order: list[str]
    """The ids of all of the chat's messages, in the order written."""
    chat: Chat
    """The chat's record before."""
    new_title: str
    stopped: bool
    """Whether a reply was stopped for it."""
    rows: TakenRows


class MessageDeletions:
    def __init__(self, workspace: Workspace, kept: KeptValues) -> None:
        self.undoable = Watched(frozenset[str]())
        """The ids of the chats that have a deletion to undo."""
        self._workspace, self._kept = workspace, kept
        self._done: dict[Conversation, list[Deletion]] = {}
        self._scrubbing = LatestTask(workspace.tasks.start)

    async def delete(
        self, conversation: Conversation, message: str, branch: bool = False
    ) -> Deletion:
        """Delete a message. What follows it moves up, or with `branch` is deleted too."""
        state = conversation.state
        await state.find(message)
        stopped = _stop_reply_from(conversation, message)
        old, chat = state.tree, state.chat.value
        first, under = old.messages[message], old.under(message)
        gone, later = ([first, *under], []) if branch else ([first], under)
        parents = {each.id: each.parent for each in gone}
        tree = Tree(without(old.messages.values(), parents), old.leaf)
        files = {file.document for file in first.attachments}
        for each in later:
            if each.summary or _has_read(each, files):
                tree.put(_cleared(tree.messages[each.id], files))
        title, rows = _title_after(chat, first, tree), TakenRows()
        ancestors = [each.id for each in old.path(first.parent)]
        stayed = {each.id: each for each in later}
        deletion = Deletion(gone, stayed, ancestors, [*old.messages], chat, title, stopped, rows)
        state.removed |= parents
        state.reshape(
            tree,
            old.leaf if old.leaf in tree.messages else old.neighbour(message) or first.parent,
            partial(
                deleted_messages.delete, chat=chat.id, messages=gone, later=[*stayed], taken=rows
            ),
            title=title,
            edits={name: text for name, text in chat.edits.items() if name not in parents},
        )
        conversation.summaries.put(None, None)
        self._done[conversation] = [*self._done.pop(conversation, []), deletion]
        self._publish()
        self._kept.set(UNSCRUBBED, True)
        self._kept.set_if_changed(STALE_CACHES, sorted({*self._stale_caches(), chat.id}))
        self._scrubbing.start(self._workspace.scrub())
        return deletion

    async def undo(self, conversation: Conversation) -> str:
        """Put back what was deleted from a chat last, and return the id of its first message."""
        await self._workspace.store.save()  # Saving the deletion is what fills its `rows`.
        state = conversation.state
        if state.deleted or not self._done.get(conversation):
            raise InglenookError("There is no deleted message to put back.")
        deletion, chat = self._done[conversation].pop(), state.chat.value
        first, now = deletion.messages[0], state.tree.messages
        above = next((name for name in reversed(deletion.ancestors) if name in now), None)
        children = (name for name, each in deletion.later.items() if each.parent == first.id)
        parents = {first.id: above} | {name: first.id for name in children if name in now}
        messages = now | {each.id: each for each in deletion.messages}
        messages |= {name: replace(messages[name], parent=to) for name, to in parents.items()}
        order = dict.fromkeys((*deletion.order, *messages))
        tree = Tree((messages[name] for name in order if name in messages), state.tree.leaf)
        for each in tree.under(first.id):
            if each.id in now and (values := _as_before(each, deletion.later.get(each.id))):
                tree.put(replace(each, **values))
        names = {each.id for each in deletion.messages}
        state.removed = {name: to for name, to in state.removed.items() if name not in names}
        state.reshape(
            tree,
            tree.leaf if conversation.activity.value else first.id,
            partial(
                deleted_messages.restore,
                chat=chat.id,
                messages=deletion.messages,
                parents=parents,
                taken=deletion.rows,
            ),
            title=deletion.chat.title if chat.title == deletion.new_title else chat.title,
            edits=chat.edits | {k: text for k, text in deletion.chat.edits.items() if k in names},
        )
        for image in deletion.rows.images:  # So that it shows before it is saved.
            self._workspace.images.keep(chat.id, image)
        conversation.summaries.put(None, None)
        if not self._done[conversation]:
            del self._done[conversation]
            self._kept.set(STALE_CACHES, [c for c in self._stale_caches() if c != chat.id])
        self._publish()
        return first.id

    def to_undo(self, showing: Conversation) -> Conversation | None:
        """The chat that is showing, if it has a deletion. Or else the one that was emptied last,
        which is no longer listed and so cannot be opened."""
        emptied = (each for each in reversed(self._done) if not each.branch)
        return showing if showing in self._done else next(emptied, None)

    def drop(self, conversations: Iterable[Conversation]) -> None:
        """Let go of what was deleted from chats that are themselves being deleted."""
        for conversation in conversations:
            self._done.pop(conversation, None)
        self._publish()

    async def close(self) -> None:
        """End Undo, and clear up what was left for it."""
        done, self._done = self._done, {}
        for conversation in done:
            await conversation.settle()
            conversation.state.drop_if_empty()
        await self.clear_caches(conversation.id for conversation in done)

    async def clear_caches(self, chats: Iterable[str] = ()) -> None:
        """Drop the prompt caches of these chats, and of any others that had a deletion.

        This waits for the app to close, or to start after a kill, because it makes the model read
        the whole chat again. Until then the cache still serves what came before the deletion.
        """
        if stale := {*self._stale_caches(), *chats}:
            for chat in stale:
                await self._workspace.models.forget(chat)
            self._kept.set(STALE_CACHES, sorted(conversation.id for conversation in self._done))

    def _stale_caches(self) -> list[str]:
        return self._kept.get(STALE_CACHES, list[str]) or []

    def _publish(self) -> None:
        self.undoable.set(frozenset(conversation.id for conversation in self._done))


def _stop_reply_from(conversation: Conversation, message: str) -> bool:
    """Stop a reply that is this message or follows it. Returns whether there was one."""
    tree = conversation.state.tree
    if not any(each.state == "writing" for each in (tree.messages[message], *tree.under(message))):
        return False
    if not conversation.activity.value:
        raise InglenookError(WRITTEN_ELSEWHERE)
    conversation.stop()
    return True


def _has_read(message: Message, files: set[str]) -> bool:
    coverage = files and message.report and message.report.coverage
    return bool(coverage and any(share.file.document in files for share in coverage.shares))


def _cleared(message: Message, files: set[str]) -> Message:
    """A later message without its summary, and without its notes on the deleted `files`."""
    if message.report and _has_read(message, files):
        message = replace(message, report=replace(message.report, coverage=None))
    return replace(message, summary=None)


def _as_before(message: Message, before: Message | None) -> dict[str, Any]:
    """The values that undo `_cleared`. A summary that the model wrote since then has a gap."""
    values: dict[str, Any] = {}
    summary = before.summary if before else None
    if message.summary != summary and not (message.summary and message.summary.edited):
        values["summary"] = summary
    report = before.report if before else None
    if report and report.coverage and message.report == replace(report, coverage=None):
        values["report"] = report
    return values


def _title_after(chat: Chat, deleted: Message, tree: Tree) -> str:
    """A title that only quotes the deleted message gives way to the first words that are left."""
    quoted = _opening(deleted) if deleted.parent is None else ""
    if chat.named:
        return chat.title
    if not tree.branch:
        return ""
    if not (quoted and f"{AFTER_LABEL}{chat.title}".endswith(AFTER_LABEL + quoted)):
        return chat.title
    asked = (each for each in tree.branch if each.role == "user")
    left = next(filter(None, map(_opening, (*asked, *tree.branch))), "")
    return chat.title.removesuffix(quoted) + left


def _opening(message: Message) -> str:
    name = message.attachments[0].name if message.attachments else ""
    return first_words(message.text.strip() or name)
