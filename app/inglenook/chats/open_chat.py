"""A chat held in memory, which stores each change and tells those who watch it."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from inglenook.chats.records import Chat, ChatSettings, Message, SiblingPosition
from inglenook.chats.store import chat_rows, message_rows, prompts
from inglenook.chats.tree import Tree
from inglenook.chats.workspace import Workspace
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import Watched


def well_formed(text: str) -> str:
    """Qt can hand over half of a surrogate pair, which neither SQLite nor a model takes."""
    return text.encode(errors="replace").decode()


class OpenChat:
    def __init__(
        self, workspace: Workspace, chat: Chat, messages: Sequence[Message], more: bool
    ) -> None:
        """If `messages` are only the newest, `more` has the rest read in the background."""
        self.id = chat.id
        self.chat = Watched(chat)
        """Its title, model, settings and draft, and whether it is in the trash."""
        self.deleted = False
        self._workspace = workspace
        self._tree = Tree(messages, chat.leaf)
        self._watchers: list[tuple[Callable[[], object], Callable[[Message], object]]] = []
        self._loading: asyncio.Task[None] | None = None
        if more:
            self._loading = workspace.tasks.start(self._load())

    @property
    def branch(self) -> Sequence[Message]:
        """The messages that are showing, oldest first. Copy it to keep it as it is now."""
        return self._tree.branch

    @property
    def whole(self) -> bool:
        """False for a moment after a long chat opens, while `branch` has only its newest part."""
        return self._loading is None

    @property
    def visible(self) -> bool:
        return bool(self._watchers)

    def place(self, message: str) -> SiblingPosition:
        return self._tree.place(message)

    def watch(
        self, on_branch: Callable[[], object], on_message: Callable[[Message], object]
    ) -> Callable[[], None]:
        """Follow the chat until the function returned is called. Meanwhile it counts as visible.

        `on_branch` is called when `branch` holds other messages than before, and `on_message`
        when one of them changes, which a reply does with each token.
        """
        watcher = on_branch, on_message
        self._watchers.append(watcher)
        return lambda: self._watchers.remove(watcher)

    async def loaded(self) -> None:
        """Wait until every message is in memory."""
        if self._loading:
            await asyncio.shield(self._loading)

    def set_draft(self, text: str) -> None:
        self.change(draft=well_formed(text))

    def set_model(self, name: str | None) -> None:
        self.change(model=name)

    def set_settings(self, settings: ChatSettings) -> None:
        settings.sampling.check()
        self.change(settings=replace(settings, system_prompt=well_formed(settings.system_prompt)))

    async def switch(self, message: str, step: int) -> None:
        """Show the sibling after (1) or before (-1) a message, if there is one."""
        await self._find(message)
        siblings = self._tree.siblings(message)
        if 0 <= (at := siblings.index(message) + step) < len(siblings):
            self._show(siblings[at])

    async def show(self, message: str) -> None:
        """Bring a message onto the branch, wherever in the tree it is."""
        await self._find(message)
        if not self._tree.is_showing(message):
            self._show(message)

    async def pin(self, message: str, pinned: bool) -> None:
        await self._find(message)
        self._change_message(message, pinned=pinned)

    async def prompt(self, message: str) -> str | None:
        """Exactly what the model saw before it wrote this reply, if a model here wrote it."""
        await self._workspace.store.save()
        chat = self.id
        return await self._workspace.store.read(lambda db: prompts.read(db, chat, message))

    async def path(self, message: str | None) -> list[Message]:
        """From the top of the chat down to a message, or to the end of the branch."""
        await self.loaded()
        return self._tree.path((await self._find(message)).id if message else self._tree.leaf)

    async def messages(self) -> list[Message]:
        """Those of every branch."""
        await self.loaded()
        return list(self._tree.messages.values())

    def change(self, **values: Any) -> None:
        """Change fields of the chat's record. It is stored only while it has something in it."""
        chat = replace(self.chat.value, **values)
        if self.deleted or chat == self.chat.value:
            return
        store, listing = self._workspace.store, self._workspace.listing
        if chat.draft or chat.attached or self.branch or self._loading:
            store.put((chat.id,), lambda db: chat_rows.save_chat(db, chat), self)
            listing.put(chat_rows.summarise(chat))
        elif listing.get(chat.id):
            store.put((chat.id,), lambda db: chat_rows.delete_chat(db, chat.id), self)
            listing.remove([chat.id])
        self.chat.set(chat)

    def erase(self) -> None:
        """The chat was deleted for good: drop its text, and store nothing more."""
        self.deleted = True
        self._tree = Tree()
        self.chat.set(replace(self.chat.value, title="", draft="", attached=(), leaf=None))
        self._tell()

    def follow_disk(self, chat: Chat | None, messages: Sequence[Message], in_use: bool) -> None:
        """Take in what another process stored. What was written here is never given up."""
        mine, stored = self._tree.messages, {message.id: message for message in messages}
        orphans = any(each.parent and each.parent not in stored for each in messages)
        if in_use or orphans or not chat:
            own = self.chat.value
            self._tree = Tree((stored | mine).values(), own.leaf)
            self._workspace.store.put((own.id,), lambda db: chat_rows.save_chat(db, own), self)
            for message in mine.values():
                if message.id not in stored:
                    self._store(message)
        elif stored != mine or chat != self.chat.value:
            self._tree = Tree(messages, chat.leaf)
            self._workspace.listing.put(chat_rows.summarise(chat))
            self.chat.set(chat)
        else:
            return
        # New messages may hang below the end of the branch.
        self._show(self._tree.leaf) if self._tree.leaf else self._tell()

    async def _load(self) -> None:
        chat = self.id
        messages = await self._workspace.store.read(lambda db: message_rows.read_messages(db, chat))
        self._loading = None
        if not self.deleted:
            self._tree = Tree(messages, self.chat.value.leaf)
            self._tell()

    async def _find(self, message: str) -> Message:
        await self.loaded()
        if message not in self._tree.messages:
            raise InglenookError("That message is no longer in the chat.")
        return self._tree.messages[message]

    def _add(self, *messages: Message, **values: Any) -> None:
        """Add messages, each below the one before, and show them. `values` change the chat."""
        for message in messages:
            self._tree.put(message)
        self._show(messages[-1].id, *messages, **values)

    def _show(self, message: str, *new: Message, **values: Any) -> None:
        changed = self._tree.show(message)
        # The chat's row must be written before its messages.
        self.change(leaf=self._tree.leaf, **values)
        for each in (*new, *changed):
            self._store(self._tree.messages[each.id])
        self._tell()

    def _change_message(self, message: str, **values: Any) -> None:
        if self.deleted:
            return
        changed = replace(self._tree.messages[message], **values)
        self._tree.put(changed)
        self._store(changed)
        if self._tree.is_showing(message):
            self._tell(changed)

    def _store(self, message: Message) -> None:
        chat, store = self.id, self._workspace.store
        store.put(
            (chat, message.id),
            lambda db: message_rows.save_messages(db, chat, [message], store.writer.name),
            self,
        )

    def _tell(self, message: Message | None = None) -> None:
        for watcher in self._watchers.copy():
            if watcher in self._watchers:
                on_branch, on_message = watcher
                on_message(message) if message else on_branch()
