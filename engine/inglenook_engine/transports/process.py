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
from inglenook_engine.options import DiskCache
from inglenook_engine.protocol import Command, Exited, ModelLoaded, Post, Stop

_ORPHAN_SECONDS = 3.5
"""How long a helper may take to save its cache once its parent is gone."""


class HelperProcess:
    def __init__(self, loader: Loader, disk_cache: DiskCache | None = None) -> None:
        self._task = functools.partial(_host_worker, loader, disk_cache)
        self._name = str(loader)
        self._commands = queue.SimpleQueue[Command | None]()
        self._loaded = False
        self._stopping = False

    def start(self, post: Post) -> None:
        self._thread = start_thread(self._run, post)

    def send(self, command: Command) -> None:
        self._commands.put(command)

    def join(self) -> None:
        self._thread.join()

    def _run(self, post: Post) -> None:
        try:
            child = ChildProcess(self._task)
        except OSError as error:
            post([Exited(Failure.of(error, CrashError))])
            return
        writer = start_thread(self._write, child)
        exited = None
        try:
            for reports in child.read():
                if isinstance(reports[-1], Exited):
                    exited = reports[-1]
                    break
                self._loaded |= isinstance(reports[-1], ModelLoaded)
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

    def _write(self, child: ChildProcess) -> None:
        while command := self._commands.get():
            child.write(command)
            if isinstance(command, Stop):
                self._stopping = True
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
    worker.send(Stop())
    threading.Timer(_ORPHAN_SECONDS, os._exit, [1]).start()
    worker.join()
