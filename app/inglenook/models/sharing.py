"""How the loaded models share memory, threads and RPC servers."""

from collections.abc import Collection

from inglenook.models.engine_host import live_settings_for
from inglenook.models.memory_budget import held_by
from inglenook.models.model_entry import ModelEntry
from inglenook.settings import Settings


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
    """The RPC servers that loaded models hold. Each serves one process, and blocks any other."""
    return {
        address
        for entry in entries
        for address in entry.config.options.rpc_servers
        if not entry.info or any(d.description == address for d in entry.info.devices)
    }
