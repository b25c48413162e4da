"""Calls a function in a helper process, and brings back its updates, its result or its error."""

import asyncio
import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from inglenook_engine.helper.child import Returned, call
from inglenook_engine.helper.process import ChildProcess
from inglenook_engine.mailbox import Mailbox

T = TypeVar("T")


async def run_in_helper(
    name: str,
    function: Callable[..., T],
    on_update: Callable[[Any], object] | None = None,
    *,
    timeout: float | None = None,
) -> T:
    """Run `function`, which must be picklable, in a new process. Cancelling kills the process.

    With `on_update`, `function` gets one argument: a callable that sends a value to `on_update`,
    which runs on this event loop. An `InglenookError` is raised here with its message. Any other
    error, a crash or a timeout is raised as a `CrashError` whose message starts with `name`.
    """
    cancelled, delivered, children = threading.Event(), asyncio.Event(), list[ChildProcess]()

    def receive(item: object) -> None:
        if isinstance(item, Returned):
            delivered.set()
        elif on_update and not cancelled.is_set():
            on_update(item)

    mailbox = Mailbox(receive)

    def follow() -> Returned | Exception:
        children.append(child := ChildProcess(functools.partial(call, name, function, updates)))
        if cancelled.is_set():
            child.kill()
        elif timeout is not None:
            child.kill_after(timeout)
        item = None
        for item in child.read():
            mailbox.post([item])
        crash = child.finish(name)
        mailbox.post([Returned()])  # After a crash too, earlier updates are delivered first.
        return item if isinstance(item, Returned) else crash

    updates = on_update is not None
    following = asyncio.ensure_future(asyncio.to_thread(follow))
    try:
        end = await asyncio.shield(following)
        await delivered.wait()
    finally:
        cancelled.set()
        for child in children:
            child.kill()
        await asyncio.wait([following])
    if isinstance(end, Exception):
        raise end
    if end.failure:
        raise end.failure.exception()
    return cast(T, end.value)
