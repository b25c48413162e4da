"""The engine's errors. Each message is one line that names the cause and the remedy."""

import traceback
from typing import Self

from msgspec import Struct


class InglenookError(Exception):
    """An error whose message is fit to show to the user."""


class ModelFileError(InglenookError):
    """The file is not a model that can be loaded."""


class RefusedError(InglenookError):
    """The queue is full. The request was not accepted, and may be sent again."""


class UnavailableError(InglenookError):
    """The engine is not running: it was stopped, or it failed."""


class CrashError(UnavailableError):
    """The helper process died."""


class RequestError(InglenookError):
    """One request failed. The engine and the other requests go on."""


class PromptTooLongError(RequestError):
    """The prompt leaves no room in the context for a reply."""


_KINDS = {
    kind.__name__: kind
    for kind in (
        InglenookError,
        ModelFileError,
        RefusedError,
        UnavailableError,
        CrashError,
        RequestError,
        PromptTooLongError,
    )
}


class Failure(Struct, frozen=True):
    """An error as a record, so that it can cross a process boundary with its traceback."""

    kind: str
    message: str
    traceback: str = ""

    @classmethod
    def of(cls, error: BaseException, otherwise: type[InglenookError] = RequestError) -> Self:
        """Record `error`. Its kind is `otherwise`, unless it is one of the subclasses above."""
        name = type(error).__name__
        trace = "".join(traceback.format_exception(error))
        if not isinstance(error, InglenookError):
            return cls(otherwise.__name__, f"The engine met an error: {name}: {error}", trace)
        specific = name in _KINDS and type(error) is not InglenookError
        return cls(name if specific else otherwise.__name__, str(error), trace)

    def exception(self) -> InglenookError:
        error = _KINDS[self.kind](self.message)
        if self.traceback:
            error.add_note(self.traceback)
        return error
