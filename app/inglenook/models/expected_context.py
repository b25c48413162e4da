"""How far a model's context can grow, whether or not the model is loaded."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from inglenook.models.library_model import LibraryModel
from inglenook.models.memory_budget import when_unloaded
from inglenook.settings import SettingsFile
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import (
    DEFAULT_CONTEXT,
    UNASKED_CONTEXT,
    Device,
    LoadOptions,
    ModelInfo,
)
from inglenook_engine.weights.fit import plan
from inglenook_engine.weights.reach import reach

if TYPE_CHECKING:
    from inglenook.models.loaded import LoadedModels


class ExpectedContexts:
    def __init__(self, models: "LoadedModels", settings: SettingsFile) -> None:
        self._models, self._settings = models, settings
        self._devices: list[Device] | None = None
        """The devices with no model loaded. They are looked at once, since that is slow."""
        self._known: dict[tuple[LibraryModel, LoadOptions], ModelInfo] = {}

    async def of(self, model: LibraryModel, survey: bool = True) -> ModelInfo:
        """The loaded model's own description, or else the contexts that a load would give.

        With `survey` off, devices that have not been looked at yet are taken to be roomy.
        """
        connector = self._models.ready(model.name)
        if connector and (info := connector.status.model.value.info):
            return info
        options = model.load_options(self._settings.value)
        if model.can_chat and not options.context and (survey or self._devices):
            with suppress(InglenookError):
                return await self._planned(model, options)
        trained = model.context or DEFAULT_CONTEXT
        context = options.context or min(trained, UNASKED_CONTEXT)
        return ModelInfo(
            path=model.path,
            context=context,
            context_if_agreed=0 if options.context else context,
            trained_context=trained,
            layers=1,
        )

    async def _planned(self, model: LibraryModel, options: LoadOptions) -> ModelInfo:
        if self._devices is None:
            devices = (await self._models.hardware()).devices
            loaded = [each.state.info for each in self._models.status.value if each.state.info]
            self._devices = when_unloaded(devices, loaded)
        if (model, options) not in self._known:
            info = await asyncio.to_thread(self._plan, model, options, self._devices)
            self._known[model, options] = info
        return self._known[model, options]

    def _plan(self, model: LibraryModel, options: LoadOptions, devices: list[Device]) -> ModelInfo:
        header = self._models.library.header(model)
        first = plan(header, options, devices)
        found = reach(first, header, options, devices)
        return ModelInfo(
            path=model.path,
            context=found.most(),
            context_at_full_speed=found.most(may_move=False),
            context_if_agreed=found.most_if_agreed,
            trained_context=model.context or first.context,
            layers=first.layers,
            gpu_layers=first.gpu_layers,
            devices=first.devices,
        )
