"""A server's program, as its helper process sees it: its error output, and ending all of it."""

import codecs
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from inglenook.tools.mcp.messages import ErrorOutput, Spawned
from inglenook.tools.secrets import MASK

KEPT_CHARACTERS = 16_000
_ERROR = re.compile(r"(error|exception|fatal)[: ]|not found", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Program:
    def __init__(self, secrets: list[str], write: Callable[[object], None]) -> None:
        # "Bearer abc" is also hidden where "abc" stands alone. Very short values match by chance.
        words = {part for secret in secrets for part in (secret, *secret.split()[-1:])}
        self._secrets = sorted((word for word in words if len(word) >= 6), key=len, reverse=True)
        self._write = write
        self._output = self._sent = ""
        self._leader: psutil.Process | None = None
        self._descendants: set[psutil.Process] = set()
        self.started = False
        readable, writable = os.pipe()
        self.error_pipe = os.fdopen(writable, "w")
        self._reader = threading.Thread(target=self._read_errors, args=[readable], daemon=True)
        self._reader.start()

    def note_start(self) -> None:
        """Call this once the SDK has started the program, which is then our only child."""
        for child in psutil.Process().children():
            self._leader = child
            self._write(Spawned(child.pid))
        self.error_pipe.close()
        self.started = True

    def has_exited(self) -> bool:
        return self.started and not (self._leader and _is_alive(self._leader))

    def why_it_exited(self) -> str:
        self._reader.join(0.2)  # For its last words. A process that it left may hold the pipe.
        lines = [line.strip() for line in self._readable_output().splitlines() if line.strip()]
        errors = [line for line in lines[-20:] if _ERROR.search(line)]
        said = f" and said “{(errors or lines)[-1][:300]}”" if lines else ""
        return f"the program exited{said}"

    def add_output(self, text: str) -> None:
        self._output = (self._output + text)[-KEPT_CHARACTERS:]

    def send_error_output(self) -> None:
        if self._sent != self._output:
            self._sent = self._output
            self._write(ErrorOutput(self._readable_output()))

    def redacted(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text

    def note_descendants(self) -> None:
        """Remember them while they can be found: one whose parent exits is no longer ours."""
        self._descendants.update(psutil.Process().children(recursive=True))

    def end(self, grace_seconds: float) -> None:
        """End the program, its process group, and descendants that have left that group."""
        self.note_descendants()
        self._signal(signal.SIGTERM)
        deadline = time.monotonic() + grace_seconds
        while any(map(_is_alive, self._descendants)) and time.monotonic() < deadline:
            time.sleep(0.02)
        self.note_descendants()
        self._signal(getattr(signal, "SIGKILL", signal.SIGTERM))

    def _signal(self, number: int) -> None:
        if self._leader and sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._leader.pid, number)
        for process in self._descendants:
            with suppress(psutil.Error):
                process.send_signal(number)

    def _readable_output(self) -> str:
        return self.redacted(_COLOUR.sub("", self._output))

    def _read_errors(self, pipe: int) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while chunk := os.read(pipe, 2**16):
            self.add_output(decoder.decode(chunk))
            time.sleep(0.002)  # Slows a flood, which would otherwise take a whole core.


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
