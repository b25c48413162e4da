"""Embeddings: what the engine needs of an embedding model, and how texts are batched."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol, TypeVar, runtime_checkable

from msgspec import Struct

from inglenook_engine.options import ModelInfo

if TYPE_CHECKING:
    from inglenook_engine.weights.header import Header

T = TypeVar("T")

LONGEST_TEXT = 2048
"""The default context, in tokens. A text is one batch, whose memory grows with its square."""
TEXTS_AT_ONCE = 32
CHARACTERS_AT_ONCE = 8000
"""The most text in one command to the worker. A cancel or another caller waits for one at most."""
_BATCH = 256
"""Tokens in a batch. Attention spans all its texts, so a larger batch is slower on a CPU."""
_LONGEST_TOKEN = 32


class Embedding(Struct, frozen=True):
    vector: "array[float]"
    """Normalised to a length of one, in 32-bit floats."""
    tokens: int
    """How many of the text's tokens the model saw."""


@runtime_checkable
class Embedder(Protocol):
    """A loaded embedding model. Only the worker's thread may call it."""

    info: ModelInfo

    def tokenize(self, text: str) -> list[int]:
        """The text's tokens, with the markers that the model expects at each end."""

    def pool(self, texts: Sequence[Sequence[int]]) -> list[list[float]]: ...

    def set_threads(self, count: int) -> None: ...

    def close(self) -> None: ...


def is_embedding(header: "Header") -> bool:
    encoder = header.get("attention.causal") is False or "bert" in header.architecture
    return encoder or bool(header.count("pooling_type"))


def embed(
    model: Embedder, texts: Sequence[str], threads_for: Callable[[int], AbstractContextManager[int]]
) -> list[Embedding]:
    """`threads_for` wraps a batch of so many tokens, and gives its number of threads."""
    limit, cut = model.info.context, []
    for text in texts:
        tokens = model.tokenize(text[: limit * _LONGEST_TOKEN])
        # Keep the last token: it marks the end of the text, and some models pool on it.
        cut.append(tokens if len(tokens) <= limit else [*tokens[: limit - 1], tokens[-1]])
    embeddings: list[Embedding] = []
    for batch in split_by_size(cut, len, min(limit, _BATCH)):
        with threads_for(sum(map(len, batch))) as threads:
            model.set_threads(threads)
            vectors = model.pool(batch)
        embeddings += map(Embedding, map(_normalised, vectors), map(len, batch))
    return embeddings


def split_by_size(items: Iterable[T], size: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Split `items` into lists whose sizes add up to `limit` at most. A larger item is alone.

    No list has more than `TEXTS_AT_ONCE` items.
    """
    group: list[T] = []
    used = 0
    for item in items:
        if group and (used + size(item) > limit or len(group) == TEXTS_AT_ONCE):
            yield group
            group, used = [], 0
        group.append(item)
        used += size(item)
    if group:
        yield group


def _normalised(vector: list[float]) -> "array[float]":
    length = math.hypot(*vector) or 1
    return array("f", [value / length for value in vector])
