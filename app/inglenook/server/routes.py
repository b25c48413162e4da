"""The routes."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from inglenook.server import metrics
from inglenook.server.bodies import read_chat, read_text
from inglenook.server.completion import Completion
from inglenook.server.embeddings import Embeddings
from inglenook.server.errors import ApiError, json_response
from inglenook.server.exchange import Exchange
from inglenook.server.offered import Offered
from inglenook.server.shapes import ChatShape, TextShape
from inglenook_engine.errors import InglenookError


@dataclass(frozen=True)
class _Work:
    offered: Offered
    closing: asyncio.Event
    exchange: Callable[[Request, Send, Offered], Exchange]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        http = Request(scope, receive)
        await self.exchange(http, send, self.offered).run(self.closing)


def application(offered: Offered, closing: asyncio.Event) -> Starlette:
    async def health(_: Request) -> Response:
        return json_response({"status": "ok"})

    async def models(_: Request) -> Response:
        return json_response({"object": "list", "data": await offered.cards()})

    async def model(request: Request) -> Response:
        name = await offered.named(request.path_params["name"], None)
        return json_response((await offered.cards(name))[0])

    async def figures(_: Request) -> Response:
        statuses = {name: each.status for name, each in offered.models.connectors().items()}
        return Response(metrics.exposition(statuses), media_type=metrics.CONTENT_TYPE)

    chat = _Work(offered, closing, partial(Completion, read=read_chat, shape=ChatShape))
    text = _Work(offered, closing, partial(Completion, read=read_text, shape=TextShape))
    return Starlette(
        routes=[
            Route("/v1/chat/completions", chat, methods=["POST"]),
            Route("/v1/completions", text, methods=["POST"]),
            Route("/v1/embeddings", _Work(offered, closing, Embeddings), methods=["POST"]),
            Route("/v1/models", models),
            Route("/v1/models/", models),
            Route("/v1/models/{name:path}", model),
            Route("/health", health),
            Route("/metrics", figures),
        ],
        exception_handlers=dict.fromkeys((HTTPException, InglenookError, Exception), _explain),
    )


async def _explain(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        return ApiError.of(error).response()
    message = (
        f"There is no {request.method} {request.scope['path'][:200]}. This server has "
        "POST /v1/chat/completions, /v1/completions and /v1/embeddings, "
        "and GET /v1/models, /health and /metrics."
    )
    body = ApiError(message, error.status_code).body()
    return json_response(body, error.status_code, dict(error.headers or {}))
