"""What passes between a connector and its worker. A ticket names one submission."""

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
    """On the monotonic clock, which the processes of one machine share."""
    prefill_only: bool = False
    """Only read the prompt."""

    @property
    def priority(self) -> Priority:
        return Priority.BACKGROUND if self.prefill_only else self.request.priority


class Cancel(Struct, frozen=True):
    ticket: int


class Configure(Struct, frozen=True):
    settings: LiveSettings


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


Command = Submit | Cancel | Configure | CountTokens | Embed | Forget | Stop


class LoadProgress(Struct, frozen=True):
    fraction: float


class ModelLoaded(Struct, frozen=True):
    info: ModelInfo


class RequestEvent(Struct, frozen=True):
    ticket: int
    event: Event


class CallResult(Struct, frozen=True):
    ticket: int
    value: object = None
    failure: Failure | None = None


class Exited(Struct, frozen=True):
    """Always the last report. The model has been freed."""

    failure: Failure | None = None


Report = LoadProgress | ModelLoaded | RequestEvent | CallResult | Exited
Post = Callable[[Sequence[Report]], None]


class Transport(Protocol):
    """One life of a worker, wherever it runs. No call may keep the event loop waiting."""

    def start(self, post: Post) -> None:
        """Begin to load. `post` may be called from any thread."""

    def send(self, command: Command) -> None:
        """Safe from any thread, also before the start. Commands keep their order."""

    def join(self) -> None:
        """Called after Exited, to let the last thread end."""
