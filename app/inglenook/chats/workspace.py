"""What all open chats share."""

from typing import TYPE_CHECKING

from inglenook.chats.listing import Listing
from inglenook.chats.store.store import Store
from inglenook.settings import Settings
from inglenook.tasks import Tasks
from inglenook_engine.status import Watched

if TYPE_CHECKING:
    from inglenook.models.loaded import LoadedModels


class Workspace:
    def __init__(self, store: Store, settings: Watched[Settings], models: "LoadedModels") -> None:
        self.store = store
        self.settings = settings
        self.models = models
        self.listing = Listing()
        self.writing: Watched[frozenset[str]] = Watched(frozenset())
        self.tasks = Tasks()
