"""The timings that a request's `Finished` event reports, for local and remote models alike."""

import time

from inglenook_engine.events import Finished, FinishReason


class ReplyTimer:
    def __init__(self, submitted: float) -> None:
        self._submitted = submitted
        self.queue_seconds: float | None = None
        """None until the request leaves the queue."""
        self._first_token: float | None = None
        self._last_token = 0.0

    def started(self) -> None:
        self.queue_seconds = time.monotonic() - self._submitted

    def token(self) -> None:
        self._last_token = time.monotonic() - self._submitted
        if self._first_token is None:
            self._first_token = self._last_token

    def finished(self, reason: FinishReason, tokens: int) -> Finished:
        seconds = self._last_token - (self._first_token or 0)
        rate = (tokens - 1) / seconds if seconds else None
        return Finished(reason, tokens, self.queue_seconds, self._first_token, rate)
