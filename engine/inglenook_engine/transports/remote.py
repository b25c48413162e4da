"""The transport to a model on an OpenAI-compatible server. Only a submitted request is sent."""

import asyncio
import functools
import threading
from collections import deque
from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path
from typing import Any

from inglenook_engine.errors import Failure, RequestError, UnavailableError
from inglenook_engine.events import Event, Failed, Finished, FinishReason
from inglenook_engine.images.pictures import check_images
from inglenook_engine.options import LiveSettings, ModelInfo
from inglenook_engine.protocol import (
    CallResult,
    Cancel,
    Command,
    Configure,
    CountTokens,
    Exited,
    Forget,
    ModelLoaded,
    Post,
    RequestEvent,
    Stop,
    Submit,
)
from inglenook_engine.requests import Request
from inglenook_engine.transports.remote_http import RemoteClient
from inglenook_engine.transports.remote_reply import RemoteReply, estimate_tokens

UNKNOWN_CONTEXT = 131_072
"""The context assumed when a server states none. It will refuse a chat that is too long."""


class RemoteServer:
    """Runs on its own thread and event loop, so that TLS and parsing never delay the window."""

    _post: Post
    _client: RemoteClient

    def __init__(
        self, address: str, model: str, key: Callable[[], str | None], context: int | None = None
    ) -> None:
        """`context` is the user's figure, which is taken over the server's."""
        self._context = context
        self._address, self._model, self._key = address, model, key
        self._sees_images = True
        self._lock = threading.RLock()
        self._commands = deque[Command]()
        self._wake: Callable[[], object] | None = None
        self._replies_at_once = LiveSettings().replies_at_once
        self._waiting: list[RemoteReply] = []
        self._running: dict[RemoteReply, asyncio.Task[FinishReason]] = {}
        self._thread = threading.Thread(target=self._run, name="inglenook-remote", daemon=True)

    def start(self, post: Post) -> None:
        self._post = post
        self._thread.start()

    def send(self, command: Command) -> None:
        with self._lock:
            self._commands.append(command)
            if self._wake:
                self._wake()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        failure = None
        try:
            self._client = RemoteClient(self._address, self._key())
            with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                runner.run(self._serve())
        except Exception as error:
            failure = Failure.of(error, UnavailableError)
        self._post([Exited(failure)])

    async def _serve(self) -> None:
        wake = asyncio.Event()
        self._wake = functools.partial(asyncio.get_running_loop().call_soon_threadsafe, wake.set)
        async with aclosing(self._client):
            loading = asyncio.ensure_future(self._load())
            loading.add_done_callback(lambda _: wake.set())
            try:
                while self._run_commands():
                    if loading.done():
                        loading.result()
                        self._admit(wake.set)
                    await wake.wait()
                    wake.clear()
            finally:
                with self._lock:
                    self._wake = None
                # These report no final event: the connector fails them with the exit's cause.
                tasks = [loading, *self._running.values()]
                for task in tasks:
                    _cancel_until_done(task)
                await asyncio.gather(*tasks, return_exceptions=True)

    async def _load(self) -> None:
        models = await self._client.list_models()
        if not (listed := next((model for model in models if model.id == self._model), None)):
            raise UnavailableError(
                f"{self._client.host} no longer offers {self._model}. Refresh it in Settings."
            )
        context = self._context or listed.context or UNKNOWN_CONTEXT
        self._sees_images = listed.sees_images
        info = ModelInfo(
            path=Path(),
            context=context,
            trained_context=context,
            layers=0,
            native_tools=True,
            sees_images=self._sees_images,
        )
        self._post([ModelLoaded(info)])

    def _run_commands(self) -> bool:
        """Run the queued commands. Return False at Stop."""
        while self._commands:
            match self._commands.popleft():
                case Submit(ticket, prefill_only=True):
                    # Reading ahead would reveal text that the user has not yet sent.
                    self._report(ticket, Finished("stop"))
                case Submit(ticket) as submit:
                    report = functools.partial(self._report, ticket)
                    self._waiting.append(RemoteReply(submit, report))
                case Cancel(ticket):
                    self._cancel([reply for reply in self._replies if reply.ticket == ticket])
                case Configure(settings):
                    self._replies_at_once = settings.replies_at_once
                case CountTokens(ticket, request):
                    self._post([self._count(ticket, request)])
                case Forget(ticket, chat):
                    self._cancel([reply for reply in self._replies if reply.request.chat == chat])
                    self._post([CallResult(ticket)])
                case Stop():
                    return False
        return True

    def _count(self, ticket: int, request: Request) -> CallResult:
        try:
            check_images(request, self._sees_images)
            return CallResult(ticket, estimate_tokens(request))
        except RequestError as error:
            return CallResult(ticket, failure=Failure.of(error))

    @property
    def _replies(self) -> list[RemoteReply]:
        return [*self._waiting, *self._running]

    def _admit(self, on_end: Callable[[], None]) -> None:
        for reply, task in list(self._running.items()):
            if task.done():
                del self._running[reply]
                if not task.cancelled() and (error := task.exception()):
                    self._report(reply.ticket, Failed(Failure.of(error)))
                else:
                    reason = "cancelled" if task.cancelled() else task.result()
                    self._report(reply.ticket, reply.finished(reason))
        self._waiting.sort(key=lambda reply: (reply.request.priority, reply.ticket))
        while self._waiting and len(self._running) < self._replies_at_once:
            reply = self._waiting.pop(0)
            writing = reply.write(self._client, self._model, self._sees_images)
            self._running[reply] = asyncio.ensure_future(writing)
            self._running[reply].add_done_callback(lambda _: on_end())

    def _cancel(self, replies: list[RemoteReply]) -> None:
        for reply in replies:
            if reply in self._waiting:
                self._waiting.remove(reply)
                self._report(reply.ticket, Finished("cancelled"))
            elif not self._running[reply].cancelling():
                _cancel_until_done(self._running[reply])

    def _report(self, ticket: int, event: Event) -> None:
        self._post([RequestEvent(ticket, event)])


def _cancel_until_done(task: asyncio.Future[Any]) -> None:
    """Cancel repeatedly, since the HTTP client can swallow a cancellation while it connects."""
    if task.cancel():
        task.get_loop().call_later(0.1, _cancel_until_done, task)
