"""The database as the event loop uses it: reads on threads, and writes that wait in memory."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from sqlite3 import SQLITE_CORRUPT_VTAB, Connection
from typing import TypeVar

from msgspec.structs import replace

from inglenook.chats.records import Message
from inglenook.chats.store import changes, hidden, kept_rows, recovery
from inglenook.chats.store.database import (
    HistoryError,
    LockedHistoryError,
    UnwritableHistoryError,
    connect,
    explained,
    open_database,
    snapshot,
    transaction,
)
from inglenook.chats.store.read_only import open_read_only
from inglenook.faults import report_fault
from inglenook.tasks import Tasks
from inglenook_engine.log import log
from inglenook_engine.status import Watched

T = TypeVar("T")
Write = Callable[[Connection], object]

SAVE_SECONDS = 0.75
RETRY_SECONDS = 2.0
_INDEXES = "title_terms", "message_terms"
UNSCRUBBED = "unscrubbed"
"""Names a kept value that is true from a delete until `scrub` ends, so a launch can finish it."""


class _ConnectionThread:
    """One connection on its own thread."""

    def __init__(self, path: Path, name: str, opener: Callable[[Path], Connection]) -> None:
        self._path = path
        self._opener = opener
        self._db: Connection | None = None
        self._read_only: Connection | None = None
        self._thread = ThreadPoolExecutor(1, f"chats-{name}")

    @property
    def connected(self) -> bool:
        return self._db is not None

    def run(self, work: Callable[[Connection], T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._thread.submit(self._run, work))

    def run_read_only(self, work: Callable[[Connection], T]) -> asyncio.Future[T]:
        """Like `run`, but while the connection cannot be opened, use a read-only one."""
        return asyncio.wrap_future(self._thread.submit(self._run_read_only, work))

    async def close(self) -> None:
        if self._db or self._read_only:
            await self.run_read_only(Connection.close)
        self._thread.shutdown()

    def _run(self, work: Callable[[Connection], T]) -> T:
        with explained(self._path):
            if self._read_only:
                self._read_only.close()
                self._read_only = None
            self._db = self._db or self._opener(self._path)
            return work(self._db)

    def _run_read_only(self, work: Callable[[Connection], T]) -> T:
        with explained(self._path):
            if self._db:
                return work(self._db)
            self._read_only = self._read_only or open_read_only(self._path)
            return work(self._read_only)


class Store:
    def __init__(self, path: Path) -> None:
        self.problem: Watched[str | None] = Watched(None)
        self.failed: dict[str, str] = {}
        """Why the last save failed, for each chat that it failed for. "" is for the kept values."""
        self.process = recovery.WritingProcess(path)
        self._path = path
        self._writing = _ConnectionThread(path, "write", open_database)
        self._reading = _ConnectionThread(path, "read", connect)
        self._searching = _ConnectionThread(path, "search", connect)
        self._unsaved: dict[tuple[str, ...], tuple[Write, object, frozenset[str]]] = {}
        self._cut_replies: set[str] = set()
        self._saving = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._tasks = Tasks()

    async def open(self) -> None:
        """Open the history. One that can only be read opens too, and `problem` says why."""
        recover = partial(recovery.mark_cut_replies, database=self._path)
        try:
            await self._writing.run(recover)
        except HistoryError as error:
            if not (isinstance(error, UnwritableHistoryError) or self._writing.connected):
                raise
            self._cut_replies = await self.read(partial(recovery.cut_replies, database=self._path))
            self.problem.set(str(error))
            self.put(("", "recovery", ""), recover)

    async def recover(self) -> None:
        """Mark the replies of any process that has died since `open` as interrupted."""
        await self._writing.run(partial(recovery.mark_cut_replies, database=self._path))

    def recovered(self, messages: list[Message]) -> list[Message]:
        """Mark the replies that a crash cut short, where `open` could not mark them on disk."""
        return [
            replace(each, state="interrupted")
            if each.state == "writing" and each.id in self._cut_replies
            else each
            for each in messages
        ]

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
        return await self._read_on(self._reading, work)

    async def search(self, work: Callable[[Connection], T]) -> T:
        """Like `read`, on a thread where slow work delays no other read."""
        return await self._with_sound_index(lambda: self._read_on(self._searching, work))

    def put(
        self,
        key: tuple[str, ...],
        write: Write,
        owner: object = None,
        fields: frozenset[str] = frozenset(),
    ) -> None:
        """Queue `write` to run within a second, in place of any queued under the same `key`.

        A key starts with the chat's id. `owner` is kept alive until the write is on disk.
        `fields` are those of a record that the write changes, if it does not save all of it.
        """
        self._unsaved[key] = write, owner, fields
        self._start_timer(SAVE_SECONDS)

    def unsaved_fields(self, key: tuple[str, ...]) -> frozenset[str]:
        """The fields of the write that is queued under `key`, which its successor must include."""
        return self._unsaved[key][2] if key in self._unsaved else frozenset()

    def discard(self, chats: set[str]) -> None:
        """Drop the queued writes of these chats."""
        self._unsaved = {key: job for key, job in self._unsaved.items() if key[0] not in chats}

    def save_now(self) -> asyncio.Task[bool]:
        return self._tasks.start(self._save())

    async def save(self) -> bool:
        """Run the queued writes now. Returns whether all succeeded; if not, see `failed`."""
        return await asyncio.shield(self.save_now())

    async def erase_discarded(self) -> None:
        """Delete the rows of discarded chats, in steps that let saves run in between."""
        while await self._writing.run(hidden.erase_some):
            pass

    async def scrub(self) -> None:
        """Clear deleted text out of the search index and the write-ahead log."""
        # FTS5 keeps deleted terms until its segments are merged. Merging in small steps lets
        # saves run in between.
        for table in _INDEXES:
            pages = -200
            while await self._writing.run(_merging(table, pages)):
                pages = 200
        for _ in range(50):
            if await self._writing.run(_empty_log):
                return

    async def _read_on(self, lane: _ConnectionThread, work: Callable[[Connection], T]) -> T:
        def at_one_moment(db: Connection) -> T:
            with snapshot(db):
                return work(db)

        if self._writing.connected:
            return await lane.run(at_one_moment)
        return await self._writing.run_read_only(at_one_moment)

    async def _with_sound_index(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Await `attempt`. If it meets damage in the search index, rebuild that and try again."""
        try:
            return await attempt()
        except HistoryError as error:
            if getattr(error.__cause__, "sqlite_errorcode", None) != SQLITE_CORRUPT_VTAB:
                raise
        await self._writing.run(_rebuild_index)
        report_fault("The search index was damaged, and has been rebuilt.")
        return await attempt()

    async def _save(self) -> bool:
        async with self._saving:
            self._stop_timer()
            batch = self._unsaved.copy()
            by_chat: dict[str, list[Write]] = {}
            for key, (write, _, _) in batch.items():
                by_chat.setdefault(key[0], []).append(write)
            self.failed = await self._write_apart(by_chat) if batch else {}
            for key, job in batch.items():
                if key[0] not in self.failed and self._unsaved.get(key) is job:
                    del self._unsaved[key]
            problem = next(iter(self.failed.values()), None)
            if problem:
                if self.problem.value is None:
                    log.error("chats not saved", cause=problem)
                self._start_timer(RETRY_SECONDS)
            self.problem.set(problem)
            return not problem

    async def _write_apart(self, by_chat: dict[str, list[Write]]) -> dict[str, str]:
        """Write all in one transaction, or failing that, each chat alone. Returns the failures."""
        writes = [write for each in by_chat.values() for write in each]
        writes.append(partial(changes.log, chats=by_chat, process=self.process.name))
        try:
            write_all = partial(self._write, writes=writes)
            await self._with_sound_index(lambda: self._writing.run(write_all))
        except Exception as error:
            cause = str(error)
            if not isinstance(error, UnwritableHistoryError):
                cause = f"One chat cannot be saved, so export it to keep its text. {error}"
            locked_out = isinstance(error, LockedHistoryError) or not self._writing.connected
            if locked_out or len(by_chat) == 1:
                return dict.fromkeys(by_chat, cause)
            failed: dict[str, str] = {}
            for chat, own in by_chat.items():
                failed |= await self._write_apart({chat: own})
            return failed
        return {}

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


def _rebuild_index(db: Connection) -> None:
    for table in _INDEXES:
        db.execute(f"INSERT INTO {table} ({table}) VALUES ('rebuild')")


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
