"""What a request reports, in this order: Started, any Reading, any Text, then one final event."""

from typing import Literal

from msgspec import Struct

from inglenook_engine.errors import Failure
from inglenook_engine.requests import Sampling

FinishReason = Literal["stop", "length", "cancelled"]
LOWEST_LOGPROB = -9999.0
"""Stands for minus infinity, which JSON lacks. OpenAI's API uses the same value."""


class Started(Struct, frozen=True):
    """The request has left the queue."""

    prompt: str
    """Exactly what the model sees."""
    prompt_tokens: int
    cached_tokens: int
    sampling: Sampling
    """The values in force, with the defaults and the seed filled in."""


class PromptProgress(Struct, frozen=True):
    """Progress through the prompt, in tokens."""

    done: int
    total: int


class Logprob(Struct, frozen=True):
    """How likely the model found a token, before any sampling setting or schema."""

    piece: bytes
    logprob: float
    top: tuple["Logprob", ...] = ()
    """The likeliest tokens at that place, in order."""


class Text(Struct, frozen=True):
    """More of the reply. Within one event, the reasoning comes before the answer."""

    answer: str = ""
    reasoning: str = ""
    logprobs: tuple[Logprob, ...] = ()


class Finished(Struct, frozen=True):
    reason: FinishReason
    completion_tokens: int = 0
    queue_seconds: float | None = None
    first_token_seconds: float | None = None
    """From the submission, so with the time in the queue."""
    tokens_per_second: float | None = None
    """From the first token on."""
    prompt_tokens: int | None = None
    """Set by a remote model, which counts the prompt only at the end. It corrects `Started`."""
    cached_tokens: int | None = None


class Failed(Struct, frozen=True):
    failure: Failure


Final = Finished | Failed
Event = Started | PromptProgress | Text | Final
