"""The parent's side of a helper process: its pipes, its log, and the cause of a crash."""

import logging
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, cast

from inglenook_engine.errors import CrashError
from inglenook_engine.helper import child

STUCK_SECONDS = 30
"""How long a helper gets for a short task, before it is taken to be stuck in a GPU driver."""

_log = logging.getLogger("inglenook.helper")


class ChildProcess:
    """Starts a helper process that runs `task`. Every method may block."""

    def __init__(self, task: child.Task) -> None:
        frozen = getattr(sys, "frozen", False)
        # -P keeps the current folder off the import path.
        arguments = ["--engine-helper"] if frozen else ["-P", "-m", child.__name__]
        self._process = subprocess.Popen(
            [sys.executable, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        pipes = self._process.stdin, self._process.stdout, self._process.stderr
        self._input, self._output, self._errors = cast(tuple[IO[bytes], ...], pipes)
        self._error_lines = deque[str](maxlen=20)
        self._timer: threading.Timer | None = None
        self._listener = start_thread(self._listen)
        self.write(sys.path)
        self.write(task)

    def write(self, item: object) -> None:
        with suppress(OSError):  # The process has died, and `finish` will give the cause.
            self._input.write(pickle.dumps(item))
            self._input.flush()

    def read(self) -> Iterator[Any]:
        return child.unpickle(self._output)

    def kill(self) -> None:
        self._process.kill()

    def kill_after(self, seconds: float) -> None:
        self._timer = threading.Timer(seconds, self._process.kill)
        self._timer.daemon = True
        self._timer.start()

    def finish(self, name: str) -> CrashError:
        """Wait for the process to exit. Return the error to raise if the exit was unexpected."""
        with suppress(OSError):
            self._input.close()
        status = self._process.wait()
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        self._listener.join()
        self._output.close()
        self._errors.close()
        crash = CrashError(f"{name} crashed: {_cause(status, self._error_lines)}.")
        crash.add_note("\n".join(self._error_lines))
        return crash

    def _listen(self) -> None:
        for raw in self._errors:
            line = raw.decode(errors="replace").rstrip()
            _log.info("%s", line.removeprefix(child.ROUTINE_MARK))
            if line and not line.startswith(child.ROUTINE_MARK):
                self._error_lines.append(line)


def _cause(status: int, error_lines: deque[str]) -> str:
    ending = f"exit status {status}"
    if status < 0:
        ending = signal.strsignal(-status) or f"signal {-status}"
        if -status == signal.SIGKILL:
            return "it was killed, as happens when memory runs out"
    # llama.cpp's message starts with the path of its source file.
    words = [line.strip().rsplit("/src/", 1)[-1] for line in error_lines][-2:]
    return f"{'; '.join(words)[:300]} ({ending})" if words else ending


def start_thread(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, name="inglenook-helper", daemon=True)
    thread.start()
    return thread
