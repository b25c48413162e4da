"""How a model is loaded and run, and what it turned out to be."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from inglenook_engine.requests import Sampling

DEFAULT_CONTEXT = 8192
MOST_REPLIES_AT_ONCE = 8

CacheType = Literal["f16", "q8_0", "q4_0"]


class LoadOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Choices that need a reload to change. None leaves one to the engine."""

    context: Annotated[int, Meta(ge=16, le=2**24)] | None = None
    gpu_layers: Annotated[int, Meta(ge=0, le=10_000)] | None = None
    devices: tuple[str, ...] | None = None
    """The names of the GPUs that may be used. Empty means the CPU alone."""
    cache_type: CacheType = "f16"
    flash_attention: bool | None = None
    experts_on_cpu: bool | None = None
    chat_template: str | None = None


class LiveSettings(Struct, frozen=True, kw_only=True):
    """Choices that change between steps, with no reload."""

    replies_at_once: Annotated[int, Meta(ge=1, le=MOST_REPLIES_AT_ONCE)] = 4
    queue_limit: Annotated[int, Meta(ge=0, le=64)] = 64
    threads: Annotated[int, Meta(ge=1, le=512)] | None = None
    """None means the usable physical cores."""


class Device(Struct, frozen=True):
    name: str
    """llama.cpp's name for it, such as CUDA0."""
    description: str
    kind: Literal["cpu", "gpu", "integrated"]
    free: int
    total: int


class ModelInfo(Struct, frozen=True, kw_only=True):
    """A loaded model."""

    path: Path
    context: int
    trained_context: int
    layers: int
    """With the output layer, as llama.cpp counts them."""
    gpu_layers: int = 0
    devices: tuple[Device, ...] = ()
    """The GPUs that hold those layers."""
    sampling: Sampling = Sampling()
    """The defaults in force."""
    can_think: bool = False
    """Whether the template lets reasoning be switched on and off."""
    notes: tuple[str, ...] = ()
    """What the user should know about this load, such as a retry with less."""
