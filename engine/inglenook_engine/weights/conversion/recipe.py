"""What an architecture's module tells the writer: the GGUF's metadata, and each tensor's origin."""

from msgspec import Struct

Metadata = dict[str, bool | int | float | str | list[str] | list[int] | list[float]]


class Copied(Struct, frozen=True):
    """A tensor that is taken from the safetensors files."""

    name: str
    origin: str
    shape: tuple[int, ...]
    interleave: int = 0
    """If set, the two halves of every run of this many rows are shuffled together like cards."""
    exact: bool = False
    """It stays in F32, as llama.cpp needs of a table that it adds as it is."""


class Recipe(Struct, frozen=True, kw_only=True):
    architecture: str
    metadata: Metadata
    copied: list[Copied]
    computed: dict[str, list[float]]
    unused: tuple[str, ...]
    """The endings of the names of stored tensors that are left out on purpose."""
    projector: "Recipe | None" = None
    """The second file of a model that sees images."""

    @property
    def every_copied(self) -> list[Copied]:
        return [*self.copied, *(self.projector.copied if self.projector else ())]
