"""The base of the handlers that run a model: reading the body, cancelling, and errors."""

import asyncio
from abc import ABC, abstractmethod

from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.responses import Response
from starlette.types import Send

from inglenook.server.core.errors import ApiError
from inglenook.server.core.recent import record_of
from inglenook.server.core.served_models import ServedModels

BODY_LIMIT = 64 * 2**20


class RequestHandler(ABC):
    """Uses ASGI directly, so a token costs one small write and a disconnect is seen at once."""

    def __init__(self, http: HttpRequest, send: Send, served: ServedModels) -> None:
        self._http, self._send, self._served = http, send, served
        self._record = record_of(http.scope)
        self._has_body = asyncio.Event()
        self._answered = False

    async def run(self, closing: asyncio.Event) -> None:
        """Answer, unless the client hangs up or the server closes first."""
        # Not `Tasks`: these three race within this call, and an error goes to the client.
        work = asyncio.ensure_future(self._answer())
        hang_up = asyncio.ensure_future(self._hang_up())
        tasks = (work, hang_up, asyncio.ensure_future(closing.wait()))
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        error = None if work.cancelled() else work.exception()
        if isinstance(error, Exception) and not isinstance(error, ClientDisconnect):
            await self._fail(ApiError.of(error, self._failed_in_model()))
        elif work.cancelled() and hang_up.cancelled() and not self._answered:
            await self._fail(ApiError("The server is shutting down.", 503, "model_unavailable"))
        self._record.hung_up = not self._answered

    async def _hang_up(self) -> None:
        await self._has_body.wait()
        while (await self._http.receive())["type"] != "http.disconnect":
            pass

    @abstractmethod
    async def _answer(self) -> None: ...

    def _failed_in_model(self) -> bool:
        return False

    async def _body(self) -> bytes:
        too_large = "The body is larger than the limit of 64 MB. Send less."
        if int(self._http.headers.get("content-length", 0)) > BODY_LIMIT:
            raise ApiError(too_large, 413)
        chunks, size = [], 0
        async for chunk in self._http.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > BODY_LIMIT:
                raise ApiError(too_large, 413)
        self._has_body.set()
        return b"".join(chunks)

    async def _fail(self, error: ApiError) -> None:
        await self._respond(error.response(self._http.scope))

    async def _respond(self, response: Response) -> None:
        self._answered = True
        await response(self._http.scope, self._http.receive, self._send)
