"""Answers a request to `/v1/embeddings`."""

import asyncio
import base64
from typing import Literal

from msgspec import Struct
from starlette.responses import Response

from inglenook.server.core.errors import ApiError, json_response, unsupported
from inglenook.server.core.fields import decode
from inglenook.server.core.handler import RequestHandler
from inglenook_engine.embedding import Embedding

MOST_INPUTS = 2048


class _EmbeddingsBody(Struct, frozen=True):
    input: str | list[str | int | list[int]]
    model: str | None = None
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = None


class Embeddings(RequestHandler):
    async def _answer(self) -> None:
        body = await asyncio.to_thread(decode, await self._body(), _EmbeddingsBody)
        texts = _texts(body)
        name = self._record.model = await self._served.named(body.model, "embedding")
        async with self._served.models.use(name, kind="embedding") as connector:
            if body.dimensions not in (None, size := (await connector.describe()).dimensions):
                message = f"{name} gives {size} dimensions. Leave `dimensions` out."
                raise ApiError(message, 400, "unsupported", "dimensions")
            found = await connector.embed(texts)
        self._record.prompt_tokens = sum(each.tokens for each in found)
        await self._respond(await asyncio.to_thread(_response, name, found, body))


def _texts(body: _EmbeddingsBody) -> list[str]:
    given = [body.input] if isinstance(body.input, str) else body.input
    if not 0 < len(given) <= MOST_INPUTS:
        raise ApiError(f"Give from 1 to {MOST_INPUTS:,} texts as `input`.", param="input")
    if len(texts := [text for text in given if isinstance(text, str)]) < len(given):
        # Token ids come from OpenAI's tokeniser, and would mean other words to this model.
        remedy = "Send the text. In LangChain, set `check_embedding_ctx_length=False`."
        raise unsupported("An `input` of token numbers", "input", remedy)
    return texts


def _response(name: str, found: list[Embedding], body: _EmbeddingsBody) -> Response:
    packed, tokens = body.encoding_format == "base64", sum(each.tokens for each in found)
    vectors = (base64.b64encode(e.vector).decode() if packed else e.vector.tolist() for e in found)
    data = [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)]
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return json_response({"object": "list", "model": name, "data": data, "usage": usage})
