"""Imports for the window. They run in a process of their own, and the open chats follow.

On a thread, parsing and indexing would hold the interpreter's lock, and each of the window's
calls from Qt into Python would wait for it.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from inglenook.chats.chats import Chats
from inglenook.chats.store.database import explained, history_path, open_database
from inglenook.folders import Folders
from inglenook.scratch import scratch_folder
from inglenook.transfer.importing.outcome import ImportProgress, Outcome
from inglenook_engine.errors import CrashError, InglenookError
from inglenook_engine.helper.call import run_in_helper

REFRESH_SECONDS = 1.0
"""Seconds between refreshes of the chat list during an import. Each one sorts the whole list."""

_Write = Callable[[ImportProgress], object]


class ImportJob:
    """The import of some paths, or the undoing of the import with some number."""

    def __init__(self, chats: Chats, task: Sequence[Path] | int) -> None:
        self._chats = chats
        self._task = task
        self._marker: Path | None = None
        """A folder that the other process looks for. It stops once that has been removed."""
        self._cancelled = False

    async def run(self, on_step: Callable[[ImportProgress], object] = lambda _: None) -> Outcome:
        await self._chats.save()
        with scratch_folder() as marker:
            self._marker = marker
            if self._cancelled:
                self.cancel()
            try:
                return await self._follow(partial(_work, self._task, self._marker), on_step)
            except CrashError as crash:
                await self._chats.refresh()
                raise InglenookError(f"{crash} Start it again to do the rest.") from crash

    def cancel(self) -> None:
        """Stop after the chats that are being stored. What was done so far stays."""
        self._cancelled = True
        if self._marker:
            # Killing the process would stop it too, but would leave its last chats uncounted.
            with suppress(FileNotFoundError):
                self._marker.rmdir()

    async def _follow(
        self, work: Callable[[_Write], None], on_step: Callable[[ImportProgress], object]
    ) -> Outcome:
        changed: set[str] = set()
        outcome = Outcome()

        def take(step: ImportProgress) -> None:
            nonlocal outcome
            outcome = step.outcome
            changed.update(step.changed)
            on_step(step)

        # An undo refreshes only at its end, since each time rewrites the search index.
        pause = None if isinstance(self._task, int) else REFRESH_SECONDS
        # Not `Tasks`: this ends with this call, and its error must reach the caller.
        working = asyncio.create_task(run_in_helper("The import", work, take))
        try:
            while not working.done() or changed:
                await asyncio.wait([working], timeout=pause)
                if changed:
                    ready, changed = changed, set()
                    await self._chats.refresh(ready)
            await working
            await self._chats.refresh(())  # Projects may have come or gone without any chat.
        finally:
            working.cancel()
            await asyncio.wait([working])
        return outcome


def _work(task: Sequence[Path] | int, marker: Path, write: _Write) -> None:
    """Runs in the other process, for as long as `marker` exists."""
    import psutil

    from inglenook.transfer.importing.importer import ChatImporter

    with suppress(psutil.Error):  # A model that is replying goes first.
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5))
    path = history_path(Folders.create())
    with closing(open_database(path)) as db, explained(path):
        run = ChatImporter(db, write, lambda: not marker.exists())
        if isinstance(task, int):
            run.undo(task)
        else:
            run.bring_in(task)
