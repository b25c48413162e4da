"""What all open chats share."""

from typing import TYPE_CHECKING

from inglenook.chats.listing import ChatListing
from inglenook.chats.store import documents
from inglenook.chats.store.store import Store
from inglenook.documents.search import PassageSearch
from inglenook.settings import Settings
from inglenook.tasks import Tasks
from inglenook_engine.status import Watched

if TYPE_CHECKING:
    from inglenook.models.loaded import LoadedModels


class Workspace:
    def __init__(
        self,
        store: Store,
        settings: Watched[Settings],
        models: "LoadedModels",
        search: PassageSearch,
    ) -> None:
        self.store = store
        self.settings = settings
        self.models = models
        self.search = search
        self.listing = ChatListing()
        self.writing: Watched[frozenset[str]] = Watched(frozenset())
        self.tasks = Tasks()

    async def scrub(self) -> None:
        """Leave no trace on the disk of what was deleted."""
        await self.sweep_index()
        await self.store.scrub()

    async def sweep_index(self) -> None:
        """Drop from the documents' index every text that no chat has."""
        if await self.store.save():
            await self.search.index.keep_only(await self.store.read(documents.all_ids))
