"""The model of one `inglenook ask`: loaded with its overrides, or reached on another computer."""

from contextlib import AsyncExitStack
from typing import Any

import click
from msgspec.structs import replace
from rich.status import Status

from inglenook.cli.terminal import echo
from inglenook.folders import Folders
from inglenook.models.destinations import Destination, rpc_destinations, warning
from inglenook.models.drafters import DRAFTER_CRASHED, draft_models_for
from inglenook.models.engine_host import EngineHost, live_settings_for, load_config_for
from inglenook.models.library import Library
from inglenook.models.library_model import LibraryModel
from inglenook.models.loaded import LoadedModel
from inglenook.models.notes import NoteTeller
from inglenook.models.remote import RemoteModel, RemoteModels
from inglenook.settings import SettingsFile
from inglenook_engine.connector import Connector
from inglenook_engine.errors import CrashError


class AskedModel:
    """`start` it, do other work while it loads, and then await `ready`. `stack` stops it."""

    def __init__(
        self,
        model: LibraryModel | RemoteModel,
        settings: SettingsFile,
        host: EngineHost,
        stack: AsyncExitStack,
    ) -> None:
        self._model, self._settings, self._host, self._stack = model, settings, host, stack

    async def start(self, overrides: dict[str, Any], folders: Folders, library: Library) -> None:
        model, settings = self._model, self._settings.value
        if isinstance(model, RemoteModel):
            if "gpu_layers" in overrides:
                raise click.UsageError("--gpu-layers does not apply to a remote model.")
            # The change is not saved, so it lasts only for this run.
            self._settings.change(models=settings.models_with_load(model.name, **overrides))
            echo(warning([Destination(model.server)]), err=True)
            return
        config = load_config_for(model, settings, folders)
        config = replace(config, options=replace(config.options, **overrides), disk_cache=None)
        if servers := config.options.rpc_servers:
            echo(warning(rpc_destinations(servers)), err=True)
        drafters = await draft_models_for(model, library, settings)
        self._config = replace(config, draft_models=drafters)
        self._load(model)

    async def ready(self, status: Status) -> Connector:
        model = self._model
        if isinstance(model, RemoteModel):
            remote = RemoteModels(self._settings)
            self._stack.push_async_callback(remote.close)
            return await remote.connect(model)
        stop_showing = self._connector.status.model.listen(
            lambda state: status.update(f"Loading {state.progress:.0%}")
        )
        try:
            await self._starting
        except CrashError:
            if self._config.draft_models is None:
                raise
            status.console.print(f"{model.name}: {DRAFTER_CRASHED}", style="dim")
            self._config = replace(self._config, draft_models=None)
            self._load(model)
            await self._starting
        stop_showing()
        teller = NoteTeller(lambda name, note: status.console.print(f"{name}: {note}", style="dim"))
        state = self._connector.status.model
        state.listen(lambda now: teller([LoadedModel(model.name, now, True)]))
        teller([LoadedModel(model.name, state.value, True)])
        return self._connector

    def _load(self, model: LibraryModel) -> None:
        self._connector = self._host.connect(self._config)
        self._stack.push_async_callback(self._connector.stop)
        self._connector.configure(live_settings_for(model, self._settings.value))
        self._starting = self._connector.start()
