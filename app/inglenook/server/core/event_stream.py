"""The sending end of a stream of server-sent events."""

import asyncio
import time
from collections.abc import Callable

from starlette.types import Send

KEEP_ALIVE_SECONDS = 10.0
_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class EventStream:
    def __init__(self, send: Send) -> None:
        self.begun = False
        self._send = send
        self._last_write = time.monotonic()

    async def write(self, data: bytes, more: bool = True) -> None:
        self._last_write = time.monotonic()
        # Send the HTTP status only with the first event, so a refused request gets an error status.
        if not self.begun:
            self.begun = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        await self._send({"type": "http.response.body", "body": data, "more_body": more})

    async def keep_alive(self, filler: Callable[[], bytes]) -> None:
        """Until cancelled, break each long silence, which clients would take for a dead server."""
        while True:
            left = self._last_write + KEEP_ALIVE_SECONDS - time.monotonic()
            await (asyncio.sleep(left) if left > 0 else self.write(filler()))
