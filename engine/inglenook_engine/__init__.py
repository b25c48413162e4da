"""Run a language model off the event loop and stream its replies.

The names in `__all__` are the public ones. Everything else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from inglenook_engine.connector import Connector
    from inglenook_engine.errors import (
        Failure,
        InglenookError,
        PromptTooLongError,
        RefusedError,
        UnavailableError,
    )
    from inglenook_engine.events import (
        CallArguments,
        CallEnded,
        CallStarted,
        Failed,
        Finished,
        Logprob,
        PromptProgress,
        Started,
        Text,
    )
    from inglenook_engine.generation import Generation, Reply, Scope
    from inglenook_engine.options import DiskCache, LiveSettings, LoadOptions
    from inglenook_engine.requests import Image, Priority, Request, Sampling, Tool, ToolCall, Turn

__all__ = [
    "CallArguments",
    "CallEnded",
    "CallStarted",
    "Connector",
    "DiskCache",
    "Failed",
    "Failure",
    "Finished",
    "Generation",
    "Image",
    "InglenookError",
    "LiveSettings",
    "LoadOptions",
    "Logprob",
    "Priority",
    "PromptProgress",
    "PromptTooLongError",
    "RefusedError",
    "Reply",
    "Request",
    "Sampling",
    "Scope",
    "Started",
    "Text",
    "Tool",
    "ToolCall",
    "Turn",
    "UnavailableError",
]


def __getattr__(name: str) -> object:
    """Import a public name on first use, so that importing the package is quick."""
    if name in __all__:
        for part in ("errors", "requests", "options", "events", "generation", "connector"):
            if found := getattr(import_module(f"{__name__}.{part}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
