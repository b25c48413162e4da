"""Estimates for model lists of whether each model fits. Loading a model makes its own plan."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from inglenook.models.library import Library
from inglenook.models.library_model import LibraryModel
from inglenook.settings import Settings
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import Device, LoadOptions
from inglenook_engine.weights.fit import Verdict, plan, shares_memory
from inglenook_engine.weights.header import Header


class Fit(Struct, frozen=True):
    verdict: Verdict
    memory: int
    """The memory needed on all devices together."""
    context: int = 0
    gpu_layers: int = 0
    layers: int = 0


def fit_of(header: Header, options: LoadOptions, devices: Sequence[Device]) -> Fit:
    made = plan(header, options, devices)
    return Fit(made.verdict, sum(made.memory.values()), made.context, made.gpu_layers, made.layers)


def fit_by_size(size: int, devices: Sequence[Device]) -> Fit:
    """Estimate the fit from the file size alone, allowing generously for context and buffers."""
    memory = int(size * 1.2) + 400_000_000
    cpu, gpus = devices[0], devices[1:]
    apart = sum(gpu.free for gpu in gpus if not shares_memory(gpu, cpu))
    if memory > cpu.free + apart:
        return Fit("too_big", memory)
    if not gpus:
        return Fit("cpu", memory)
    return Fit("gpu" if memory <= (apart or gpus[0].free) else "partly", memory)


def fits_of(
    models: Iterable[LibraryModel], library: Library, settings: Settings, devices: Sequence[Device]
) -> dict[str, Fit]:
    """Each model's fit by name, with the user's overrides. It is slow, so call it on a thread."""
    fits = {}
    for model in models:
        if model.can_chat:
            options = model.load_options(settings)
            try:
                fits[model.name] = fit_of(library.header(model), options, devices)
            except InglenookError:
                continue
    return fits
