"""How a tile of an image is written in a list of tokens, so that caches can compare prompts.

A tile is a span of negative numbers, one for each cell of the KV cache that it fills. They are
drawn from the hash of the image, so equal lists mean equal content. They also tell where a span
ends and how many positions it takes, so a list that was read from disk needs nothing beside it.
"""

import hashlib
import struct
from collections.abc import Sequence

from msgspec import Struct

from inglenook_engine.requests import Image

_NO_POSITION = -1
"""A cell that does not advance the position. Like all but a span's last cell, it is odd."""


class Tile(Struct, frozen=True):
    """A part of an image that is encoded at once. Many models take a whole image as one."""

    cells: int
    positions: int
    """How far it advances the position. Qwen gives a tile only as many as its longer side has."""
    whole: bool = False
    """True if its cells attend to each other both ways, and so must be decoded in one batch."""


class TileSpan(Struct, frozen=True):
    """A tile's place in a prompt."""

    start: int
    tile: Tile
    image: Image
    number: int
    """Which of the image's tiles it is, from zero."""
    key: bytes
    """Equal for two spans only if their content and their projector are."""

    @property
    def end(self) -> int:
        return self.start + self.tile.cells

    def tokens(self) -> list[int]:
        cells, positions = self.tile.cells, self.tile.positions
        drawn = struct.unpack(f"<{positions}I", hashlib.shake_128(self.key).digest(4 * positions))
        *body, last = (-3 - 2 * (bits >> 3) for bits in drawn)
        return [*body, *[_NO_POSITION] * (cells - positions), last - 1]


def is_image(token: int) -> bool:
    return token < 0


def position_after(tokens: list[int], length: int) -> int:
    """The position that follows the first `length` tokens, which must not end inside a span."""
    return length - tokens[:length].count(_NO_POSITION)


def before_span(tokens: Sequence[int], length: int) -> int:
    """`length`, or the start of the span that it would cut. A sequence cannot be rewound into a
    span, since its cells may share one position, or attend to later ones.
    """
    while length and _is_inside(tokens[length - 1]):
        length -= 1
    return length


def after_span(tokens: Sequence[int], length: int) -> int:
    """`length`, or the end of the span that it would cut."""
    while length and _is_inside(tokens[length - 1]):
        length += 1
    return length


def _is_inside(token: int) -> bool:
    return is_image(token) and token % 2 == 1
