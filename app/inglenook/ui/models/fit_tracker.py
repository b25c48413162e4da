"""Works out whether each model fits in memory, in the background, while the Models page shows."""

import asyncio
from collections.abc import Iterator, Mapping
from itertools import islice

from PySide6.QtWidgets import QWidget

from inglenook.models.fits import Fit, fits_of
from inglenook.models.hardware import Hardware
from inglenook.models.library_model import LibraryModel
from inglenook.models.memory_budget import when_unloaded
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.options import Device
from inglenook_engine.status import Watched

BATCH_SIZE = 10
"""Fits are published in batches, so that the top of a long list does not wait for the rest."""


class FitTracker:
    def __init__(self, shell: Shell, page: QWidget) -> None:
        self.hardware: Watched[Hardware | None] = Watched(None)
        self.fits: Watched[Mapping[str, Fit]] = Watched({})
        self._services, self._page = shell.services, page
        self._devices: list[Device] = []
        self._inputs: dict[LibraryModel, object] = {}
        """The overrides and devices that each model's fit was computed from."""
        self._measured_with: list[str] | None = None
        """The names of the models that were loaded when free memory was last measured."""
        self._updating = shell.latest_task(page)
        follow(page, self._services.library.models, self._update_soon)
        follow(page, self._services.settings, self._update_soon)
        follow(page, self._services.models.status, self._update_soon)

    def refresh(self) -> None:
        self._measured_with = None
        self._update_soon(None)

    async def devices(self) -> list[Device]:
        """The devices, with the memory that would be free if every model were unloaded."""
        if not self._devices:
            await self._measure()
        return self._devices

    def _update_soon(self, _: object) -> None:
        # A running update needs no restart, because it loops until nothing is out of date.
        if self._page.isVisible() and not self._updating.running:
            self._updating.start(self._update())

    async def _update(self) -> None:
        services = self._services
        while True:
            loaded = [one.name for one in services.models.status.value if one.state.info]
            if loaded != self._measured_with:
                self._measured_with = loaded
                await self._measure()
            elif self._devices and (batch := dict(islice(self._outdated(), BATCH_SIZE))):
                self._inputs |= batch
                fits = await asyncio.to_thread(
                    fits_of, batch, services.library, services.settings.value, self._devices
                )
                self.fits.set({**self.fits.value, **fits})
            else:
                return

    def _outdated(self) -> Iterator[tuple[LibraryModel, object]]:
        for model in self._services.library.models.value:
            inputs = self._services.settings.value.models.get(model.name), self._devices
            if self._inputs.get(model) != inputs:
                yield model, inputs

    async def _measure(self) -> None:
        hardware = await self._services.models.hardware()
        loaded = [one.state.info for one in self._services.models.status.value if one.state.info]
        self._devices = when_unloaded(hardware.devices, loaded)
        self.hardware.set(hardware)
