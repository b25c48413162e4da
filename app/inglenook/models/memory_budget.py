"""Whether one more model fits beside the loaded ones, and whether one has room to grow."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from inglenook_engine.options import Device, LoadOptions, ModelInfo
from inglenook_engine.weights.fit import beside, plan, shares_memory
from inglenook_engine.weights.header import Header

_ROOM_FOR_A_REPLY = 2048


def held_by(loaded: Iterable[ModelInfo]) -> dict[str, int]:
    """The bytes that these models hold together, by the name of each device."""
    return dict(sum((Counter(info.memory) for info in loaded), Counter()))


def fits_beside(
    header: Header, options: LoadOptions, devices: Sequence[Device], loaded: Sequence[ModelInfo]
) -> bool:
    """Whether the model would run as well beside the loaded models as it would alone."""
    shared = plan(header, options, beside(devices, held_by(loaded)))
    alone = plan(header, options, when_unloaded(devices, loaded))
    fits = shared.verdict != "too_big" and shared.context >= alone.context
    return fits and not shared.slower_than(alone)


def needs_more_room(info: ModelInfo, tokens: int) -> bool:
    """Whether memory keeps the model from running a prompt of about `tokens` at full speed."""
    wanted = min(tokens + tokens // 4 + _ROOM_FOR_A_REPLY, info.trained_context)
    return info.grows and wanted > info.context_at_full_speed


def when_unloaded(devices: Sequence[Device], loaded: Sequence[ModelInfo]) -> list[Device]:
    """The devices as they would be with no model loaded."""
    held, cpu = held_by(loaded), devices[0]
    # Weights that are mapped for the CPU already count as free.
    held[cpu.name] = sum(held.get(gpu.name, 0) for gpu in devices[1:] if shares_memory(gpu, cpu))
    return [replace(d, free=min(d.free + held.get(d.name, 0), d.total)) for d in devices]
