"""Asks which devices there are and how much memory they have free, while models may be loaded."""

import asyncio
from collections.abc import Collection

from msgspec.structs import replace

from inglenook.models.engine_host import EngineHost
from inglenook.models.hardware import Hardware
from inglenook.models.model_entry import ModelEntry
from inglenook.models.sharing import rpc_servers_held
from inglenook.settings import SettingsFile
from inglenook.tasks import Tasks
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import Device


class HardwareSurvey:
    def __init__(
        self, host: EngineHost, settings: SettingsFile, loaded: Collection[ModelEntry], tasks: Tasks
    ) -> None:
        """`loaded` is a live view of the loaded models."""
        self._host, self._settings, self._loaded, self._tasks = host, settings, loaded, tasks
        self._running: asyncio.Task[Hardware] | None = None
        self._last_seen: tuple[Device, ...] = ()

    async def hardware(self) -> Hardware:
        """Callers that ask at the same time share one survey, since it is slow."""
        if not self._running or self._running.done():
            self._running = self._tasks.start(self._survey())
        return await asyncio.shield(self._running)

    async def may_have_gpu(self) -> bool:
        try:
            return len((await self.hardware()).devices) > 1
        except InglenookError:
            return True  # The driver crashes even when it is only asked for its devices.

    async def _survey(self) -> Hardware:
        settings = self._settings.value
        if not rpc_servers_held(self._loaded):
            hardware = await self._host.survey(settings)
            self._last_seen = hardware.devices
            return hardware
        # An RPC server that a model holds would not answer, so use what was last known of each.
        used = [device for entry in self._loaded if entry.info for device in entry.info.devices]
        known = {device.name: device for device in (*self._last_seen, *used)}.values()
        over_rpc = [device for device in known if device.description in settings.rpc_servers]
        here = await self._host.survey(replace(settings, rpc_servers=()))
        return replace(here, devices=(*here.devices, *over_rpc))
