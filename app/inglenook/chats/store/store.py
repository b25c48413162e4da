"""The database as the event loop uses it: reads on threads, and writes that wait in memory."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

from inglenook.chats.records import SearchHit
from inglenook.chats.store import kept_rows, recovery, search
from inglenook.chats.store.database import (
    HistoryError,
    connect,
    explained,
    open_database,
    snapshot,
    transaction,
)
from inglenook.tasks import Tasks
from inglenook_engine.log import log
from inglenook_engine.status import Watched

T = TypeVar("T")
Write = Callable[[Connection], object]

SAVE_SECONDS = 0.75
RETRY_SECONDS = 2.0
UNSCRUBBED = "unscrubbed"
"""Names a kept value that is true from a delete until `scrub` ends, so a launch can finish it."""


class _ConnectionThread:
    """One connection on its own thread."""

    def __init__(self, path: Path, name: str, opener: Callable[[Path], Connection]) -> None:
        self._path = path
        self._opener = opener
        self._db: Connection | None = None
        self._thread = ThreadPoolExecutor(1, f"chats-{name}")

    def run(self, work: Callable[[Connection], T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._thread.submit(self._run, work))

    async def close(self) -> None:
        if self._db is not None:
            await self.run(Connection.close)
        self._thread.shutdown()

    def _run(self, work: Callable[[Connection], T]) -> T:
        with explained(self._path):
            self._db = self._db or self._opener(self._path)
            return work(self._db)


class Store:
    def __init__(self, path: Path) -> None:
        self.problem: Watched[str | None] = Watched(None)
        self.process = recovery.WritingProcess(path)
        self._path = path
        self._writing = _ConnectionThread(path, "write", open_database)
        self._reading = _ConnectionThread(path, "read", connect)
        self._searching = _ConnectionThread(path, "search", connect)
        self._unsaved: dict[tuple[str, ...], tuple[Write, object]] = {}
        self._saving = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._tasks = Tasks()

    async def open(self) -> None:
        await self._writing.run(lambda db: recovery.mark_cut_replies(db, self._path))

    async def close(self) -> None:
        """Save the queued writes and close. If the save fails, still close, and then raise."""
        await self._tasks.wait()
        saved = await self.save()
        self._stop_timer()
        self._unsaved.clear()
        for lane in (self._searching, self._reading, self._writing):
            await lane.close()
        self.process.leave()
        if not saved:
            raise HistoryError(f"The latest changes were not saved. {self.problem.value}")

    async def read(self, work: Callable[[Connection], T]) -> T:
        def at_one_moment(db: Connection) -> T:
            with snapshot(db):
                return work(db)

        return await self._reading.run(at_one_moment)

    async def search(self, text: str, limit: int) -> list[SearchHit]:
        return await self._searching.run(lambda db: search.search(db, text, limit))

    def put(self, key: tuple[str, ...], write: Write, owner: object = None) -> None:
        """Queue `write` to run within a second, in place of any queued under the same `key`.

        A key starts with the chat's id. `owner` is kept alive until the write is on disk.
        """
        self._unsaved[key] = write, owner
        self._start_timer(SAVE_SECONDS)

    def discard(self, chats: set[str]) -> None:
        """Drop the queued writes of these chats."""
        self._unsaved = {key: job for key, job in self._unsaved.items() if key[0] not in chats}

    def save_now(self) -> asyncio.Task[bool]:
        return self._tasks.start(self._save())

    async def save(self) -> bool:
        """Run the queued writes now. Returns whether they succeeded; if not, see `problem`."""
        return await asyncio.shield(self.save_now())

    async def scrub(self) -> None:
        """Clear deleted text out of the search index and the write-ahead log."""
        # FTS5 keeps deleted terms until its segments are merged. Merging in small steps lets
        # saves run in between.
        for table in ("title_terms", "message_terms"):
            pages = -200
            while await self._writing.run(_merging(table, pages)):
                pages = 200
        for _ in range(50):
            if await self._writing.run(_empty_log):
                return

    async def _save(self) -> bool:
        async with self._saving:
            self._stop_timer()
            if not (batch := self._unsaved.copy()):
                self.problem.set(None)
                return True
            writes = [write for write, _ in batch.values()]
            try:
                await self._writing.run(lambda db: self._write(db, writes))
            except HistoryError as error:
                if self.problem.value is None:
                    log.error("chats not saved", cause=str(error))
                self.problem.set(str(error))
                self._start_timer(RETRY_SECONDS)
                return False
            for key, job in batch.items():
                if self._unsaved.get(key) is job:
                    del self._unsaved[key]
            self.problem.set(None)
            return True

    def _write(self, db: Connection, writes: list[Write]) -> None:
        self.process.hold()
        with transaction(db):
            for write in writes:
                write(db)

    def _start_timer(self, seconds: float) -> None:
        self._timer = self._timer or asyncio.get_event_loop().call_later(seconds, self.save_now)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None


def _merging(table: str, pages: int) -> Callable[[Connection], bool]:
    """A step of FTS5's merge, which returns whether it found work. Negative `pages` start over."""

    def step(db: Connection) -> bool:
        before = db.total_changes
        db.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('merge', ?)", (pages,))
        return db.total_changes - before >= 2

    return step


def _empty_log(db: Connection) -> bool:
    """Try to truncate the write-ahead log, which fails while another connection is reading.

    The wait for that reader is short, because saves queue behind this call.
    """
    (patience,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute("PRAGMA busy_timeout = 100")
    try:
        busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    finally:
        db.execute(f"PRAGMA busy_timeout = {patience}")
    if not busy:
        kept_rows.keep(db, UNSCRUBBED, False)
    return not busy
