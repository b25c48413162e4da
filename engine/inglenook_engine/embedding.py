"""Texts as vectors: what the engine needs of an embedding model, and how texts are batched."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar, runtime_checkable

from msgspec import Struct

from inglenook_engine.options import ModelInfo

if TYPE_CHECKING:
    from inglenook_engine.weights.header import Header

T = TypeVar("T")

LONGEST_TEXT = 2048
"""Tokens, unless a context is chosen. A text is one batch, and memory grows with its square."""
TEXTS_AT_ONCE = 32
CHARACTERS_AT_ONCE = 8000
"""What a connector hands over at a time. Between those, a cancel or another caller gets in."""
_BATCH = 256
"""Tokens. Attention spans all the texts in a batch, so a larger one is slower on a CPU."""
_LONGEST_TOKEN = 32


class Embedding(Struct, frozen=True):
    vector: "array[float]"
    """Of length one, in 32-bit floats."""
    tokens: int
    """How many were read."""


@runtime_checkable
class Embedder(Protocol):
    """Only the worker may call these."""

    info: ModelInfo

    def tokenize(self, text: str) -> list[int]:
        """With the markers that the model expects at either end."""

    def pool(self, texts: Sequence[Sequence[int]]) -> list[list[float]]: ...

    def set_threads(self, count: int) -> None: ...

    def close(self) -> None: ...


def is_embedding(header: "Header") -> bool:
    encoder = header.get("attention.causal") is False or "bert" in header.architecture
    return encoder or bool(header.count("pooling_type"))


def embed(model: Embedder, texts: Sequence[str]) -> list[Embedding]:
    limit, cut = model.info.context, []
    for text in texts:
        tokens = model.tokenize(text[: limit * _LONGEST_TOKEN])
        # The last token closes the text, and some models pool by it.
        cut.append(tokens if len(tokens) <= limit else [*tokens[: limit - 1], tokens[-1]])
    return [
        Embedding(_normalised(vector), len(tokens))
        for batch in split_by_size(cut, len, min(limit, _BATCH))
        for tokens, vector in zip(batch, model.pool(batch), strict=True)
    ]


def split_by_size(
    items: Iterable[T], size: Callable[[T], int], limit: int, most: int = TEXTS_AT_ONCE
) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to at most `limit`. A larger item goes alone."""
    group: list[T] = []
    used = 0
    for item in items:
        if group and (used + size(item) > limit or len(group) == most):
            yield group
            group, used = [], 0
        group.append(item)
        used += size(item)
    if group:
        yield group


def _normalised(vector: list[float]) -> "array[float]":
    length = math.hypot(*vector) or 1
    return array("f", [value / length for value in vector])
