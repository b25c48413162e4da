"""The sizes that images are scaled down to."""

import math
from collections.abc import Callable

Size = tuple[int, int]
Largest = Callable[[int, int], Size]
"""Gives the size to scale an image of a width and a height to. `Projector.largest` is one."""

_JPEG_SIDE = 65_500


def for_storing(width: int, height: int) -> Size:
    """Enough for a phone's photo, and four times what any projector takes."""
    return _within(width, height, 16_800_000, _JPEG_SIDE)


def for_remote_model(width: int, height: int) -> Size:
    """A server does not say what its model can use. Hosted ones scale larger images down."""
    return _within(width, height, 2_500_000, 2048)


def for_thumbnail(width: int, height: int) -> Size:
    return _within(width, height, 160_000, 640)


def usual_tokens(width: int, height: int) -> int:
    """A rough cost, for when the model's projector is not known."""
    return min(width * height // 750 + 1, 1600)


def _within(width: int, height: int, pixels: int, side: int) -> Size:
    scale = min(1, math.sqrt(pixels / (width * height)), side / max(width, height))
    return max(1, int(width * scale)), max(1, int(height * scale))
