"""The transport that hosts the worker in a helper process, since llama.cpp can abort."""

import asyncio
import functools
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, TypeVar, cast

from inglenook_engine.batching.model import Loader
from inglenook_engine.errors import CrashError, Failure
from inglenook_engine.mailbox import Mailbox
from inglenook_engine.messages import Command, Exited, Loaded, Post, Stop
from inglenook_engine.options import DiskCache
from inglenook_engine.transports import helper

T = TypeVar("T")

PATIENCE = 30
"""Seconds that a helper gets to finish, before it is taken to be stuck in a driver."""
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
"""Page faults are most of the time that it takes to make a context, or to copy a chat's state."""

_log = logging.getLogger("inglenook.helper")


class HelperProcess:
    def __init__(self, loader: Loader, disk_cache: DiskCache | None = None) -> None:
        self._task = functools.partial(helper.host, loader, disk_cache)
        self._name = str(loader)
        self._commands = queue.SimpleQueue[Command | None]()
        self._loaded = False
        self._stopping = False

    def start(self, post: Post) -> None:
        self._thread = _thread(self._run, post)

    def send(self, command: Command) -> None:
        self._commands.put(command)

    def join(self) -> None:
        self._thread.join()

    def _run(self, post: Post) -> None:
        try:
            child = _Child(self._task)
        except OSError as error:
            post([Exited(Failure.of(error, CrashError))])
            return
        writer = _thread(self._write, child)
        exited = None
        try:
            for reports in child.read():
                if isinstance(reports[-1], Exited):
                    exited = reports[-1]
                    break
                self._loaded |= isinstance(reports[-1], Loaded)
                post(reports)
        except Exception as error:  # An upgrade can leave the helper newer than this process.
            child.kill()
            exited = Exited(Failure.of(error, CrashError))
        self._commands.put(None)
        writer.join()
        crash = child.finish(self._name)
        remedy = "Try again" if self._loaded else "Try another file, or other settings for it"
        crash.args = (f"{crash} {remedy}.",)
        post([exited or Exited(None if self._stopping else Failure.of(crash))])

    def _write(self, child: "_Child") -> None:
        while command := self._commands.get():
            child.write(command)
            if isinstance(command, Stop):
                self._stopping = True
                # A load has long stretches that cannot be cancelled, and nothing to save.
                child.kill_after(PATIENCE if self._loaded else 0)
                return


def call_in_helper(function: Callable[[], T]) -> T:
    """Call a picklable function in a helper process, and wait for it."""
    child = _Child(functools.partial(helper.call, function))
    child.kill_after(PATIENCE)
    answers = list(child.read())
    crash = child.finish("The engine")
    if not answers:
        raise crash
    if isinstance(answers[0], Failure):
        raise answers[0].exception()
    return cast(T, answers[0])


async def stream_from_helper(
    work: Callable[[Callable[[T], object]], object], take: Callable[[T], object], name: str
) -> None:
    """Hand `take` each item that `work`, which can be pickled, writes in a helper process.

    Cancelling kills the process. If it dies by itself, the CrashError calls it `name`.
    """
    cancelled, ended, children = threading.Event(), asyncio.Event(), list[_Child]()

    def receive(item: T | Exited) -> None:
        if isinstance(item, Exited):
            ended.set()
        elif not cancelled.is_set():
            take(item)

    mailbox = Mailbox(receive)

    def follow() -> CrashError | None:
        children.append(child := _Child(functools.partial(helper.stream, work)))
        if cancelled.is_set():
            child.kill()
        item = None
        for item in child.read():
            if not isinstance(item, Stop):
                mailbox.post([item])
        crash = child.finish(name)
        mailbox.post([Exited()])
        return None if isinstance(item, Stop) else crash

    following = asyncio.ensure_future(asyncio.to_thread(follow))
    try:
        crash = await asyncio.shield(following)
        await ended.wait()
    finally:
        cancelled.set()
        for child in children:
            child.kill()
        await asyncio.wait([following])
    if crash:
        raise crash


class _Child:
    def __init__(self, task: helper.Task) -> None:
        frozen = getattr(sys, "frozen", False)
        # -P keeps the current folder off the import path.
        arguments = ["--engine-helper"] if frozen else ["-P", "-m", helper.__name__]
        self._process = subprocess.Popen(
            [sys.executable, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=_HUGE_PAGES | os.environ,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        pipes = self._process.stdin, self._process.stdout, self._process.stderr
        self._input, self._output, self._errors = cast(tuple[IO[bytes], ...], pipes)
        self._last_words = deque[str](maxlen=20)
        self._timer: threading.Timer | None = None
        self._listener = _thread(self._listen)
        self.write(sys.path)
        self.write(task)

    def write(self, item: object) -> None:
        with suppress(OSError):  # It has died, and the reader will say why.
            self._input.write(pickle.dumps(item))
            self._input.flush()

    def read(self) -> Iterator[Any]:
        return helper.unpickle(self._output)

    def kill(self) -> None:
        self._process.kill()

    def kill_after(self, seconds: float) -> None:
        self._timer = threading.Timer(seconds, self._process.kill)
        self._timer.daemon = True
        self._timer.start()

    def finish(self, name: str) -> CrashError:
        """Wait for the exit, and give its cause in case it was not meant."""
        with suppress(OSError):
            self._input.close()
        status = self._process.wait()
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        self._listener.join()
        self._output.close()
        self._errors.close()
        crash = CrashError(f"{name} crashed: {_cause(status, self._last_words)}.")
        crash.add_note("\n".join(self._last_words))
        return crash

    def _listen(self) -> None:
        for raw in self._errors:
            line = raw.decode(errors="replace").rstrip()
            _log.info("%s", line.removeprefix(helper.ROUTINE))
            if line and not line.startswith(helper.ROUTINE):
                self._last_words.append(line)


def _cause(status: int, last_words: deque[str]) -> str:
    ending = f"exit status {status}"
    if status < 0:
        ending = signal.strsignal(-status) or f"signal {-status}"
        if -status == signal.SIGKILL:
            return "it was killed, as happens when memory runs out"
    # llama.cpp's message starts with the path of its source file.
    words = [line.strip().rsplit("/src/", 1)[-1] for line in last_words][-2:]
    return f"{'; '.join(words)[:300]} ({ending})" if words else ending


def _thread(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, name="inglenook-helper", daemon=True)
    thread.start()
    return thread
