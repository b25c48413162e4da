"""Settings for loading and running a model, and descriptions of models and devices."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from inglenook_engine.requests import Effort, Sampling

DEFAULT_CONTEXT = 8192
"""The size at which a context starts, unless one is set."""
UNASKED_CONTEXT = 32_768
"""The largest context for which layers or experts may leave the GPU without the user's consent."""
MOST_REPLIES_AT_ONCE = 8

CacheType = Literal["f16", "q8_0", "q4_0"]


class LoadOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Settings that need a reload to change. The engine chooses any that is None."""

    context: Annotated[int, Meta(ge=16, le=2**24)] | None = None
    """A fixed limit. With None, the context starts small and grows as requests need it."""
    context_before_speed: bool = False
    """Let layers or experts leave the GPU even for a context of more than 32,768 tokens."""
    gpu_layers: Annotated[int, Meta(ge=0, le=10_000)] | None = None
    devices: tuple[str, ...] | None = None
    """The names of the GPUs that may be used. Empty means the CPU alone."""
    cache_type: CacheType = "f16"
    flash_attention: bool | None = None
    experts_on_cpu: bool | None = None
    chat_template: str | None = None
    rpc_servers: tuple[str, ...] = ()
    """llama.cpp RPC servers, as host:port, whose devices may be used like GPUs."""
    projector: str | None = None
    """The path of the model's mmproj file, with which it sees. It loads with the first image."""
    image_tokens: Annotated[int, Meta(ge=64, le=16_384)] | None = None
    """Scale images down to about this many tokens, if the projector takes more than one size."""


class DiskCache(Struct, frozen=True):
    """Where chats' KV caches are saved, so that they resume after an eviction or a restart."""

    folder: Path
    limit: int
    """The folder's size limit in bytes, shared by all models."""


class LiveSettings(Struct, frozen=True, kw_only=True):
    """Settings that take effect at the next step, with no reload."""

    replies_at_once: Annotated[int, Meta(ge=1, le=MOST_REPLIES_AT_ONCE)] = 4
    queue_limit: Annotated[int, Meta(ge=0, le=64)] = 64
    threads: Annotated[int, Meta(ge=1, le=512)] | None = None
    """None starts from the performance cores, and adapts to the computer's load."""
    speculate: bool = True


class Device(Struct, frozen=True):
    name: str
    """llama.cpp's name for it, such as CUDA0."""
    description: str
    kind: Literal["cpu", "gpu", "integrated"]
    free: int
    total: int
    unified: bool = False
    """True for a GPU whose memory is the system's own, as on Apple's chips."""


class Build(Struct, frozen=True):
    """The build of llama.cpp that is in use."""

    version: str
    backends: tuple[str, ...]
    shipped: tuple[str, ...]
    """The back ends whose files are there, whether or not they could be loaded."""
    cpu_variant: str
    features: str


class ModelInfo(Struct, frozen=True, kw_only=True):
    """A loaded model."""

    path: Path
    context: int
    """The most tokens that a request can have, prompt and reply together."""
    allocated_context: int = 0
    """The size of the KV cache now. It grows towards `context` as requests need it."""
    context_at_full_speed: int = 0
    """How far it can grow with no layer or expert leaving the GPU."""
    context_if_agreed: int = 0
    """What `context` would be with `LoadOptions.context_before_speed`. Zero if it is fixed."""
    trained_context: int
    layers: int
    """The number of layers, including the output layer, as llama.cpp counts them."""
    gpu_layers: int = 0
    devices: tuple[Device, ...] = ()
    """The GPUs that hold those layers."""
    sampling: Sampling = Sampling()
    """The values used where a request sets none."""
    can_think: bool = False
    """Whether the template lets reasoning be switched on and off."""
    efforts: tuple[Effort, ...] = ()
    """The levels of reasoning effort that the template tells apart, from the lowest."""
    native_tools: bool = False
    """Whether tools are offered in the model's own format, and not by the general prompt."""
    sees_images: bool = False
    """Whether a turn may hold images. True for a remote model, unless its server says not."""
    dimensions: int = 0
    """The length of its vectors, if it is an embedding model."""
    memory: dict[str, int] = {}
    """The bytes that it was predicted to need, by the name of each device."""
    measured_bytes: int = 0
    """The total size of the buffers that llama.cpp allocated, on all devices."""
    drafter: str = ""
    """The name of the small model or the MTP layers that draft for it, if any do."""
    drafter_notes: tuple[str, ...] = ()
    """Why others that could have drafted for it do not."""
    notes: tuple[str, ...] = ()
    """Warnings for the user, such as that memory ran out and a smaller context was used."""

    @property
    def grows(self) -> bool:
        """False if the context was set, or is a remote model's."""
        return self.context_if_agreed > 0

    @property
    def predicted_bytes(self) -> int:
        return sum(self.memory.values())
