"""The asyncio side of one model: submit a request, get a handle."""

import asyncio
import functools
import itertools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from inglenook_engine.embedding import CHARACTERS_AT_ONCE, Embedding, split_by_size
from inglenook_engine.errors import Failure, RefusedError, RequestError, UnavailableError
from inglenook_engine.events import Event, Failed, Finished, Started
from inglenook_engine.generation import Generation, Scope
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.log import log
from inglenook_engine.options import DiskCache, LiveSettings, LoadOptions, ModelInfo
from inglenook_engine.protocol import (
    CallResult,
    Cancel,
    Configure,
    CountTokens,
    Embed,
    Exited,
    Forget,
    Growing,
    LoadProgress,
    ModelLoaded,
    Report,
    RequestEvent,
    Reserve,
    Stop,
    Submit,
    Transport,
)
from inglenook_engine.requests import Request, check_message_size, checked
from inglenook_engine.status import ModelState, QueueDepth, Status
from inglenook_engine.text.tool_calls.requests import check_tools
from inglenook_engine.transports.process import HelperProcess
from inglenook_engine.worker_handle import WorkerHandle

_STOPPED = Failure(UnavailableError.__name__, "The model was unloaded. Load it again to go on.")


class Connector:
    """Runs one model. Use it on the event loop's thread. `async with` starts and stops it."""

    def __init__(
        self, transport: Callable[[], Transport], settings: LiveSettings | None = None
    ) -> None:
        self.status = Status()
        self._transport = transport
        self._settings = settings or LiveSettings()
        self._models = 1
        self._tickets = itertools.count(1)
        self._embed_calls = 0
        self._workers: list[WorkerHandle] = []
        """The first worker is running. Later ones wait for it to exit, so only one is in memory."""

    @classmethod
    def for_file(
        cls,
        path: Path | str,
        options: LoadOptions | None = None,
        *,
        helper_process: bool = False,
        disk_cache: DiskCache | None = None,
        draft_models: Sequence[Path | str] | None = (),
    ) -> Self:
        """A connector to a GGUF file, on a thread of this process or in a process of its own.

        The model's MTP layers draft for it, or else the first of `draft_models` that can. With
        None, only n-grams do.
        """
        options = checked(options or LoadOptions(), "A load option")
        small = None if draft_models is None else tuple(map(Path, draft_models))
        loader = LlamaLoader(Path(path), options, small)
        if loader.options.rpc_servers:  # Losing one aborts the process, so it cannot be this one.
            from inglenook_engine.transports.rpc import RpcHelperProcess

            return cls(functools.partial(RpcHelperProcess, loader, disk_cache))
        if helper_process:
            return cls(functools.partial(HelperProcess, loader, disk_cache))
        from inglenook_engine.worker import Worker

        return cls(functools.partial(Worker, loader, disk_cache))

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    def start(self) -> asyncio.Future[ModelInfo]:
        """Start to load the model, if need be. A load that nobody awaits is cancelled."""
        if not self._workers or self._workers[-1].stopping:
            worker = WorkerHandle(self._transport(), self._receive)
            worker.transport.send(Configure(self._settings, self._models))
            self._workers.append(worker)
            if len(self._workers) == 1:
                self._begin(worker)
        worker = self._workers[-1]
        loaded = worker.wait_for_load()
        loaded.add_done_callback(lambda _: self._stop_if_unwanted(worker))
        return loaded

    def stop(self) -> asyncio.Future[None]:
        """Unload the model. Running requests report the text that they have so far, then fail."""
        if not self._workers:
            stopped = asyncio.get_running_loop().create_future()
            stopped.set_result(None)
            return stopped
        self._stop(self._workers[-1])
        return asyncio.shield(self._workers[-1].ended)

    def configure(self, settings: LiveSettings) -> None:
        self.configure_shared(settings, self._models)

    def configure_shared(self, settings: LiveSettings, models: int) -> None:
        """As `configure`, with the threads divided among `models` that are working at once."""
        if (settings, models) != (self._settings, self._models):
            self._settings, self._models = settings, models
            for worker in self._workers:
                worker.transport.send(Configure(settings, models))

    def reserve(self, others: dict[str, int]) -> None:
        """Tell the running model what other models hold, by device."""
        for worker in self._workers:
            worker.transport.send(Reserve(others))

    async def describe(self) -> ModelInfo:
        return await self._current_worker().wait_for_load()

    async def submit(self, request: Request, parent: Scope | None = None) -> Generation:
        worker = self._current_worker()
        request = checked(request, "A part of the request")
        for text in (request.raw_prompt or "", *(turn.content for turn in request.messages)):
            check_message_size(text)
        check_tools(request)
        others = worker.generations.values()
        before = sum(other.request.priority <= request.priority for other in others)
        at_once = self._settings.replies_at_once
        if len(others) >= at_once + self._settings.queue_limit:
            raise self._refusal()
        ticket = next(self._tickets)
        worker.transport.send(Submit(ticket, request, time.monotonic()))
        withdraw = functools.partial(worker.withdraw, ticket)
        generation = Generation(request, max(0, before - at_once + 1), withdraw, parent)
        worker.generations[ticket] = generation
        log.info("request accepted", request=request.id, position=generation.position)
        self.status.metrics.set(self.status.metrics.value.with_request())
        self._count_queue()
        return generation

    async def count_tokens(self, request: Request) -> int:
        """The length of the request's prompt, even if that is more than the context."""
        count: int = await self._call(lambda ticket: CountTokens(ticket, request))
        return count

    async def embed(self, texts: Sequence[str]) -> list[Embedding]:
        """A vector for each text, which is cut to fit the context. Cancel the task to stop it."""
        if not (await self.describe()).dimensions:
            raise RequestError("This is not an embedding model. Choose one that is.")
        if self._embed_calls > self._settings.queue_limit:
            raise self._refusal()
        found: list[Embedding] = []
        self._embed_calls += 1
        self._count_queue()
        try:
            for group in split_by_size(texts, len, CHARACTERS_AT_ONCE):
                found += await self._call(functools.partial(Embed, texts=group))
        finally:
            self._embed_calls -= 1
            self._count_queue()
        return found

    async def read_ahead(self, request: Request) -> None:
        """Prefill the prompt when the engine is idle. It replaces the chat's earlier read-ahead."""
        worker, ticket = self._current_worker(), next(self._tickets)
        worker.read_aheads[ticket] = request.chat
        worker.transport.send(Submit(ticket, request, time.monotonic(), prefill_only=True))
        self._count_queue()

    def stop_reading_ahead(self, chat: str | None = None) -> None:
        """Cancel what `read_ahead` queued for this chat, or for every chat."""
        for worker in self._workers:
            for ticket, owner in worker.read_aheads.items():
                if chat in (None, owner):
                    worker.transport.send(Cancel(ticket))

    async def forget(self, chat: str) -> None:
        """Cancel the chat's requests, and delete its cached prompts from memory and from disk."""
        await self._call(lambda ticket: Forget(ticket, chat))

    async def _call(self, command: Callable[[int], CountTokens | Embed | Forget]) -> Any:
        """Send the command that `command` makes from a ticket, and await the worker's result."""
        worker, ticket = self._current_worker(), next(self._tickets)
        result = worker.calls[ticket] = asyncio.get_running_loop().create_future()
        worker.transport.send(command(ticket))
        return await result

    def _refusal(self) -> RefusedError:
        return RefusedError(
            f"The queue is full: its limit is {self._settings.queue_limit} waiting requests. "
            "Try again in a moment."
        )

    def _current_worker(self) -> WorkerHandle:
        if self._workers and not self._workers[-1].stopping:
            return self._workers[-1]
        failure = self.status.model.value.failure
        raise UnavailableError(failure.message if failure else "The model is not loaded.")

    def _begin(self, worker: WorkerHandle) -> None:
        worker.transport.start(worker.mailbox.post)
        self.status.metrics.set(self.status.metrics.value.with_start())
        self.status.model.set(ModelState("stopping" if worker.stopping else "loading"))

    def _stop(self, worker: WorkerHandle) -> None:
        if not worker.stopping:
            worker.stopping = True
            worker.transport.send(Stop())
            if worker is self._workers[0]:
                self.status.model.set(ModelState("stopping"))

    def _stop_if_unwanted(self, worker: WorkerHandle) -> None:
        if not worker.info and not worker.wanted:
            self._stop(worker)

    def _receive(self, worker: WorkerHandle, report: Report | Cancel) -> None:
        match report:
            case RequestEvent(ticket, event):
                self._deliver(worker, ticket, event)
            case CallResult(ticket, value, failure):
                worker.resolve_call(ticket, value, failure)
            case Cancel(ticket) if not worker.reads_commands:
                self._deliver(worker, ticket, Finished("cancelled"))
                self._stop_if_unwanted(worker)
            case Growing():
                worker.reads_commands = False
                for ticket in [t for t, each in worker.generations.items() if each._cancelled]:
                    self._deliver(worker, ticket, Finished("cancelled"))
            case LoadProgress(fraction) if worker.info and not worker.stopping:
                reloading = ModelState("ready", 1.0, worker.info, reload_progress=fraction)
                self.status.model.set(reloading)
            case LoadProgress(fraction) if not worker.stopping:
                self.status.model.set(ModelState("loading", fraction))
            case ModelLoaded(info) if not worker.stopping:
                worker.reads_commands = True
                worker.loaded(info)
                self.status.model.set(ModelState("ready", 1.0, info))
            case Exited(failure):
                self._end(worker, failure)

    def _deliver(self, worker: WorkerHandle, ticket: int, event: Event) -> None:
        generation = worker.generations.get(ticket)
        if isinstance(event, Finished | Failed):
            worker.read_aheads.pop(ticket, None)
            if worker.generations.pop(ticket, None) and generation:
                self.status.metrics.set(self.status.metrics.value.with_end(event))
                end = event.reason if isinstance(event, Finished) else event.failure.kind
                log.info("request ended", request=generation.request.id, end=end)
        if generation:
            generation._receive(event)
        if isinstance(event, Started | Finished | Failed):
            self._count_queue()

    def _end(self, worker: WorkerHandle, failure: Failure | None) -> None:
        worker.transport.join()
        if failure:
            log.error("engine failed", cause=failure.message, traceback=failure.traceback)
        self._workers.remove(worker)
        worker.end(failure or _STOPPED)
        if self._workers:
            self._begin(self._workers[0])
        else:
            self.status.model.set(
                ModelState("failed", failure=failure) if failure else ModelState()
            )
        for ticket in list(worker.generations):
            self._deliver(worker, ticket, Failed(failure or _STOPPED))
        self._count_queue()

    def _count_queue(self) -> None:
        started = [bool(g.started) for worker in self._workers for g in worker.generations.values()]
        ahead = sum(len(worker.read_aheads) for worker in self._workers)
        running = started.count(True) + self._embed_calls
        self.status.queue.set(QueueDepth(started.count(False), running, ahead))
