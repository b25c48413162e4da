"""Lets a client finish sending a body that was refused before it was read."""

import asyncio
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PATIENCE = 30
"""Seconds for which the rest of a refused body is read and thrown away."""


def draining(app: ASGIApp) -> ASGIApp:
    """Wrap `app` so that an early answer is sent at once, but ends only when the body has.

    Many clients read nothing until they have sent everything. If the connection closed sooner,
    they would see a broken pipe in place of the error.
    """

    async def drain_after(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        unread = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"

        async def receive_body() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def send_answer(message: Message) -> None:
            if unread and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PATIENCE):
                        while unread:
                            await receive_body()
                message = {"type": "http.response.body"}
            await send(message)

        await app(scope, receive_body, send_answer)

    return drain_after
