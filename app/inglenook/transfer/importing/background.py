"""Imports for the window. They run in a process of their own, and the open chats follow.

On a thread, parsing and indexing would hold the interpreter's lock, and each of the window's
calls from Qt into Python would wait for it.
"""

import asyncio
import math
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

import msgspec

from inglenook.chats.chats import Chats
from inglenook.transfer.importing.outcome import Outcome, Step
from inglenook_engine.errors import InglenookError

REFRESH_SECONDS = 1.0
"""Each refresh sorts the whole list of chats again."""


class Job:
    """One import or undo. It runs `inglenook chats … --piped`, which prints each Step."""

    def __init__(self, chats: Chats, *arguments: str, refresh: float = REFRESH_SECONDS) -> None:
        self._refresh = refresh
        self._chats = chats
        self._arguments = arguments
        self._process: subprocess.Popen[bytes] | None = None
        self._cancelled = False

    @classmethod
    def importing(cls, chats: Chats, paths: Sequence[Path]) -> "Job":
        return cls(chats, "import", "--piped", "--", *(str(path.absolute()) for path in paths))

    @classmethod
    def undoing(cls, chats: Chats, import_: int) -> "Job":
        # Only at its end, since the search index is rewritten each time that chats have gone.
        return cls(chats, "undo-import", "--piped", str(import_), refresh=math.inf)

    async def run(self, on_step: Callable[[Step], object] = lambda _: None) -> Outcome:
        await self._chats.save()
        with await asyncio.to_thread(self._start) as process:
            self._process = process
            if self._cancelled:
                self.cancel()
            try:
                return await self._follow(process, on_step)
            finally:
                process.kill()  # It has ended, unless this task was cancelled. That is safe too.

    def cancel(self) -> None:
        """Stop after the chats that are being stored. What was done so far stays."""
        self._cancelled = True
        if self._process:
            cast(IO[bytes], self._process.stdin).close()

    def _start(self) -> subprocess.Popen[bytes]:
        module = [] if getattr(sys, "frozen", False) else ["-P", "-m", "inglenook"]
        return subprocess.Popen(
            [sys.executable, *module, "chats", *self._arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    async def _follow(
        self, process: subprocess.Popen[bytes], on_step: Callable[[Step], object]
    ) -> Outcome:
        outcome, last_words = Outcome(), b""
        changed: set[str] = set()
        refreshed = 0.0
        while line := await asyncio.to_thread(cast(IO[bytes], process.stdout).readline):
            last_words = line
            with suppress(msgspec.DecodeError):
                step = msgspec.json.decode(line, type=Step)
                outcome, last_words = step.outcome, b""
                changed.update(step.changed)
                on_step(step)
            if changed and time.monotonic() - refreshed > self._refresh:
                await self._chats.refresh(changed)
                changed, refreshed = set(), time.monotonic()
        if await asyncio.to_thread(process.wait):
            await self._chats.refresh()
            cause = last_words.decode(errors="replace").strip().removeprefix("inglenook: ")
            raise InglenookError(cause or "The import was ended from outside. Start it again.")
        await self._chats.refresh(changed)
        return outcome
