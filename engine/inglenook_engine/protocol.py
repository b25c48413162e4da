"""The commands that a connector sends to its worker, and the reports that come back.

A ticket is a number that the connector gives to a command, to match it with its reports.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from inglenook_engine.errors import Failure
from inglenook_engine.events import Event
from inglenook_engine.options import LiveSettings, ModelInfo
from inglenook_engine.requests import Priority, Request


class Submit(Struct, frozen=True):
    ticket: int
    request: Request
    time: float
    """When it was submitted, on the monotonic clock, which one computer's processes share."""
    prefill_only: bool = False
    """Read ahead: put the prompt in the KV cache, and generate nothing."""

    @property
    def priority(self) -> Priority:
        return Priority.BACKGROUND if self.prefill_only else self.request.priority


class Cancel(Struct, frozen=True):
    ticket: int


class Configure(Struct, frozen=True):
    settings: LiveSettings
    models: int = 1
    """How many models are working at once, and so share the CPU."""


class Reserve(Struct, frozen=True):
    """The bytes that other models hold, by device name. The context does not grow into them."""

    others: dict[str, int]


class CountTokens(Struct, frozen=True):
    ticket: int
    request: Request


class Embed(Struct, frozen=True):
    ticket: int
    texts: list[str]


class Forget(Struct, frozen=True):
    ticket: int
    chat: str


class Stop(Struct, frozen=True):
    pass


Command = Submit | Cancel | Configure | Reserve | CountTokens | Embed | Forget | Stop


class LoadProgress(Struct, frozen=True):
    fraction: float


class Growing(Struct, frozen=True):
    """The context is being replaced, which takes long if layers move. ModelLoaded ends it."""


class ModelLoaded(Struct, frozen=True):
    """Sent after the load, and again whenever `info` changes, as it does with a growth."""

    info: ModelInfo


class RequestEvent(Struct, frozen=True):
    ticket: int
    event: Event


class CallResult(Struct, frozen=True):
    """The outcome of a CountTokens, an Embed or a Forget."""

    ticket: int
    value: object = None
    failure: Failure | None = None


class Exited(Struct, frozen=True):
    """Always the last report. The model has been freed."""

    failure: Failure | None = None


Report = LoadProgress | Growing | ModelLoaded | RequestEvent | CallResult | Exited
Post = Callable[[Sequence[Report]], None]


class Transport(Protocol):
    """Connects to one worker, wherever it runs. No method may block the event loop."""

    def start(self, post: Post) -> None:
        """Start the worker, which loads the model. It may call `post` from any thread."""

    def send(self, command: Command) -> None:
        """Queue a command, from any thread, even before `start`. Commands keep their order."""

    def join(self) -> None:
        """Wait for the transport's last thread to end. Called after Exited."""
