"""The list of recent requests. It is kept in memory only, and holds no prompt or reply."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from inglenook_engine.status import Watched

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

MOST_RECENT = 50
_SCOPE_KEY = "inglenook.record"


@dataclass(eq=False)
class RequestRecord:
    """Filled in while its request runs, and listed when it ends."""

    route: str
    began: float = field(default_factory=time.time)
    model: str = ""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0.0
    error: str = ""
    hung_up: bool = False


RecentRequests = Watched[tuple[RequestRecord, ...]]
"""The newest comes first."""


def record_of(scope: "Scope") -> RequestRecord:
    record: RequestRecord = scope[_SCOPE_KEY]
    return record


def recorded(app: "ASGIApp", recent: RecentRequests) -> "ASGIApp":
    """Wrap `app` so as to list each POST, and any other request that fails."""

    async def record_request(scope: "Scope", receive: "Receive", send: "Send") -> None:
        record, began = RequestRecord(scope["path"][:80]), time.monotonic()
        try:
            await app({**scope, _SCOPE_KEY: record}, receive, send)
        finally:
            record.seconds = time.monotonic() - began
            if scope["method"] == "POST" or record.error:
                recent.set((record, *recent.value[: MOST_RECENT - 1]))

    return record_request
