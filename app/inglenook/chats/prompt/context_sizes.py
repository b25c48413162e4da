"""How much of a model's context a prompt may use, and how much of that whole files may take."""

from typing import Self

from msgspec import Struct

from inglenook_engine.options import DEFAULT_CONTEXT, UNASKED_CONTEXT, ModelInfo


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

    @classmethod
    def of(cls, info: ModelInfo) -> Self:
        if not info.grows:
            return cls(info.context, info.context, info.context)
        quick = UNASKED_CONTEXT if info.gpu_layers else DEFAULT_CONTEXT
        if info.gpu_layers >= info.layers and all(gpu.kind == "gpu" for gpu in info.devices):
            quick = max(quick, info.context_at_full_speed)
        asked = max(quick, UNASKED_CONTEXT)
        return cls(info.context, min(quick, info.context), min(asked, info.context))
