"""Builds the Starlette application, which maps each route to its handler."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from inglenook.server import metrics
from inglenook.server.completions.requests import read_chat, read_text
from inglenook.server.core.errors import ApiError, Json, json_response, speaks_anthropic
from inglenook.server.core.generating import Counting, Generating
from inglenook.server.core.handler import RequestHandler
from inglenook.server.core.served_models import ServedModels
from inglenook.server.embeddings import Embeddings
from inglenook.server.messages.requests import read_message
from inglenook.server.responses.requests import read_response
from inglenook_engine.errors import InglenookError

_MakeHandler = Callable[[Request, Send, ServedModels], RequestHandler]
_HANDLERS: dict[str, _MakeHandler] = {
    "/v1/chat/completions": partial(Generating, read=read_chat),
    "/v1/completions": partial(Generating, read=read_text),
    "/v1/responses": partial(Generating, read=read_response),
    "/v1/messages": partial(Generating, read=read_message),
    "/v1/messages/count_tokens": partial(Counting, read=read_message),
    "/v1/embeddings": Embeddings,
}


@dataclass(frozen=True)
class _Endpoint:
    served: ServedModels
    closing: asyncio.Event
    handler: _MakeHandler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        http = Request(scope, receive)
        await self.handler(http, send, self.served).run(self.closing)


def application(served: ServedModels, closing: asyncio.Event) -> Starlette:
    async def health(_: Request) -> Response:
        return json_response({"status": "ok"})

    async def models(request: Request) -> Response:
        cards = await served.cards()
        if speaks_anthropic(request.scope):
            return json_response({"data": [*map(_anthropic_card, cards)], "has_more": False})
        return json_response({"object": "list", "data": cards})

    async def model(request: Request) -> Response:
        name = await served.named(request.path_params["name"], None)
        card = (await served.cards(name))[0]
        return json_response(_anthropic_card(card) if speaks_anthropic(request.scope) else card)

    async def figures(_: Request) -> Response:
        statuses = {name: each.status for name, each in served.models.connectors().items()}
        return Response(metrics.exposition(statuses), media_type=metrics.CONTENT_TYPE)

    return Starlette(
        routes=[
            *(
                Route(path, _Endpoint(served, closing, handler), methods=["POST"])
                for path, handler in _HANDLERS.items()
            ),
            Route("/v1/models", models),
            Route("/v1/models/", models),
            Route("/v1/models/{name:path}", model),
            Route("/health", health),
            Route("/metrics", figures),
        ],
        exception_handlers=dict.fromkeys((HTTPException, InglenookError, Exception), _explain),
    )


def _anthropic_card(card: Json) -> Json:
    return {
        "id": card["id"],
        "type": "model",
        "display_name": card["id"],
        "created_at": datetime.fromtimestamp(card["created"], UTC),
        "lifecycle": "active",
        "max_input_tokens": card["max_model_len"],
    }


async def _explain(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        return ApiError.of(error).response(request.scope)
    path = request.scope["path"][:200]
    message = f"There is no {request.method} {path}. {_remedy(path)}"
    response = ApiError(message, error.status_code).response(request.scope)
    response.headers.update(error.headers or {})
    return response


def _remedy(path: str) -> str:
    if path.startswith("/v1/v1/"):
        return "This client adds /v1 by itself, so leave it off the address."
    if f"/v1{path}" in (*_HANDLERS, "/v1/models"):
        return "End the client's address with /v1."
    if path.removeprefix("/v1").startswith("/api/"):
        return "If the client is set up for Ollama, choose its OpenAI-compatible provider."
    if path.startswith(("/v1/responses/", "/v1/conversations")):
        return "This server stores nothing. Send the whole history to POST /v1/responses."
    return f"This server has POST {', '.join(_HANDLERS)}, and GET /v1/models, /health and /metrics."
