"""Runs a protocol's job on the model, and answers whole or streamed."""

import asyncio
from collections.abc import Callable

from starlette.requests import Request as HttpRequest
from starlette.responses import Response
from starlette.types import Send

from inglenook.chats.prompt.history_cut import estimate_tokens
from inglenook.server.core.errors import ApiError, json_response
from inglenook.server.core.event_stream import EventStream
from inglenook.server.core.handler import RequestHandler
from inglenook.server.core.images import with_prepared_images
from inglenook.server.core.job import Job, ReplyEncoder, TokenUsage
from inglenook.server.core.served_models import ServedModels
from inglenook_engine.events import Event, Failed, Finished
from inglenook_engine.generation import Generation, Scope
from inglenook_engine.text.tool_calls.requests import check_tools


class Generating(RequestHandler):
    def __init__(
        self, http: HttpRequest, send: Send, served: ServedModels, read: Callable[[bytes], Job]
    ) -> None:
        super().__init__(http, send, served)
        self._read = read
        self._generations: list[Generation] = []
        self._stream = EventStream(send)
        self._encoder: ReplyEncoder

    async def _answer(self) -> None:
        job, name = await self._job()
        self._encoder = job.encoder(name)
        if not job.stream:
            usage = await self._generate(job, name)
            events = [[event async for event in each] for each in self._generations]
            await self._respond(await asyncio.to_thread(self._whole, events, usage))
            return
        keeping_alive = asyncio.ensure_future(self._stream.keep_alive(self._encoder.keep_alive))
        try:
            usage = await self._generate(job, name)
        finally:
            keeping_alive.cancel()
        await self._end_stream(self._encoder.end(usage))

    async def _job(self) -> tuple[Job, str]:
        """The job, ready for its model, and that model's name."""
        job = await asyncio.to_thread(self._read, await self._body())
        check_tools(job.prompts[0][0])  # The connector would too, but only after a long load.
        model = await self._served.find(job.model)
        self._record.model = model.name
        return await with_prepared_images(job, model, self._served.images), model.name

    async def _generate(self, job: Job, name: str) -> TokenUsage:
        tokens = max([await estimate_tokens(choices[0]) for choices in job.prompts])
        try:
            async with self._served.models.use(name, tokens=tokens) as connector, Scope() as scope:
                for choices in job.prompts:
                    for request in choices:
                        generation = await connector.submit(request, scope)
                        generation.add_done_callback(
                            lambda one: scope.cancel() if isinstance(one.final, Failed) else None
                        )
                        self._generations.append(generation)
                if job.stream:
                    await asyncio.gather(*map(self._forward, range(len(self._generations))))
                for generation in self._generations:
                    await generation.result()
        finally:
            usage = self._count_usage(len(job.prompts[0]))
        return usage

    async def _forward(self, choice: int) -> None:
        generation, data = self._generations[choice], bytearray()
        async for event in generation:
            # A choice is cancelled here only when another has failed, and that error follows.
            if not (isinstance(event, Finished) and event.reason == "cancelled"):
                data += self._encoder.feed(choice, event)
            if data and generation.is_newest(event):
                await self._stream.write(bytes(data))
                data.clear()

    def _whole(self, events: list[list[Event]], usage: TokenUsage) -> Response:
        for choice, own in enumerate(events):
            for event in own:
                self._encoder.feed(choice, event)
        return json_response(self._encoder.whole(usage))

    def _count_usage(self, choices: int) -> TokenUsage:
        """Total the tokens, and note them. A prompt counts once, however many choices it has."""
        record = self._record
        prompts = [each.started for each in self._generations[::choices] if each.started]
        ends = [each.final for each in self._generations if isinstance(each.final, Finished)]
        record.prompt_tokens = sum(started.prompt_tokens for started in prompts)
        record.cached_tokens = sum(started.cached_tokens for started in prompts)
        record.completion_tokens = sum(end.completion_tokens for end in ends)
        return TokenUsage(record.prompt_tokens, record.cached_tokens, record.completion_tokens)

    def _failed_in_model(self) -> bool:
        return any(g.started and isinstance(g.final, Failed) for g in self._generations)

    async def _fail(self, error: ApiError) -> None:
        if self._stream.begun:
            self._record.error = str(error)
            await self._end_stream(self._encoder.fail(error))
        else:
            await super()._fail(error)

    async def _end_stream(self, data: bytes) -> None:
        self._answered = True
        await self._stream.write(data, more=False)


class Counting(Generating):
    """Answers with the length of the job's prompt, and generates nothing."""

    async def _answer(self) -> None:
        job, name = await self._job()
        async with self._served.models.use(name) as connector:
            self._record.prompt_tokens = await connector.count_tokens(job.prompts[0][0])
        await self._respond(json_response({"input_tokens": self._record.prompt_tokens}))
