"""Whether one more model fits beside those that are loaded."""

from collections.abc import Sequence

from msgspec.structs import replace

from inglenook_engine.options import Device, LoadOptions, ModelInfo
from inglenook_engine.weights.fit import plan
from inglenook_engine.weights.header import Header


def fits_beside(
    header: Header, options: LoadOptions, devices: Sequence[Device], loaded: Sequence[ModelInfo]
) -> bool:
    """Whether the model would run as well beside the loaded models as it would alone."""
    now, alone = [], []
    for device in devices:
        used = sum(info.memory.get(device.name, 0) for info in loaded)
        # Weights on the CPU are mapped from their file, and the system counts those pages as free.
        free = max(0, device.free - used) if device.kind == "cpu" else device.free
        now.append(replace(device, free=free))
        alone.append(replace(device, free=free + used))
    beside, best = plan(header, options, now), plan(header, options, alone)
    return (
        beside.verdict != "too_big"
        and beside.gpu_layers >= best.gpu_layers
        and beside.context >= best.context
        and beside.experts_on_cpu <= best.experts_on_cpu
    )
