"""Answers one chat or text completion request, whole or streamed."""

import asyncio
from collections.abc import Callable

import msgspec
from starlette.requests import Request as HttpRequest
from starlette.responses import Response
from starlette.types import Send

from inglenook.chats.prompt.history_cut import estimate_tokens
from inglenook.server.completion_requests import CompletionRequest
from inglenook.server.completion_responses import ChatChoiceWriter, Json, TextChoiceWriter, usage
from inglenook.server.errors import ApiError, json_response
from inglenook.server.request_handler import RequestHandler
from inglenook.server.served_models import ServedModels
from inglenook_engine.events import Failed, Finished, Started, Text
from inglenook_engine.generation import Generation, Reply, Scope

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class Completion(RequestHandler):
    def __init__(
        self,
        http: HttpRequest,
        send: Send,
        served: ServedModels,
        read: Callable[[bytes], CompletionRequest],
        writer: type[ChatChoiceWriter | TextChoiceWriter],
    ) -> None:
        super().__init__(http, send, served)
        self._read, self._writer = read, writer
        self._generations: list[Generation] = []
        self._streaming = False

    async def _answer(self) -> None:
        asked = await asyncio.to_thread(self._read, await self._body())
        name = await self._served.named(asked.model)
        envelope = self._writer.envelope(name, asked.stream)
        if asked.stream_usage and asked.stream:
            envelope["usage"] = None
        tokens = max([await estimate_tokens(choices[0]) for choices in asked.prompts], default=0)
        async with self._served.models.use(name, tokens=tokens) as connector, Scope() as scope:
            for choices in asked.prompts:
                for request in choices:
                    generation = await connector.submit(request, scope)
                    generation.add_done_callback(
                        lambda ended: scope.cancel() if isinstance(ended.final, Failed) else None
                    )
                    self._generations.append(generation)
            if asked.stream:
                indexes = range(len(self._generations))
                await asyncio.gather(*(self._stream(index, envelope) for index in indexes))
            replies = [await generation.result() for generation in self._generations]
        used = _usage(replies, len(asked.prompts[0]))
        if not asked.stream:
            await self._respond(await asyncio.to_thread(self._whole, envelope, replies, used))
            return
        if asked.stream_usage:
            await self._write(_event({**envelope, "choices": [], "usage": used}))
        await self._write(b"data: [DONE]\n\n", more=False)

    async def _stream(self, index: int, envelope: Json) -> None:
        generation, writer = self._generations[index], self._writer_of(index)
        choices: list[Json] = []
        async for event in generation:
            match event:
                case Text():
                    choices.append(writer.piece(event, None))
                case Started():
                    choices.append(writer.piece(Text(), None))
                case Finished(reason) if reason != "cancelled":
                    choices.append(writer.piece(Text(), reason))
            if choices and generation.is_newest(event):
                await self._write(b"".join(_event({**envelope, "choices": [c]}) for c in choices))
                choices.clear()

    def _whole(self, envelope: Json, replies: list[Reply], used: Json) -> Response:
        choices = [
            self._writer_of(index).whole(
                Text(reply.text, reply.reasoning, self._generations[index].logprobs),
                reply.finish_reason,
            )
            for index, reply in enumerate(replies)
        ]
        return json_response({**envelope, "choices": choices, "usage": used})

    def _writer_of(self, index: int) -> ChatChoiceWriter | TextChoiceWriter:
        return self._writer(index, self._generations[index].request.logprobs is not None)

    def _failed_in_model(self) -> bool:
        return any(g.started and isinstance(g.final, Failed) for g in self._generations)

    async def _fail(self, error: ApiError) -> None:
        if self._streaming:
            await self._write(_event(error.body()), more=False)
        else:
            await self._respond(error.response())

    async def _write(self, data: bytes, more: bool = True) -> None:
        # Send the HTTP status only with the first event, so a refused request gets an error status.
        if not self._streaming:
            self._streaming = True
            start = {"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS}
            await self._send(start)
        self._answered = not more
        await self._send({"type": "http.response.body", "body": data, "more_body": more})


def _event(data: Json) -> bytes:
    return b"data: %b\n\n" % msgspec.json.encode(data)


def _usage(replies: list[Reply], choices: int) -> Json:
    """Total the token usage. A prompt counts once, however many choices it has."""
    firsts = replies[::choices]
    return usage(
        sum(reply.prompt_tokens for reply in firsts),
        sum(reply.cached_tokens for reply in firsts),
        sum(reply.completion_tokens for reply in replies),
    )
