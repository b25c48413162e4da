"""What all open chats share: the store, the list of chats, the models and background tasks."""

import asyncio
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from inglenook.chats.images import ChatImages
from inglenook.chats.listing import ChatListing
from inglenook.chats.project import Project, in_force
from inglenook.chats.records import Chat, ChatSettings
from inglenook.chats.store import documents
from inglenook.chats.store.store import Store, Write
from inglenook.documents.search import PassageSearch
from inglenook.settings import Settings
from inglenook.tasks import Tasks
from inglenook.tools.toolbox import Toolbox
from inglenook_engine.requests import Sampling
from inglenook_engine.status import Watched

if TYPE_CHECKING:
    from inglenook.chats.conversation import Conversation
    from inglenook.models.loaded import LoadedModels


class Workspace:
    def __init__(
        self,
        store: Store,
        settings: Watched[Settings],
        models: "LoadedModels",
        search: PassageSearch,
        tools: Toolbox,
    ) -> None:
        self.store = store
        self.settings = settings
        self.models = models
        self.search = search
        self.tools = tools
        self.images = ChatImages(self)
        self.listing = ChatListing()
        self.projects: Watched[dict[str, Project]] = Watched({})
        self.writing: Watched[frozenset[str]] = Watched(frozenset())
        self.asking: Watched[frozenset[str]] = Watched(frozenset())
        self.tasks = Tasks()
        self.open: WeakValueDictionary[str, Conversation] = WeakValueDictionary()
        """By id. A chat stays here while a pane, a task or an unsaved change refers to it."""

    def project(self, project: str | None) -> Project | None:
        """The project with this id, unless it is in the trash."""
        found = self.projects.value.get(project or "")
        return found if found and found.trashed is None else None

    def model_of(self, chat: Chat) -> str | None:
        """The chat's model, or else the one used last."""
        return chat.model or self.settings.value.last_model

    def sampling_of(self, model: str | None) -> Sampling:
        """The sampling values that the user gave a model."""
        return self.settings.value.for_model(model or "").sampling

    def in_force(self, chat: Chat) -> ChatSettings:
        """The settings that the chat's next reply is written with."""
        of_model = self.sampling_of(self.model_of(chat))
        return in_force(chat.settings, self.project(chat.project), of_model)

    def put(self, key: tuple[str, ...], write: Write, fields: frozenset[str] = frozenset()) -> None:
        """Queue a write for the chat whose id is `key[0]`, which stays open until it is saved."""
        self.store.put(key, write, self.open.get(key[0]), fields)

    def start(self, chat: str, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Start a task for a chat, which stays open until the task ends."""
        task, held = self.tasks.start(work), [self.open.get(chat)]
        task.add_done_callback(lambda _: held.clear())
        return task

    async def scrub(self) -> None:
        """Leave no trace on the disk of what was deleted."""
        await self.store.save()
        await self.store.erase_discarded()
        self.images.scaled.clear()
        await self.sweep_index()
        await self.store.scrub()

    async def sweep_index(self) -> None:
        """Remove from the passage index every document that no chat or project has any longer."""
        await self.store.save()
        await self.search.index.keep_only(await self.store.read(documents.all_ids))
