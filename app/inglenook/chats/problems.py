"""Turns the error that ended a reply into words and a remedy for the window to offer."""

from typing import TYPE_CHECKING

from inglenook.chats.records import Problem
from inglenook.models.library_model import MissingModelError
from inglenook_engine.errors import (
    InglenookError,
    PromptTooLongError,
    RefusedError,
    UnavailableError,
)
from inglenook_engine.log import log

if TYPE_CHECKING:
    from inglenook.models.loaded import LoadedModels


def explain(models: "LoadedModels", model: str | None, error: Exception, loaded: bool) -> Problem:
    """`loaded` says whether the model had loaded when the error came."""
    if not isinstance(error, InglenookError):
        log.error("reply failed", exc_info=error)
        return Problem(f"The reply failed: {error!r}. Try again.")
    if isinstance(error, PromptTooLongError):
        remote = models.remote.named(model)
        return Problem(str(error), "choose_model" if remote else "raise_context")
    if isinstance(error, UnavailableError) and model:
        return Problem(str(error), "use_cpu" if models.crashed_on_gpu(model) else "retry")
    if loaded or isinstance(error, RefusedError):
        return Problem(str(error), "retry")
    if isinstance(error, MissingModelError):
        gone = "It may have been deleted, or be on a drive that is not connected."
        return Problem(f"{model} is not on this computer. {gone}", "choose_model")
    return Problem(str(error), "choose_model")
