"""What the engine needs of a loaded model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

from inglenook_engine.drafting.costs import DraftCosts
from inglenook_engine.embedding import Embedder
from inglenook_engine.events import Logprob
from inglenook_engine.images.vision import EncodedTile, Vision
from inglenook_engine.options import ModelInfo
from inglenook_engine.requests import Request, Sampling
from inglenook_engine.text.prompt import Prompt
from inglenook_engine.text.vocabulary import Vocabulary


class Chunk(NamedTuple):
    """Tokens to append to one sequence, which holds `position` cells so far."""

    sequence: int
    position: int
    tokens: Sequence[int]
    outputs: int
    """How many of the last tokens need logits."""
    lag: int = 0
    """By how much the sequence's positions trail its cells, since earlier images took fewer."""
    tile: EncodedTile | None = None
    """Set if the tokens are cells of an image. Such a chunk is alone in its batch."""
    tile_offset: int = 0
    """How many of that tile's cells the sequence has already."""
    whole: bool = False
    """Whether that tile's cells attend to each other both ways."""


class Capabilities(Struct, frozen=True, kw_only=True):
    """The limits of a loaded model, and what its KV cache can do."""

    max_sequences: int
    max_batch: int
    """The most tokens in one batch."""
    max_outputs: int
    """The most tokens in one batch that can have logits."""
    memory: Literal["plain", "window", "recurrent"] = "plain"
    """How it remembers earlier tokens. Plain attention can rewind to any token, a sliding window
    only while it has that window's cells, and a recurrent state only to a checkpoint.
    """
    rollback: int = 0
    """The longest draft that a recurrent model can rewind with no checkpoint."""
    draft_costs: DraftCosts = DraftCosts()
    interruptible: bool = True
    """Whether a decode can be aborted. It cannot on a GPU."""
    all_on_gpu: bool = False
    """Whether every layer and expert is on a GPU, so that the CPU's threads have little to do."""
    threads_change_rounding: bool = False
    """True if the logits depend slightly on the number of threads."""
    idle_slows_attention: bool = False
    """True if attention runs over the whole KV cache, and not only the batch's sequences."""
    state_key: str = ""
    """Equal for two models only if each can use the other's saved states."""


class Sampler(Protocol):
    def sample(self, row: int) -> int:
        """Choose a token from the logits at that index of the last batch."""

    def logprob(self, token: int, top: int) -> Logprob:
        """The log-probability of the token just sampled, if the request asked for them."""

    def close(self) -> None: ...


class FollowedReply(NamedTuple):
    """The reply that a predictor follows."""

    tokens: list[int]
    """The prompt and the reply so far. The engine appends to it."""
    prompt_tokens: int
    sequence: int
    repeatable: bool


class Predictor(Protocol):
    """A small model, or MTP layers, that runs beside a model and predicts its next tokens."""

    def observe(self, chunks: Sequence[Chunk]) -> None:
        """The model has just decoded these."""

    def begin(self, reply: FollowedReply) -> None: ...

    def backlog(self) -> int:
        """How many tokens it must read before it can predict."""

    def catch_up(self) -> int:
        """Read a part of the backlog, and return how many tokens that was."""

    def predictions(self) -> Iterator[tuple[int, float]]:
        """The next tokens, each with its probability. An abort ends them early."""


class Model(Protocol):
    """A loaded chat model, whose sequences share a KV cache of `info.allocated_context` cells.

    Only the worker's thread may call its methods, except where one says otherwise.
    """

    info: ModelInfo
    capabilities: Capabilities
    template: str | None

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def vision(self) -> Vision | None: ...

    @property
    def predictor(self) -> Predictor | None:
        """A growth replaces it."""

    def drop_predictor(self, cause: str) -> None:
        """Free a predictor that failed, and say so in `info`."""

    def decode(self, chunks: Sequence[Chunk]) -> Literal["done", "full", "aborted"]: ...

    def abort(self, raised: bool) -> None:
        """Set or clear the flag that aborts a decode. Thread-safe."""

    def sampler(self, request: Request, sampling: Sampling, prompt: Prompt) -> Sampler:
        """Make the sampler for one request. Thread-safe."""

    def grow(self, cells: int, may_move: bool) -> bool:
        """Enlarge the KV cache to at least `cells` if that is possible, and update `info`.

        With `may_move`, layers may leave the GPU. Return False if the sequences were emptied.
        """

    def reserve(self, others: Mapping[str, int]) -> None:
        """Update `info`, given the bytes that other models hold on each device."""

    def can_rewind(self, sequence: int, length: int) -> bool:
        """Whether the sequence can go on from the position `length` with no checkpoint."""

    def rewind(self, sequence: int, length: int) -> bool:
        """Keep the first `length` positions, or return False if it cannot. Zero always works."""

    def share(self, source: int, target: int) -> None:
        """Give the empty sequence `target` the cells of `source`, without copying them."""

    def save(self, sequence: int, partial: bool = False) -> bytearray:
        """Serialise a sequence. With `partial`, only the state that cannot be rewound."""

    def restore(self, sequence: int, state: bytearray, partial: bool = False) -> bool: ...

    def set_threads(self, count: int) -> None: ...

    def close(self) -> None: ...


class Loader(Protocol):
    """Loads a model. It can be pickled, so that it can run in another process."""

    def __call__(self, progress: Callable[[float], bool], /) -> Model | Embedder | None:
        """Return the model, or None if `progress` cancelled the load by returning False."""
