"""All of the user's chats: listing, opening, searching and deleting them."""

import asyncio
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict, replace

from inglenook.chats.conversation import Conversation
from inglenook.chats.deletions import MessageDeletions
from inglenook.chats.disk_sync import follow_disk
from inglenook.chats.kept import KeptValues, Presets
from inglenook.chats.other_processes import OtherProcesses
from inglenook.chats.records import Chat, ChatSettings, Message, with_calls_ended
from inglenook.chats.store import (
    chat_rows,
    hidden,
    imports,
    message_rows,
    project_rows,
    prompts,
)
from inglenook.chats.store.archive import (
    Archive,
    documents_of,
    images_of,
    read_archive,
    save_archive,
)
from inglenook.chats.store.changes import update_chat
from inglenook.chats.store.database import HistoryError, history_path
from inglenook.chats.store.search import ChatHits, SearchScope, search_chats
from inglenook.chats.store.store import UNSCRUBBED, Store
from inglenook.chats.workspace import Workspace
from inglenook.clean_text import one_line
from inglenook.documents.search import PassageSearch
from inglenook.folders import Folders
from inglenook.settings import Settings
from inglenook.tools.toolbox import Toolbox
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import Watched

if TYPE_CHECKING:
    from inglenook.models.loaded import LoadedModels

FIRST_CHATS = 100
"""How many chats are listed before the window opens. The rest follow in the background."""
SHORT_CHAT = 100
FIRST_MESSAGES = 30
"""A chat of more than `SHORT_CHAT` messages opens with this many, and then reads the rest."""


class Chats:
    def __init__(
        self, folders: Folders, settings: Watched[Settings], models: "LoadedModels", tools: Toolbox
    ) -> None:
        self._store = Store(history_path(folders))
        search = PassageSearch(folders, models)
        self.workspace = Workspace(self._store, settings, models, search, tools)
        """What the chats share, which projects build on too."""
        self._listing = self.workspace.listing
        self._open = self.workspace.open
        self._closed = False

        self.all = self._listing.all
        """The chats that are not put away: pinned ones, then the newest. Old ones follow `open`."""
        self.archived = self._listing.archived
        self.trashed = self._listing.trashed
        self.writing = self.workspace.writing
        """The ids of the chats that are writing a reply."""
        self.asking = self.workspace.asking
        """The ids of those among them in which a tool call waits for the user."""
        self.problem = self._store.problem
        """The error that keeps changes from being saved. They stay in memory, and are retried."""
        self.images = self.workspace.images
        self.kept = KeptValues(self._store)
        self.deletions = MessageDeletions(self.workspace, self.kept)
        self._others = OtherProcesses(self.workspace, self.deletions)
        self.reloads = self._others.reloads

    async def open(self) -> None:
        try:
            await self._store.open()
            await self._others.start()
            await self.kept.load()
            projects = await self._store.read(project_rows.list_projects)
            first = await self._store.read(lambda db: chat_rows.list_chats(db, FIRST_CHATS))
            discarded = "" in await self._store.read(hidden.owners)
        except HistoryError:
            with suppress(HistoryError):
                await self.close()
            raise
        self.presets = Presets(self.kept)
        self.reloads.append(self.presets.reload)
        self.workspace.projects.set({project.id: project for project in projects})
        self._listing.add_stored(first)
        if len(first) == FIRST_CHATS:
            self.workspace.tasks.start(self._list_the_rest())
        if discarded or self.kept.get(UNSCRUBBED):
            self.workspace.tasks.start(self.workspace.scrub())
        self.workspace.tasks.start(self.deletions.clear_caches())

    async def close(self) -> None:
        """Stop every reply and save. Raises if something could not be saved."""
        if not self._closed:
            self._closed = True
            await self._others.close()
            for conversation in list(self._open.values()):
                conversation.stop()
            # As a task, so that an error in it is logged and cannot keep the chats from saving.
            await asyncio.wait([self.workspace.tasks.start(self.deletions.close())])
            await self.workspace.tasks.close()
            await self.workspace.search.index.close()
            await self._store.close()

    async def save(self) -> bool:
        """Whether every change so far is on disk. If not, `problem` says why."""
        return await self._store.save()

    @property
    def defaults(self) -> ChatSettings:
        """What a new chat outside any project starts with: the default preset and tools."""
        tools = self.workspace.settings.value.default_tools
        return replace(self.presets.for_new_chats, tools=tools)

    def new(
        self,
        model: str | None = None,
        settings: ChatSettings | None = None,
        project: str | None = None,
    ) -> Conversation:
        """An empty chat, which is neither listed nor stored until it has a message or a draft.

        Without `settings` it starts with the defaults, or with its project's settings and model.
        """
        now, within = time.time(), self.workspace.project(project)
        if within and not settings:
            model, settings = within.model or model, within.for_new_chat
        settings = settings or self.defaults
        chat = Chat(id=uuid.uuid4().hex, created=now, updated=now, model=model, settings=settings)
        return Conversation(
            self.workspace, replace(chat, project=within.id if within else None), []
        )

    async def open_chat(self, chat: str) -> Conversation:
        """The chat's one `Conversation`. It leaves memory when nothing refers to it."""
        if conversation := self._open.get(chat):
            return conversation
        stored, messages, more = await self._store.read(partial(_read_first, chat=chat))
        if stored:
            self._listing.add_stored([chat_rows.summarise(stored)])
        if not stored or not (summary := self._listing.get(chat)):
            raise _gone()
        # A rename or a pin may still be on its way to the disk.
        stored = replace(stored, **asdict(summary))
        messages = self._store.recovered(messages)
        return self._open.get(chat) or Conversation(self.workspace, stored, messages, more)

    async def search(self, text: str, scope: SearchScope | None = None) -> list[ChatHits]:
        """The chats that match, newest first. By default, the first page of them."""
        await self._store.save()
        return await self._store.search(lambda db: search_chats(db, text, scope or SearchScope()))

    async def fork(self, conversation: Conversation, message: str | None = None) -> Conversation:
        """A new chat that holds the branch down to `message`, or all of it."""
        path = [
            replace(
                each,
                chosen=True,
                state="stopped" if each.state == "writing" else each.state,
                steps=with_calls_ended(each.steps, "stopped"),
            )
            for each in await conversation.state.path(message)
        ]
        old, now, copied = conversation.chat.value, time.time(), {each.id for each in path}
        if not path:
            return self.new(old.model, old.settings, old.project)
        await self._store.save()
        seen = await self._store.read(lambda db: prompts.read_all(db, old.id))
        texts = await conversation.files.texts(
            documents_of(replace(old, attached=(), queued=()), path)
        )
        chat = Chat(
            id=uuid.uuid4().hex,
            title=f"{old.title} (fork)",
            created=now,
            updated=now,
            model=old.model,
            settings=old.settings,
            leaf=path[-1].id,
            project=old.project,
        )
        archive = Archive(chat, path, [each for each in seen if each.message in copied], texts)
        fork = Conversation(self.workspace, chat, path)
        self.workspace.put((chat.id, "fork"), lambda db: save_archive(db, archive))
        self._listing.put(chat_rows.summarise(chat))
        await self._store.save()
        return fork

    async def archive(self, chat: str) -> Archive:
        """Everything in a chat, for `inglenook.transfer` to export."""
        await self._store.save()
        if chat in self._store.failed and (conversation := self._open.get(chat)):
            # With the disk full, exporting to another one is the way to rescue the text.
            record, messages = conversation.chat.value, await conversation.state.messages()
            texts = await conversation.files.texts(documents_of(record, messages))
            images = [await self.images.whole(each) for each in images_of(record, messages)]
            return Archive(record, messages, [], texts, images)
        if archive := await self._store.read(lambda db: read_archive(db, chat)):
            return archive
        raise _gone()

    async def list_imports(self) -> list[imports.Import]:
        """The imports that can be undone, newest first."""
        return await self._store.read(imports.list_imports)

    async def refresh(self, chats: Collection[str] | None = None) -> None:
        """Take in what another process did to these chats, or to any chat."""
        if gone := await follow_disk(self.workspace, chats):
            await self.delete(*gone)

    async def catch_up(self) -> None:
        """Take in what another window or terminal has saved, without waiting for the next poll."""
        await self._others.catch_up()

    def ask_others_to_reload(self) -> None:
        """Have other windows and terminals read the settings, presets and tool servers again."""
        self._store.put(("", "reload"), lambda _: None)  # Saving logs it as a change to no chat.

    def rename(self, chat: str, title: str) -> None:
        if title := one_line(title):
            self._change(chat, title=title, named=True)

    def pin(self, chat: str, pinned: bool) -> None:
        self._change(chat, pinned=pinned)

    def move(self, chats: Iterable[str], project: str | None) -> Callable[[], None]:
        """Put chats in a project, or in none. Returns a function that puts them back."""
        return self._change_all({chat: {"project": project or ""} for chat in chats})

    def set_archived(self, chats: Iterable[str], archived: bool) -> Callable[[], None]:
        """Take chats off the list, or put them back. Returns a function that undoes it."""
        return self._change_all({chat: {"archived": archived} for chat in chats})

    def trash(self, *chats: str, when: float | None = None) -> None:
        """Move chats to the trash, and stop their replies. `restore` undoes it."""
        for chat in chats:
            if conversation := self._open.get(chat):
                conversation.stop()
        now = when or time.time()
        self._change_all({chat: {"trashed": now} for chat in chats})

    def restore(self, *chats: str) -> None:
        self._change_all({chat: {"trashed": None} for chat in chats})

    async def delete(self, *chats: str) -> None:
        """Delete for good: from the database, its index and its log, and from the models."""
        conversations = [each for chat in chats if (each := self._open.pop(chat, None))]
        for conversation in conversations:
            conversation.erase()
        self.deletions.drop(conversations)
        self._store.discard(set(chats))
        for chat in chats:
            self._store.put((chat,), partial(hidden.discard, chat=chat))
        self.kept.set(UNSCRUBBED, True)
        self._listing.remove(chats)
        await asyncio.gather(*(conversation.settle() for conversation in conversations))
        for chat in chats:
            await self.workspace.models.forget(chat)
        await self._store.save()
        for chat in self._store.failed.keys() & chats:
            raise HistoryError(f"The chat is not deleted yet. {self._store.failed[chat]}")
        await self.workspace.scrub()

    def _change(self, chat: str, **values: Any) -> None:
        self._change_all({chat: values})

    def _change_all(self, by_chat: Mapping[str, dict[str, Any]]) -> Callable[[], None]:
        """Change fields of many chats, sorting the list only once. Returns the way back."""
        before, summaries, opened = {}, [], []
        for chat, values in by_chat.items():
            conversation = self._open.get(chat)
            if summary := self._listing.get(chat):
                summaries.append(changed := replace(summary, **values))
                if not conversation:
                    # Under the chat's own key, so that a later save of the open chat replaces it.
                    fields = self._store.unsaved_fields((chat,)).union(values)
                    update = partial(update_chat, chat=changed, fields=fields)
                    self._store.put((chat,), update, fields=fields)
            if conversation:
                opened.append(conversation)
            if record := conversation.chat.value if conversation else summary:
                before[chat] = {name: getattr(record, name) for name in values}
        self._listing.put_all(summaries)
        for conversation in opened:
            conversation.state.change(**by_chat[conversation.id])

        def undo() -> None:
            self._change_all(before)

        return undo

    async def _list_the_rest(self) -> None:
        try:
            self._listing.add_stored(await self._store.read(chat_rows.list_chats))
        except HistoryError as error:
            self.problem.set(str(error))


def _read_first(db: Connection, chat: str) -> tuple[Chat | None, list[Message], bool]:
    """The record, all of a short chat or the end of a long one, and whether there is more."""
    stored = chat_rows.read_chat(db, chat)
    if stored and message_rows.has_more_than(db, chat, SHORT_CHAT):
        return stored, message_rows.read_newest(db, stored, FIRST_MESSAGES), True
    return stored, message_rows.read_messages(db, chat), False


def _gone() -> InglenookError:
    return InglenookError("That chat is no longer in the history.")
