"""What the engine needs of a projector."""

from collections.abc import Callable, Sequence
from typing import Protocol

from inglenook_engine.images.spans import Tile, TileSpan

Layout = Sequence[Tile | list[int]]
"""An image's tiles in order, with the tokens that the model expects before, between and after."""


class EncodedTile(Protocol):
    """A tile's embeddings, which only the model that they were made for can read."""

    @property
    def size(self) -> int:
        """In bytes."""


class Vision(Protocol):
    """A model's projector. It loads when it is first needed. Thread-safe."""

    key: str
    """Equal for two projectors only if they encode an image alike."""
    threads: int
    """How many threads of the CPU it is to use, from its next load."""

    @property
    def loaded(self) -> bool: ...

    def load(self) -> None: ...

    def layout(self, width: int, height: int) -> Layout:
        """The layout of any image of this size. Nothing is encoded."""

    def encode(self, span: TileSpan, stopped: Callable[[], bool]) -> EncodedTile | None:
        """Encode one tile. Return None if `stopped`, or a growth of the context, cut that short."""
