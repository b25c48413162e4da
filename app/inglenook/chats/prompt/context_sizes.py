"""How much of a model's context a prompt may use, and how much of that whole files may take."""

from typing import Self

from msgspec import Struct

from inglenook_engine.cores import usable_cores
from inglenook_engine.options import DEFAULT_CONTEXT, UNASKED_CONTEXT, ModelInfo

_USUAL_SPEED = 200
_GPU_SPEED = 300
"""Low, since Apple's smallest GPUs count too."""
_BYTES_PER_CORE_SECOND = 50e9
"""About the tokens that a CPU core reads in a second, times the bytes that the model takes."""


class ContextSizes(Struct, frozen=True):
    """A chat may use all that the context can reach, since it is read a turn at a time.

    A file is read at once, before the first word of the reply, and a CPU can need half an hour for
    100,000 tokens. So a file that fits may still be searched. These sizes depend on where the
    model runs, and not on its measured speed, so that a file is treated the same at every turn.
    """

    most: int
    for_files: int
    """The context in which files that the model has not read yet must fit, to go in whole."""
    for_asked_files: int
    """The same, when the user has asked for the whole of them to be read."""
    reading_speed: float = _USUAL_SPEED
    """A guess at the tokens of prompt that it reads in a second, for use until that is measured."""

    @classmethod
    def of(cls, info: ModelInfo) -> Self:
        on_gpus = info.gpu_layers >= info.layers and all(gpu.kind == "gpu" for gpu in info.devices)
        speed: float = _GPU_SPEED if info.gpu_layers and on_gpus else _USUAL_SPEED
        if info.predicted_bytes and not info.gpu_layers:
            speed = usable_cores() * _BYTES_PER_CORE_SECOND / info.predicted_bytes
        if not info.grows:
            return cls(info.context, info.context, info.context, speed)
        quick = UNASKED_CONTEXT if info.gpu_layers else DEFAULT_CONTEXT
        if on_gpus:
            quick = max(quick, info.context_at_full_speed)
        asked = max(quick, UNASKED_CONTEXT)
        return cls(info.context, min(quick, info.context), min(asked, info.context), speed)
