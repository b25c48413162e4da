"""Builds the Starlette application, which maps each route to its handler."""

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
from inglenook.server.completion import Completion
from inglenook.server.completion_requests import read_chat, read_text
from inglenook.server.completion_responses import ChatChoiceWriter, TextChoiceWriter
from inglenook.server.embeddings import Embeddings
from inglenook.server.errors import ApiError, json_response
from inglenook.server.request_handler import RequestHandler
from inglenook.server.served_models import ServedModels
from inglenook_engine.errors import InglenookError


@dataclass(frozen=True)
class _Endpoint:
    served: ServedModels
    closing: asyncio.Event
    handler: Callable[[Request, Send, ServedModels], RequestHandler]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        http = Request(scope, receive)
        await self.handler(http, send, self.served).run(self.closing)


def application(served: ServedModels, closing: asyncio.Event) -> Starlette:
    async def health(_: Request) -> Response:
        return json_response({"status": "ok"})

    async def models(_: Request) -> Response:
        return json_response({"object": "list", "data": await served.cards()})

    async def model(request: Request) -> Response:
        name = await served.named(request.path_params["name"], None)
        return json_response((await served.cards(name))[0])

    async def figures(_: Request) -> Response:
        statuses = {name: each.status for name, each in served.models.connectors().items()}
        return Response(metrics.exposition(statuses), media_type=metrics.CONTENT_TYPE)

    chat = _Endpoint(served, closing, partial(Completion, read=read_chat, writer=ChatChoiceWriter))
    text = _Endpoint(served, closing, partial(Completion, read=read_text, writer=TextChoiceWriter))
    return Starlette(
        routes=[
            Route("/v1/chat/completions", chat, methods=["POST"]),
            Route("/v1/completions", text, methods=["POST"]),
            Route("/v1/embeddings", _Endpoint(served, closing, Embeddings), methods=["POST"]),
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
