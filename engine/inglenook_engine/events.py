"""A request's events, in order: Started, any PromptProgress, any Text, then Finished or Failed.

If the request has tools, calls come among the text, one at a time: CallStarted, any CallArguments,
and always CallEnded.
"""

from typing import Literal

from msgspec import Struct

from inglenook_engine.errors import Failure
from inglenook_engine.requests import Sampling, ToolCall

FinishReason = Literal["stop", "length", "cancelled", "tool_calls"]
"""With "tool_calls", the model ended its reply after a call, and waits for the results."""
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
    """How many of the prompt's tokens have been prefilled."""

    done: int
    total: int


class Logprob(Struct, frozen=True):
    """How likely the model found a token, before any sampling setting or schema."""

    piece: bytes
    logprob: float
    top: tuple["Logprob", ...] = ()
    """The likeliest tokens at this position, likeliest first."""


class Text(Struct, frozen=True):
    """More of the reply. Within one event, the reasoning comes before the answer."""

    answer: str = ""
    reasoning: str = ""
    logprobs: tuple[Logprob, ...] = ()
    answer_was_reasoning: bool = False
    """Set by a remote model, on an event with no text: the answer so far was its reasoning."""


class CallStarted(Struct, frozen=True):
    """The model has begun to call a tool."""

    index: int
    """The call's place among this reply's calls, from zero."""
    id: str
    name: str


class CallArguments(Struct, frozen=True):
    """More of a call's arguments, as JSON, whichever notation the model writes them in."""

    index: int
    text: str


class CallEnded(Struct, frozen=True):
    """A call is over. Run it only if it has no `problem`."""

    index: int
    call: ToolCall
    """Its `arguments` are the pieces that were streamed, joined."""
    problem: str = ""
    """Why it must not be run, in a sentence that suits both the user and the model."""
    complete: bool = True
    """False if it was cut short, as by Stop or the limit on tokens."""


class Finished(Struct, frozen=True):
    reason: FinishReason
    completion_tokens: int = 0
    queue_seconds: float | None = None
    first_token_seconds: float | None = None
    """Measured from the submission, so it includes the time in the queue."""
    tokens_per_second: float | None = None
    """Measured from the first token to the last, so it leaves out the prefill."""
    prompt_tokens: int | None = None
    """Set by a remote model, which counts the prompt only at the end. It corrects `Started`."""
    cached_tokens: int | None = None
    reasoning_tokens: int = 0
    """How many of `completion_tokens` it took to write the reasoning. Zero for a remote model."""
    stop_string: str = ""
    """The stop string that ended the reply, if one did. A remote model does not say."""


class Failed(Struct, frozen=True):
    failure: Failure


Final = Finished | Failed
CallEvent = CallStarted | CallArguments | CallEnded
Event = Started | PromptProgress | Text | CallEvent | Final
