"""Estimates for model lists of whether each model fits. Loading a model makes its own plan."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from inglenook.models.library import Library, LibraryModel
from inglenook.settings import ModelSettings, Settings
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import Device, LoadOptions, ModelInfo
from inglenook_engine.weights.fit import Verdict, plan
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
    apart = sum(gpu.free for gpu in gpus if gpu.kind == "gpu")
    if memory > cpu.free + apart:
        return Fit("too_big", memory)
    if not gpus:
        return Fit("cpu", memory)
    return Fit("gpu" if memory <= (apart or gpus[0].free) else "partly", memory)


def when_unloaded(devices: Sequence[Device], loaded: Sequence[ModelInfo]) -> list[Device]:
    """The devices as they would be with no model loaded. Mapped weights already count as free."""
    freed = (sum(info.memory.get(gpu.name, 0) for info in loaded) for gpu in devices[1:])
    gpus = zip(devices[1:], freed, strict=True)
    return [devices[0], *(replace(gpu, free=min(gpu.free + size, gpu.total)) for gpu, size in gpus)]


def fits_of(
    models: Iterable[LibraryModel], library: Library, settings: Settings, devices: Sequence[Device]
) -> dict[str, Fit]:
    """Each model's fit by name, with the user's overrides. It is slow, so call it on a thread."""
    fits = {}
    for model in models:
        if model.can_chat:
            options = settings.models.get(model.name, ModelSettings()).load
            try:
                fits[model.name] = fit_of(library.header(model), options, devices)
            except InglenookError:
                continue
    return fits
