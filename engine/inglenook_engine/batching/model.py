"""What the engine needs of a loaded model."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

from inglenook_engine.embedding import Embedder
from inglenook_engine.events import Logprob
from inglenook_engine.options import ModelInfo
from inglenook_engine.requests import Request, Sampling
from inglenook_engine.text.prompt import Prompt
from inglenook_engine.text.vocabulary import Vocabulary


class Chunk(NamedTuple):
    """Tokens that go on one sequence."""

    sequence: int
    position: int
    tokens: Sequence[int]
    outputs: int
    """How many of the last tokens need logits."""


class Capabilities(Struct, frozen=True, kw_only=True):
    max_sequences: int
    max_batch: int
    """The most tokens in one decode."""
    max_outputs: int
    """The most logits in one decode."""
    memory: Literal["plain", "window", "recurrent"] = "plain"
    """A sliding window rewinds only while its old cells last. A recurrent state never does."""
    interruptible: bool = True
    """Whether a decode can be aborted. It cannot on a GPU."""
    idle_slows_attention: bool = False
    """Whether idle sequences slow the others, because attention runs over the whole cache."""
    state_key: str = ""
    """Equal for two models only if each can use the other's saved states."""


class Sampler(Protocol):
    def sample(self, row: int) -> int:
        """Choose a token from the logits at that index of the last batch."""

    def logprob(self, token: int, top: int) -> Logprob:
        """Of the token just sampled. Only for a request that asks for log-probabilities."""

    def close(self) -> None: ...


class Model(Protocol):
    """All sequences share one cache of `info.context` cells. Only the worker may call these."""

    info: ModelInfo
    capabilities: Capabilities
    template: str | None

    @property
    def vocabulary(self) -> Vocabulary: ...

    def decode(self, chunks: Sequence[Chunk]) -> Literal["done", "full", "aborted"]: ...

    def abort(self, raised: bool) -> None:
        """Raise or lower the flag that ends a decode. This one is safe from any thread."""

    def sampler(self, request: Request, sampling: Sampling, prompt: Prompt) -> Sampler:
        """This one is safe from any thread."""

    def rewind(self, sequence: int, length: int) -> bool:
        """Keep only the first `length` tokens, if the model can go on from there. Zero works."""

    def share(self, source: int, target: int) -> None:
        """Make an empty sequence equal to another, without copying."""

    def save(self, sequence: int, partial: bool = False) -> bytearray:
        """The sequence's state. A partial one has only what cannot be rewound."""

    def restore(self, sequence: int, state: bytearray, partial: bool = False) -> bool: ...

    def set_threads(self, count: int) -> None: ...

    def close(self) -> None: ...


class Loader(Protocol):
    """Loads a model. It can be pickled, so that it can run in another process."""

    def __call__(self, progress: Callable[[float], bool], /) -> Model | Embedder | None:
        """None if `progress` called the load off by returning False."""
