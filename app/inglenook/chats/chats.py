"""All of the user's chats: listing, opening, searching and deleting them."""

import asyncio
import time
import uuid
from collections.abc import Collection, Iterable
from functools import partial
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import asdict, replace

from inglenook.chats.conversation import Conversation
from inglenook.chats.open_chat import well_formed
from inglenook.chats.records import Chat, ChatSettings, ChatSummary, Message, SearchHit
from inglenook.chats.store import chat_rows, imports, kept_rows, message_rows, prompts
from inglenook.chats.store.archive import Archive, documents_of, read_archive, save_archive
from inglenook.chats.store.database import HistoryError, history_path
from inglenook.chats.store.store import UNSCRUBBED, Store
from inglenook.chats.workspace import Workspace
from inglenook.documents.search import PassageSearch
from inglenook.folders import Folders
from inglenook.settings import Settings
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import Watched

if TYPE_CHECKING:
    from inglenook.models.loaded import LoadedModels

FIRST_CHATS = 100
SHORT_CHAT = 100
FIRST_MESSAGES = 30
LONGEST_NAME = 200


class Chats:
    def __init__(
        self, folders: Folders, settings: Watched[Settings], models: "LoadedModels"
    ) -> None:
        self._store = Store(history_path(folders))
        self._workspace = Workspace(self._store, settings, models, PassageSearch(folders, models))
        self._listing = self._workspace.listing
        # A chat stays in memory while a pane, a reply or an unsaved change refers to it.
        self._open: WeakValueDictionary[str, Conversation] = WeakValueDictionary()
        self._kept: dict[str, Any] = {}
        self._closed = False

        self.all = self._listing.all
        """Summaries: pinned chats, then the newest. The older ones arrive just after `open`."""
        self.trashed = self._listing.trashed
        self.writing = self._workspace.writing
        """The ids of the chats that are writing a reply."""
        self.problem = self._store.problem
        """Why changes are not reaching the disk. They wait in memory, and are tried again."""
        self.presets: Watched[dict[str, ChatSettings]] = Watched({})

    async def open(self) -> None:
        try:
            await self._store.open()
            self._kept, first = await self._store.read(
                lambda db: (kept_rows.read_kept(db), chat_rows.list_chats(db, FIRST_CHATS))
            )
        except HistoryError:
            await self.close()
            raise
        self.presets.set(msgspec.convert(self._kept.get("presets", {}), dict[str, ChatSettings]))
        self._listing.add_stored(first)
        if len(first) == FIRST_CHATS:
            self._workspace.tasks.start(self._list_the_rest())
        if self._kept.get(UNSCRUBBED):
            self._workspace.tasks.start(self._workspace.scrub())

    async def close(self) -> None:
        """Stop every reply and save. Raises if something could not be saved."""
        if not self._closed:
            self._closed = True
            for conversation in list(self._open.values()):
                conversation.stop()
            await self._workspace.tasks.close()
            await self._workspace.search.index.close()
            await self._store.close()

    async def save(self) -> bool:
        """Whether every change so far is on disk. If not, `problem` says why."""
        return await self._store.save()

    def new(self, model: str | None = None, settings: ChatSettings | None = None) -> Conversation:
        """An empty chat, which is neither listed nor stored until it has a message or a draft."""
        now = time.time()
        chat = Chat(id=uuid.uuid4().hex, created=now, updated=now, model=model)
        return self._share(replace(chat, settings=settings or chat.settings), [])

    async def open_chat(self, chat: str) -> Conversation:
        """The one Conversation of a chat. There is nothing to close: just let go of it."""
        if conversation := self._open.get(chat):
            return conversation
        stored, messages, more = await self._store.read(partial(_read_first, chat=chat))
        if stored:
            self._listing.add_stored([chat_rows.summarise(stored)])
        if not stored or not (summary := self._listing.get(chat)):
            raise _gone()
        # A rename or a pin may still be on its way to the disk.
        stored = replace(stored, **asdict(summary))
        return self._open.get(chat) or self._share(stored, messages, more)

    async def search(self, text: str, limit: int = 100) -> list[SearchHit]:
        await self._store.save()
        return await self._store.search(text, limit)

    async def send_to_all(self, conversations: Iterable[Conversation], text: str) -> None:
        """Send one message, with the files of all their drafts, to several chats or to none."""
        distinct = list(dict.fromkeys(conversations))
        for conversation in distinct:
            await conversation.loaded()
        files = [f for each in distinct for f in await each.files.load(each.chat.value.attached)]
        read_all = any(conversation.read_all.value for conversation in distinct)
        for conversation in distinct:
            conversation.check_sendable(text)
        for conversation in distinct:
            for document in files:
                conversation.files.add(document)
            conversation.read_all.set(read_all)
            await conversation.send(text)

    async def fork(self, conversation: Conversation, message: str | None = None) -> Conversation:
        """A new chat that holds the branch down to `message`, or all of it."""
        path = [
            replace(each, chosen=True, state="stopped" if each.state == "writing" else each.state)
            for each in await conversation.path(message)
        ]
        old, now, copied = conversation.chat.value, time.time(), {each.id for each in path}
        if not path:
            return self.new(old.model, old.settings)
        await self._store.save()
        seen = await self._store.read(lambda db: prompts.read_all(db, old.id))
        texts = await conversation.files.texts(documents_of(replace(old, attached=()), path))
        chat = Chat(
            id=uuid.uuid4().hex,
            title=f"{old.title} (fork)",
            created=now,
            updated=now,
            model=old.model,
            settings=old.settings,
            leaf=path[-1].id,
        )
        archive = Archive(chat, path, [each for each in seen if each.message in copied], texts)
        fork = self._share(chat, path)
        self._store.put((chat.id, "fork"), lambda db: save_archive(db, archive), fork)
        self._listing.put(chat_rows.summarise(chat))
        await self._store.save()
        return fork

    async def archive(self, chat: str) -> Archive:
        """Everything in a chat, for `inglenook.transfer` to export."""
        if not await self._store.save() and (conversation := self._open.get(chat)):
            # With the disk full, exporting to another one is the way to rescue the text.
            record, messages = conversation.chat.value, await conversation.messages()
            texts = await conversation.files.texts(documents_of(record, messages))
            return Archive(record, messages, [], texts)
        if archive := await self._store.read(lambda db: read_archive(db, chat)):
            return archive
        raise _gone()

    async def list_imports(self) -> list[imports.Import]:
        """Those that can be undone, newest first."""
        return await self._store.read(imports.list_imports)

    async def refresh(self, chats: Collection[str] | None = None) -> None:
        """Show what an import, or the undoing of one, did to these chats or to any."""
        for conversation in list(self._open.values()):
            await conversation.loaded()
        listed = {chat.id: chat for chat in (*self.all.value, *self.trashed.value)}
        held = {
            chat: (conversation, conversation.chat.value, chat in self.writing.value)
            for chat, conversation in self._open.items()
            if chat in listed and (chats is None or chat in chats)
        }
        if not await self._store.save():
            return
        stored, whole = await self._store.read(partial(_read_again, chats=chats, whole=[*held]))
        gone = {chat for chat in (listed if chats is None else chats) if chat not in stored}
        for chat, (conversation, before, was_writing) in held.items():
            in_use = was_writing or conversation.chat.value is not before
            if not conversation.deleted and (chat not in gone or in_use):
                conversation.follow_disk(*whole[chat], in_use)
                gone.discard(chat)
        # One that changed here during the read is newer than what was read.
        self._listing.put_all(
            summary
            for chat, summary in stored.items()
            if chat not in held and self._listing.get(chat) is listed.get(chat)
        )
        if gone := gone & listed.keys():
            await self.delete(*gone)

    def rename(self, chat: str, title: str) -> None:
        if title := _one_line(title):
            self._change(chat, title=title, named=True)

    def pin(self, chat: str, pinned: bool) -> None:
        self._change(chat, pinned=pinned)

    def trash(self, chat: str) -> None:
        """Move a chat to the trash, and stop its reply. `restore` undoes it."""
        if conversation := self._open.get(chat):
            conversation.stop()
        self._change(chat, trashed=time.time())

    def restore(self, chat: str) -> None:
        self._change(chat, trashed=None)

    async def delete(self, *chats: str) -> None:
        """Delete for good: from the database, its index and its log, and from the models."""
        conversations = [each for chat in chats if (each := self._open.pop(chat, None))]
        for conversation in conversations:
            conversation.stop()
            conversation.erase()
        self._store.discard(set(chats))
        for chat in chats:
            self._store.put((chat,), partial(chat_rows.delete_chat, chat=chat))
        self._keep(UNSCRUBBED, True)
        self._listing.remove(chats)
        await asyncio.gather(*(conversation.settle() for conversation in conversations))
        for chat in chats:
            await self._workspace.models.forget(chat)
        if not await self._store.save():
            raise HistoryError(f"The chat is not deleted yet. {self.problem.value}")
        await self._workspace.scrub()

    async def empty_trash(self) -> None:
        await self._list_all()
        await self.delete(*(chat.id for chat in self.trashed.value))

    def save_preset(self, name: str, settings: ChatSettings) -> None:
        settings.sampling.check()
        if not (name := _one_line(name)):
            raise InglenookError("The preset has no name. Give it one.")
        settings = replace(settings, system_prompt=well_formed(settings.system_prompt))
        self._set_presets(self.presets.value | {name: settings})

    def delete_preset(self, name: str) -> None:
        self._set_presets({key: each for key, each in self.presets.value.items() if key != name})

    def remember(self, name: str, value: object) -> None:
        """Keep a small value that JSON can hold, such as the window's layout."""
        self._keep(f"window.{name}", value)

    def recall(self, name: str) -> Any:
        """What was remembered, in JSON's own types, or None."""
        return self._kept.get(f"window.{name}")

    def _share(self, chat: Chat, messages: list[Message], more: bool = False) -> Conversation:
        conversation = self._open[chat.id] = Conversation(self._workspace, chat, messages, more)
        return conversation

    def _change(self, chat: str, **values: Any) -> None:
        if conversation := self._open.get(chat):
            conversation.change(**values)
        elif summary := self._listing.get(chat):
            changed = replace(summary, **values)
            # Under the chat's own key, so that a later save of the whole chat replaces it.
            self._store.put((chat,), lambda db: chat_rows.save_summary(db, changed))
            self._listing.put(changed)

    async def _list_all(self) -> None:
        self._listing.add_stored(await self._store.read(chat_rows.list_chats))

    async def _list_the_rest(self) -> None:
        try:
            await self._list_all()
        except HistoryError as error:
            self.problem.set(str(error))

    def _set_presets(self, presets: dict[str, ChatSettings]) -> None:
        self._keep("presets", presets)
        self.presets.set(dict(sorted(presets.items(), key=lambda item: item[0].casefold())))

    def _keep(self, name: str, value: object) -> None:
        plain = self._kept[name] = msgspec.json.decode(msgspec.json.encode(value))
        self._store.put(("", name), lambda db: kept_rows.keep(db, name, plain))


def _read_first(db: Connection, chat: str) -> tuple[Chat | None, list[Message], bool]:
    """A short chat whole, or the end of a long one; and whether there is more."""
    stored = chat_rows.read_chat(db, chat)
    if stored and message_rows.has_more_than(db, chat, SHORT_CHAT):
        return stored, message_rows.read_newest(db, stored, FIRST_MESSAGES), True
    return stored, message_rows.read_messages(db, chat), False


def _read_again(
    db: Connection, chats: Collection[str] | None, whole: Iterable[str]
) -> tuple[dict[str, ChatSummary], dict[str, tuple[Chat | None, list[Message]]]]:
    if chats is None:
        summaries = chat_rows.list_chats(db)
    else:
        summaries = [
            chat_rows.summarise(each) for chat in chats if (each := chat_rows.read_chat(db, chat))
        ]
    return (
        {summary.id: summary for summary in summaries},
        {
            chat: (chat_rows.read_chat(db, chat), message_rows.read_messages(db, chat))
            for chat in whole
        },
    )


def _one_line(text: str) -> str:
    return " ".join(well_formed(text).split())[:LONGEST_NAME]


def _gone() -> InglenookError:
    return InglenookError("That chat is no longer in the history.")
