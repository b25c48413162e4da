"""What each loaded model holds, and how the models share memory, threads and RPC servers."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field

from inglenook.models.engine_host import (
    LoadConfig,
    live_settings_for,
)
from inglenook.models.library_model import LibraryModel
from inglenook.models.memory_budget import held_by
from inglenook.settings import Settings
from inglenook_engine.connector import Connector
from inglenook_engine.options import ModelInfo
from inglenook_engine.status import ModelState
from inglenook_engine.weights.file_watch import FileWatch


@dataclass(eq=False)
class ModelEntry:
    model: LibraryModel
    config: LoadConfig
    connector: Connector
    may_draft: bool
    """Whether it was offered a draft model or MTP layers."""
    info: ModelInfo | None = None
    users: int = 0
    others: dict[str, int] = field(default_factory=dict)
    """What the engine was last told that the other models hold, by device."""
    timer: asyncio.TimerHandle | None = None
    file: FileWatch | None = None
    outdated: bool = False
    """Whether its file has been replaced since it was loaded."""

    @property
    def state(self) -> ModelState:
        return self.connector.status.model.value


def share_memory(entries: Collection[ModelEntry]) -> None:
    """Tell each model what the others hold, so that its context does not grow into that."""
    for entry in entries:
        infos = (other.info for other in entries if other is not entry)
        if (others := held_by(filter(None, infos))) != entry.others:
            entry.others = others
            entry.connector.reserve(others)


def share_threads(entries: Collection[ModelEntry], settings: Settings) -> None:
    """Divide the CPU threads among the busy models, to avoid oversubscribing the cores."""
    depths = {entry: entry.connector.status.queue.value for entry in entries}
    working = [entry for entry, depth in depths.items() if depth.waiting or depth.running]
    sharing = working or [entry for entry, depth in depths.items() if depth.reading_ahead]
    for entry in depths:
        live = live_settings_for(entry.model, settings)
        entry.connector.configure_shared(live, max(1, len(sharing)))
        if working and entry not in working:
            entry.connector.stop_reading_ahead()


def rpc_servers_held(entries: Collection[ModelEntry]) -> set[str]:
    """The RPC servers that loaded models hold. Each serves one process, and blocks any
    other."""
    return {
        address
        for entry in entries
        for address in entry.config.options.rpc_servers
        if not entry.info or any(d.description == address for d in entry.info.devices)
    }
