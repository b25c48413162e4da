"""An open chat's record and messages in memory. Each change is stored and published."""

import asyncio
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from sqlite3 import Connection
from typing import Any

from msgspec.structs import replace

from inglenook.chats.records import Chat, ChatSettings, Message
from inglenook.chats.store import changes, chat_rows, message_rows, prompts
from inglenook.chats.store.store import Write
from inglenook.chats.tree import Tree
from inglenook.chats.workspace import Workspace
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import Watched
from inglenook_engine.text.tokens import well_formed


class ChatState:
    def __init__(
        self, workspace: Workspace, chat: Chat, messages: Sequence[Message], more: bool
    ) -> None:
        """Pass `more` if `messages` are only the newest. The rest are read in the background."""
        self.id = chat.id
        self.chat = Watched(chat)
        """The chat's title, model, settings and draft, and whether it is in the trash."""
        self.tree = Tree(messages, chat.leaf)
        """For reading only. Changes go through this class, so that they are stored."""
        self.removed: dict[str, str | None] = {}
        """The messages that were deleted here and can still be put back, with their parents."""
        self.deleted = False
        self.viewers = 0
        """How many panes show the chat."""
        self._workspace = workspace
        self._branch_changes = Watched(0)
        self._changed_message = Watched[Message | None](None)
        self._loading = workspace.start(chat.id, self._load()) if more else None

    @property
    def whole(self) -> bool:
        """False for a moment after a long chat opens, while only its newest messages are here."""
        return self._loading is None

    @property
    def model(self) -> str | None:
        """The chat's model, or else the one used last."""
        return self._workspace.model_of(self.chat.value)

    @property
    def replying(self) -> bool:
        """Whether a reply is being written: here on any branch, or by another process."""
        here = self.id in self._workspace.writing.value
        return here or any(message.state == "writing" for message in self.tree.branch[-1:])

    def watch(
        self, on_branch: Callable[[], object], on_message: Callable[[Message], object]
    ) -> Callable[[], None]:
        """Be one of the chat's viewers, until the function that this returns is called.

        `on_branch` is called when the branch holds other messages than before. `on_message` is
        called when one of its messages changes, as a reply does with each token.
        """
        leave_branch = self._branch_changes.listen(lambda _: on_branch())
        leave_messages = self._changed_message.listen(lambda each: each and on_message(each))
        self.viewers += 1

        def leave() -> None:
            self.viewers -= 1
            leave_branch()
            leave_messages()

        return leave

    async def loaded(self) -> None:
        """Wait until every message is in memory."""
        if self._loading:
            await asyncio.shield(self._loading)

    async def find(self, message: str) -> Message:
        await self.loaded()
        if message not in self.tree.messages:
            raise InglenookError("That message is no longer in the chat.")
        return self.tree.messages[message]

    async def path(self, message: str | None) -> list[Message]:
        """The messages from the top of the chat down to `message`, or to the branch's end."""
        await self.loaded()
        return self.tree.path((await self.find(message)).id if message else self.tree.leaf)

    async def messages(self) -> list[Message]:
        """The messages of every branch."""
        await self.loaded()
        return list(self.tree.messages.values())

    async def prompt(self, message: str) -> str | None:
        """Exactly what the model saw before it wrote this reply. None for an imported reply."""
        await self._workspace.store.save()
        chat = self.id
        return await self._workspace.store.read(lambda db: prompts.read(db, chat, message))

    def set_draft(self, text: str) -> None:
        self.change(draft=well_formed(text))

    def set_model(self, name: str | None) -> None:
        self.change(model=name)

    def set_settings(self, settings: ChatSettings) -> None:
        self.change(settings=settings.checked())

    def change(self, **values: Any) -> None:
        """Change fields of the chat's record. An empty chat is stored only for Undo's sake."""
        chat = replace(self.chat.value, **values)
        if self.deleted or chat == self.chat.value:
            return
        listing = self._workspace.listing
        if not (empty := self._is_empty(chat)) or self.removed:
            self._store_chat(chat, changes.changed_fields(self.chat.value, chat))
            listing.set_hidden(chat.id, empty)
            listing.put(chat_rows.summarise(chat))
        else:
            self._unlist(chat)
        self.chat.set(chat)

    def drop_if_empty(self) -> None:
        """Take a chat whose messages were all deleted out of the history, once Undo has ended."""
        if self._is_empty(chat := self.chat.value) and not self.deleted:
            self._unlist(chat)

    async def switch(self, message: str, step: int) -> None:
        """Show the sibling after (1) or before (-1) a message, if there is one."""
        await self.find(message)
        siblings = self.tree.siblings(message)
        if 0 <= (at := siblings.index(message) + step) < len(siblings):
            self._show(siblings[at])

    async def show(self, message: str) -> None:
        """Switch to the branch that holds a message."""
        await self.find(message)
        if not self.tree.is_showing(message):
            self._show(message)

    async def pin(self, message: str, pinned: bool) -> None:
        await self.find(message)
        self.change_message(message, pinned=pinned)

    def add(self, *messages: Message, **values: Any) -> None:
        """Add or replace messages, and show the last. `values` change the chat's record."""
        replaced = messages[-1].id in self.tree.messages
        for message in messages:
            self.tree.put(message)
        self._show(messages[-1].id, *messages, **values)
        if replaced:
            self._changed_message.set(self.tree.messages[messages[-1].id])

    def change_message(self, message: str, **values: Any) -> None:
        if not (old := self.tree.messages.get(message)):  # It was deleted while a task waited.
            return
        self.tree.put(changed := replace(old, **values))
        self._store(changed, changes.changed_fields(old, changed))
        if self.tree.is_showing(message):
            self._changed_message.set(changed)

    def reshape(self, tree: Tree, show: str | None, write: Write, **values: Any) -> None:
        """Take a tree with messages deleted or put back, and show the branch through `show`.

        `write` stores which messages there are, and their parents. `values` change the record.
        """
        old, self.tree = self.tree.messages, tree
        self._put((self.id, uuid.uuid4().hex), write)
        for name, message in tree.messages.items():
            if (before := old.get(name, message)) is not message:
                self._store(message, changes.changed_fields(before, message))
        self._show(show, **values)

    def store_prompt(self, message: str, prompt: str) -> None:
        """Keep a reply's exact prompt, as its difference from the last one on the reply's path."""
        chat, path = self.id, self.tree.path(message)
        base = next((each.id for each in reversed(path) if each.report), None)
        self._put(
            (chat, message, uuid.uuid4().hex),
            lambda db: prompts.save(db, chat, message, prompt, base),
        )

    def erase(self) -> None:
        """Drop the text of a chat that was deleted for good, and store nothing more."""
        self.deleted = True
        self.tree = Tree()
        emptied = replace(
            self.chat.value, title="", draft="", attached=(), queued=(), edits={}, leaf=None
        )
        self.chat.set(emptied)
        self._publish_branch()

    def follow_disk(self, chat: Chat, tree: Tree, unstored: Sequence[Message] | None) -> None:
        """Take the record and the messages as `disk_sync` merged them with the stored ones.

        `unstored` are messages that must be stored again, with the record. Nothing else is saved,
        or two processes would answer each other's writes for ever.
        """
        old, changed = self.tree, list[Message]()
        if same_shape := (old.leaf, old.messages.keys()) == (tree.leaf, tree.messages.keys()):
            changed = [each for each in tree.messages.values() if each != old.messages[each.id]]
        else:
            self.tree = tree
        if not self._is_empty(chat):
            self._workspace.listing.set_hidden(chat.id, False)
        self._workspace.listing.put(chat_rows.summarise(chat))
        self.chat.set(chat)
        for message in changed:
            old.put(message)
            if old.is_showing(message.id):
                self._changed_message.set(message)
        if unstored is not None:
            self._store_chat(chat, changes.changed_fields(None, chat))
            for message in unstored:
                self._store(message, changes.changed_fields(None, message))
        if not same_shape:
            self._publish_branch()

    async def _load(self) -> None:
        chat = self.id
        messages = await self._workspace.store.read(lambda db: message_rows.read_messages(db, chat))
        self._loading = None
        if not self.deleted:
            self.tree = Tree(self._workspace.store.recovered(messages), self.chat.value.leaf)
            self._publish_branch()

    def _show(self, message: str | None, *new: Message, **values: Any) -> None:
        changed = self.tree.show(message)
        # The chat's row must be written before its messages, which refer to it.
        self.change(leaf=self.tree.leaf, **values)
        for each in new:
            self._store(self.tree.messages[each.id], changes.changed_fields(None, each))
        for each in changed:
            self._store(each, frozenset(["chosen"]))
        self._publish_branch()

    def _is_empty(self, chat: Chat) -> bool:
        """A chat that the user named or pinned is one to come back to, even with no messages."""
        kept = chat.has_unsent or chat.named or chat.pinned
        return not (kept or self.tree.branch or self._loading)

    def _unlist(self, chat: Chat) -> None:
        if self._workspace.listing.get(chat.id):
            delete = partial(changes.delete_if_empty, chat=chat.id)
            # If the user types again before this has run, the save that replaces it must be whole.
            self._workspace.put((chat.id,), delete, changes.changed_fields(None, chat))
            self._workspace.listing.remove([chat.id])

    def _store_chat(self, chat: Chat, fields: frozenset[str]) -> None:
        fields |= self._workspace.store.unsaved_fields(key := (chat.id,))
        self._put(key, partial(changes.update_chat, chat=chat, fields=fields), fields)

    def _store(self, message: Message, fields: frozenset[str]) -> None:
        chat, store = self.id, self._workspace.store
        fields |= store.unsaved_fields(key := (chat, message.id))
        process = store.process.name
        self._put(
            key, lambda db: changes.update_message(db, chat, message, fields, process), fields
        )

    def _put(
        self, key: tuple[str, ...], write: Write, fields: frozenset[str] = frozenset()
    ) -> None:
        """Queue a write. If another program has deleted the chat, it is first stored whole."""
        chat, tree, process = self.chat.value, self.tree, self._workspace.store.process.name

        def restore_and_write(db: Connection) -> None:
            if not chat_rows.exists(db, chat.id):
                chat_rows.save_chat(db, chat)
                # This runs on the store's thread, so it works on a copy of the messages.
                message_rows.save_messages(db, chat.id, tree.messages.copy().values(), process)
            write(db)

        self._workspace.put(key, restore_and_write, fields)

    def _publish_branch(self) -> None:
        # Viewers now redraw every message, so the next change is news even if it repeats the last.
        self._changed_message.set(None)
        self._branch_changes.set(self._branch_changes.value + 1)
