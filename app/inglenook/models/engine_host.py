"""Where models run: in helper processes, or on threads of this one."""

import asyncio
import functools
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from inglenook.folders import Folders
from inglenook.models.hardware import Hardware, survey_hardware
from inglenook.models.library_model import LibraryModel
from inglenook.settings import Settings
from inglenook_engine.connector import Connector
from inglenook_engine.helper.call import run_in_helper
from inglenook_engine.helper.process import STUCK_SECONDS
from inglenook_engine.options import DiskCache, LiveSettings, LoadOptions


class LoadConfig(Struct, frozen=True):
    """Everything that a model's load depends on. When it changes, the model is reloaded."""

    path: Path
    options: LoadOptions
    helper_process: bool
    disk_cache: DiskCache | None
    draft_models: tuple[Path, ...] | None = None
    """Filled in just for the load, so that a change to the library reloads nothing."""


def load_config_for(model: LibraryModel, settings: Settings, folders: Folders) -> LoadConfig:
    options = model.load_options(settings)
    limit = settings.disk_cache_gb * 10**9
    # An RPC server takes one process at a time, and the chat model needs it more.
    spread = options.devices != () and not model.can_embed
    return LoadConfig(
        model.path,
        replace(options, rpc_servers=settings.rpc_servers if spread else ()),
        settings.helper_process,
        DiskCache(states_folder(folders), limit) if limit else None,
    )


def live_settings_for(model: LibraryModel, settings: Settings) -> LiveSettings:
    own = settings.for_model(model.name).threads
    return replace(settings.engine, threads=own or settings.engine.threads)


def states_folder(folders: Folders) -> Path:
    return folders.cache / "states"


class EngineHost:
    def connect(self, config: LoadConfig) -> Connector:
        return Connector.for_file(
            config.path,
            config.options,
            helper_process=config.helper_process,
            disk_cache=config.disk_cache,
            draft_models=config.draft_models,
        )

    async def survey(self, settings: Settings) -> Hardware:
        survey = functools.partial(survey_hardware, settings.rpc_servers)
        if settings.helper_process or settings.rpc_servers:
            return await run_in_helper("The engine", survey, timeout=STUCK_SECONDS)
        return await asyncio.to_thread(survey)
