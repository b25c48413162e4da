"""One server, as the app sees it: started on first use, and started again after a fault."""

import asyncio
import functools
import itertools
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec import structs

from inglenook.tasks import Tasks
from inglenook.tools import secrets
from inglenook.tools.config import ServerConfig
from inglenook.tools.mcp import helper
from inglenook.tools.mcp.messages import (
    Answer,
    CallTool,
    CancelRequest,
    Ended,
    ErrorOutput,
    ListedTool,
    ListTools,
    Spawned,
)
from inglenook.tools.records import ServerStatus, ToolResult
from inglenook_engine.errors import InglenookError
from inglenook_engine.helper.process import ChildProcess, start_thread
from inglenook_engine.mailbox import Mailbox
from inglenook_engine.status import Watched

START_SECONDS = 120.0
"""Long, because `npx` and `uvx` download a server the first time that they run it."""
LIST_SECONDS = 10.0
"""A running server that takes longer to list its tools is taken to hang, and is started again."""
LIST_SECONDS_IN_DOUBT = 2.0
"""The same, after a call was given up: the server may still be stuck in it."""
EXIT_SECONDS = 5.0


class Connection:
    def __init__(self, name: str, config: ServerConfig) -> None:
        self.name, self.config = name, config
        self.status = Watched(ServerStatus())
        self._run: _Run | None = None
        self._tasks = Tasks()
        self._listing: asyncio.Task[tuple[ListedTool, ...] | str] | None = None
        self._tools: tuple[ListedTool, ...] = ()
        self._in_doubt = self._closed = False

    async def tools(self) -> tuple[ListedTool, ...]:
        """The server's tools as they are now. A caller that is cancelled leaves it starting."""
        if self._closed:
            raise InglenookError(f"{self.name} was stopped.")
        if not self._listing or self._listing.done():
            # A server that does one thing at a time would not answer during a call.
            if self._run and self._run.busy:
                return self._tools
            self._listing = self._tasks.start(self._list())
        await asyncio.wait([listing := self._listing])
        outcome = f"{self.name} was stopped." if listing.cancelled() else listing.result()
        if isinstance(outcome, str):
            raise InglenookError(outcome)
        return outcome

    async def call(self, name: str, arguments: dict[str, object], most: int) -> ToolResult:
        """Call a tool, after `tools`. A call is sent once, and never again after a fault."""
        if not (run := self._run):
            raise InglenookError(f"{self.name} was stopped.")
        seconds = self.config.timeout_seconds
        try:
            return (await run.ask(CallTool(next(_ids), name, arguments, most), seconds)).result
        except asyncio.CancelledError:
            self._in_doubt = True
            raise
        except TimeoutError:
            self._in_doubt = True
            limit = "1 second" if seconds == 1 else f"{seconds} seconds"
            cause = f"it did not answer within {limit}. It may still have acted"
        except InglenookError as error:
            cause = str(error)
        raise InglenookError(_sentence(f"The call to {self.name} failed: {cause}"))

    async def stop(self) -> None:
        run, self._run = self._run, None
        self._tasks.cancel()
        self._listing = None
        self._set(phase="stopped", problem="")
        if run:
            await run.end()

    async def close(self) -> None:
        self._closed = True
        await self.stop()
        await self._tasks.wait()

    async def _list(self) -> tuple[ListedTool, ...] | str:
        """The tools, or why there are none."""
        seconds = LIST_SECONDS_IN_DOUBT if self._in_doubt else LIST_SECONDS
        self._in_doubt = False
        if self._run:
            with suppress(TimeoutError, InglenookError):
                self._tools = (await self._run.ask(ListTools(next(_ids)), seconds)).tools
                return self._tools
        self.status.set(ServerStatus("starting"))
        try:
            if self._run:
                await self._run.end()
            config, hidden = await asyncio.to_thread(secrets.reveal, self.config)
            self._run = _Run(config, hidden, self)
            self._tools = (await self._run.ask(ListTools(next(_ids)), START_SECONDS)).tools
        except (TimeoutError, InglenookError) as error:
            cause = str(error) or f"it did not answer within {START_SECONDS:.0f} seconds"
            verb = "be reached" if self.config.url else "start"
            if self._run:
                await self._run.end()
            self._set(phase="failed", problem=_sentence(f"{self.name} could not {verb}: {cause}"))
            return self.status.value.problem
        self._set(phase="running")
        return self._tools

    def report(self, run: "_Run", news: ErrorOutput | Ended) -> None:
        if run is not self._run:
            return
        if isinstance(news, ErrorOutput):
            self._set(error_output=news.text)
        elif self.status.value.phase == "running":
            self._set(phase="failed", problem=_sentence(f"{self.name} stopped: {news.cause}"))

    def _set(self, **values: str) -> None:
        self.status.set(structs.replace(self.status.value, **values))


_ids = itertools.count()


class _Run:
    """One life of a server's helper process."""

    def __init__(self, config: ServerConfig, hidden: list[str], owner: Connection) -> None:
        self._owner = owner
        self._waiting: dict[int, asyncio.Future[Answer]] = {}
        self._cause = ""
        self._exited = asyncio.Event()
        self._mailbox = Mailbox(self._receive)
        # A write to a full pipe blocks, so a thread starts the helper and writes to it, in order.
        self._writer = ThreadPoolExecutor(1, "tool-server")
        task = functools.partial(helper.serve, config, hidden)
        self._child = self._writer.submit(ChildProcess, task)
        start_thread(self._read)

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    async def ask(self, request: ListTools | CallTool, seconds: float) -> Answer:
        if self._cause:
            raise InglenookError(self._cause)
        future = self._waiting[request.id] = asyncio.Future[Answer]()
        self._send(request)
        try:
            await asyncio.wait([future], timeout=seconds)
        finally:
            del self._waiting[request.id]
            if not future.done():
                self._send(CancelRequest(request.id))
        if not future.done():
            raise TimeoutError
        if (answer := future.result()).problem:
            raise InglenookError(answer.problem)
        return answer

    async def end(self) -> None:
        self._send(None)
        self._fail("it was stopped")
        try:
            await asyncio.wait_for(self._exited.wait(), EXIT_SECONDS)
        except TimeoutError:
            self._child.add_done_callback(lambda child: child.result().kill())
            await self._exited.wait()

    def _send(self, item: object) -> None:
        def write() -> None:
            self._child.result().write(item)

        if not self._cause:
            self._writer.submit(write)

    def _read(self) -> None:
        group, ended = None, False
        try:
            child = self._child.result()
        except OSError as error:
            self._mailbox.post([Ended(f"no process could be started: {error.strerror}"), None])
            return
        for item in child.read():
            group = item.pid if isinstance(item, Spawned) else group
            ended = ended or isinstance(item, Ended)
            self._mailbox.post([item])
        if group and not ended and sys.platform != "win32":  # The helper itself was killed.
            with suppress(OSError):
                os.killpg(group, signal.SIGKILL)
        self._mailbox.post([Ended(str(child.finish("its helper process"))), None])

    def _receive(self, item: object) -> None:
        if isinstance(item, Answer):
            if (future := self._waiting.get(item.id)) and not future.done():
                future.set_result(item)
        elif isinstance(item, ErrorOutput):
            self._owner.report(self, item)
        elif isinstance(item, Ended) and not self._cause:
            self._fail(item.cause)
            self._owner.report(self, item)
        elif item is None:
            self._writer.shutdown(wait=False)
            self._exited.set()

    def _fail(self, cause: str) -> None:
        self._cause = self._cause or cause
        for number in self._waiting:
            self._receive(Answer(number, problem=cause))


def _sentence(words: str) -> str:
    return words if words.endswith((".", "”")) else f"{words}."
