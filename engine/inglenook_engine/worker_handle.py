"""The connector's record of one worker, from its start to its exit: what is pending in it."""

import asyncio
import functools
from collections.abc import Callable
from typing import Any

from inglenook_engine.errors import Failure
from inglenook_engine.events import Text
from inglenook_engine.generation import Generation
from inglenook_engine.mailbox import Mailbox
from inglenook_engine.options import ModelInfo
from inglenook_engine.protocol import Cancel, Report, RequestEvent, Transport


class WorkerHandle:
    def __init__(
        self, transport: Transport, receive: Callable[["WorkerHandle", Report | Cancel], None]
    ) -> None:
        self.transport = transport
        self.mailbox = Mailbox[Report | Cancel](functools.partial(receive, self), self._may_wait)
        self.info: ModelInfo | None = None
        self.stopping = False
        self.reads_commands = False
        """False while it loads the model or replaces its context."""
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.generations: dict[int, Generation] = {}
        self.read_aheads: dict[int, str | None] = {}
        """The chat of each read-ahead request that has not ended, by its ticket."""
        self.calls: dict[int, asyncio.Future[Any]] = {}
        self._waiters: list[asyncio.Future[ModelInfo]] = []

    @property
    def wanted(self) -> bool:
        """Whether any request or caller is waiting for this worker."""
        return bool(self.generations) or not all(waiter.done() for waiter in self._waiters)

    def wait_for_load(self) -> asyncio.Future[ModelInfo]:
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        if self.info:
            self.loaded(self.info)
        return waiter

    def loaded(self, info: ModelInfo) -> None:
        self.info = info
        while self._waiters:
            _settle(self._waiters.pop(), info, None)

    def withdraw(self, ticket: int) -> None:
        """Cancel a request, from any thread."""
        self.transport.send(Cancel(ticket))
        if not self.reads_commands:
            self.mailbox.post([Cancel(ticket)])

    def resolve_call(self, ticket: int, value: object, failure: Failure | None) -> None:
        _settle(self.calls.pop(ticket), value, failure)

    def end(self, cause: Failure) -> None:
        self.stopping = True
        for future in (*self._waiters, *self.calls.values()):
            _settle(future, None, cause)
        self.ended.set_result(None)

    def _may_wait(self, report: Report | Cancel) -> float:
        match report:
            case RequestEvent(ticket, Text()) if generation := self.generations.get(ticket):
                return generation.gather_seconds
        return 0


def _settle(future: asyncio.Future[Any], value: object, failure: Failure | None) -> None:
    if future.done():
        return
    if failure:
        future.set_exception(failure.exception())
        # Mark the exception as retrieved: `start()` need not be awaited, since the status has the
        # cause.
        future.exception()
    else:
        future.set_result(value)
