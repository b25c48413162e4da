"""The transport that hosts the worker in a helper process, since llama.cpp can abort."""

import functools
import os
import queue
import threading
from collections.abc import Callable, Iterator
from typing import Any

from inglenook_engine.batching.model import Loader
from inglenook_engine.errors import CrashError, Failure
from inglenook_engine.helper.process import STUCK_SECONDS, ChildProcess, start_thread
from inglenook_engine.helper.watchdog import Watchdog
from inglenook_engine.options import DiskCache
from inglenook_engine.protocol import Command, Exited, ModelLoaded, Post, Stop

STOP_SECONDS = 4
"""How long a helper gets to acknowledge Stop. If it does, it gets longer to save its cache."""
_ORPHAN_SECONDS = 3.5
"""How long a helper may take to save its cache once its parent is gone."""


class HelperProcess:
    def __init__(self, loader: Loader, disk_cache: DiskCache | None = None) -> None:
        self._task = functools.partial(_host_worker, loader, disk_cache)
        self._name = str(loader)
        self._commands = queue.SimpleQueue[Command | None]()
        self._loaded = False
        self._stopping = False
        self._child: ChildProcess | None = None
        self._watchdog = Watchdog(self._kill)

    def start(self, post: Post) -> None:
        self._thread = start_thread(self._run, post)

    def send(self, command: Command) -> None:
        # The wait is timed from here, since a frozen helper blocks the thread that writes to it.
        self._watchdog.sent()
        if isinstance(command, Stop):
            self._stopping = True
            self._watchdog.allow(STOP_SECONDS)
        self._commands.put(command)

    def join(self) -> None:
        self._thread.join()

    def _run(self, post: Post) -> None:
        try:
            child = self._child = ChildProcess(self._task)
        except OSError as error:
            self._watchdog.allow(None)
            post([Exited(Failure.of(error, CrashError))])
            return
        writer = start_thread(self._write, child)
        exited = None
        try:
            for reports in child.read():
                if not reports:
                    self._watchdog.acknowledged()
                    continue
                if isinstance(reports[-1], Exited):
                    exited = reports[-1]
                    break
                if isinstance(reports[-1], ModelLoaded):
                    self._loaded = True
                    self._watchdog.allow(STOP_SECONDS if self._stopping else STUCK_SECONDS)
                post(reports)
        except Exception as error:  # An upgrade can leave the helper newer than this process.
            child.kill()
            exited = Exited(Failure.of(error, CrashError))
        self._commands.put(None)
        writer.join()
        crash = child.finish(self._name)
        self._watchdog.allow(None)
        if self._watchdog.fired:
            crash = CrashError(f"{self._name} stopped responding, and was unloaded.")
        remedy = "Try again" if self._loaded else "Try another file, or other settings for it"
        crash.args = (f"{crash} {remedy}.",)
        post([exited or Exited(None if self._stopping else Failure.of(crash))])

    def _kill(self) -> None:
        if self._child:
            self._child.kill()

    def _write(self, child: ChildProcess) -> None:
        while command := self._commands.get():
            child.write(command)
            if isinstance(command, Stop):
                # A load cannot always be cancelled, and has no cache to save, so kill it at once.
                child.kill_after(STUCK_SECONDS if self._loaded else 0)
                return


def _host_worker(
    loader: Loader,
    disk_cache: DiskCache | None,
    incoming: Iterator[Any],
    write: Callable[[object], None],
) -> None:
    """Runs in the helper process, until the parent closes the pipe or dies."""
    from inglenook_engine.worker import Worker

    worker = Worker(loader, disk_cache)
    worker.start(write)
    for command in incoming:
        worker.send(command)
        write([])  # An empty list of reports acknowledges a command.
    worker.send(Stop())
    threading.Timer(_ORPHAN_SECONDS, os._exit, [1]).start()
    worker.join()
