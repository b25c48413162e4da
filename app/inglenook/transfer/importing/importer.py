"""Carries out an import or undoes one, in short transactions. No chat shows half stored."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection

from inglenook.chats.project import ProjectArchive
from inglenook.chats.records import Message
from inglenook.chats.store import (
    chat_rows,
    deleted_messages,
    hidden,
    imports,
    kept_rows,
    message_rows,
    project_rows,
)
from inglenook.chats.store.archive import Archive
from inglenook.chats.store.database import snapshot, transaction
from inglenook.chats.store.recovery import WritingProcess
from inglenook.chats.store.store import UNSCRUBBED
from inglenook.transfer.backup.manifest import is_backup
from inglenook.transfer.backup.reading import read_backup
from inglenook.transfer.importing.chat_reader import names_of, read_chats
from inglenook.transfer.importing.outcome import ImportProgress, Outcome
from inglenook.transfer.importing.records import Skip
from inglenook.transfer.importing.text import count_placeholders

BATCH = 150_000
"""Characters stored per transaction, which holds the write lock for some tens of milliseconds."""
LONG_CHAT = 2 * BATCH
"""A chat of more characters is stored over several transactions, hidden until the last."""
MESSAGE_COST = 300
"""The fixed cost of storing a message, counted as this many characters."""
IMAGE_BYTES_EACH = 50
"""This many bytes of an image take as long to store as one character, which is indexed."""
UNDO_SECONDS = 0.03
REPORT_SECONDS = 0.2


class _CancelledError(Exception):
    pass


class ChatImporter:
    """Runs an import or an undo. It calls `report` at each step, and checks `cancelled` between."""

    def __init__(
        self,
        db: Connection,
        report: Callable[[ImportProgress], object] = lambda _: None,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        self._db = db
        self._report = report
        self._cancelled = cancelled
        self._step = ImportProgress(Outcome())
        self._outcome = self._step.outcome
        self._reported = time.monotonic()
        # Sync less, for speed. A power cut may lose the last batches, which can be imported again.
        db.execute("PRAGMA synchronous = NORMAL")

    def bring_in(self, paths: Sequence[Path]) -> Outcome:
        batch: list[Archive] = []
        size, met = 0, set[str]()
        backups = [*filter(is_backup, paths)]
        with self._reporting():
            for chat in _read(paths, backups, self._advance):
                if isinstance(chat, Skip):
                    self._step.skips.append(chat)
                    self._outcome.skipped += 1
                    continue
                project = chat if isinstance(chat, ProjectArchive) else chat.project
                if project and (project is chat or project.project.id not in met):
                    met.add(project.project.id)
                    self._store_project(project, paths, keep_both=bool(backups))
                if isinstance(chat, ProjectArchive):
                    continue
                if backups:
                    self._allow_deleted(chat)
                if (cost := sum(map(_cost, chat.messages))) > LONG_CHAT:
                    self._store(batch, paths)
                    batch, size = [], 0
                    self._store_long(chat, paths)
                    continue
                batch.append(chat)
                size += cost + sum(len(image.content) for image in chat.images) // IMAGE_BYTES_EACH
                if size >= BATCH:
                    self._store(batch, paths)
                    batch, size = [], 0
                    self._advance(self._outcome.fraction)
            self._store(batch, paths)
        return self._outcome

    def undo(self, import_: int) -> Outcome:
        chats = imports.chats_of(self._db, import_)
        total = len(chats)
        with self._reporting():
            while chats:
                done: list[tuple[str, str]] = []
                with self._turn():
                    until = time.monotonic() + UNDO_SECONDS
                    kept_rows.keep(self._db, UNSCRUBBED, True)
                    while chats and (not done or time.monotonic() < until):
                        done.append((chats[-1], imports.undo(self._db, import_, chats.pop())))
                self._count(done)
                if chats:
                    self._advance(1 - len(chats) / total)
            with self._turn():
                project_rows.undo_import(self._db, import_)
        self._erase_discarded()
        return self._outcome

    def _allow_deleted(self, archive: Archive) -> None:
        """A backup, unlike an export from another app, is restored to get back what was lost."""
        if deleted_messages.read(self._db, archive.chat.id):
            with self._turn():
                deleted_messages.forget(self._db, archive.chat.id, archive.messages)

    def _store_project(
        self, project: ProjectArchive, paths: Sequence[Path], keep_both: bool
    ) -> None:
        with self._turn():
            import_ = self._outcome.id or imports.begin(self._db, names_of(paths))
            before = self._db.total_changes
            added = project_rows.add(self._db, project, import_)
            if keep_both and not added:
                added = project_rows.add_beside(self._db, project, import_)
            if self._db.total_changes == before:
                self._db.rollback()
            else:
                self._outcome.id = import_
        self._outcome.projects += added

    def _store(self, batch: list[Archive], paths: Sequence[Path]) -> None:
        with self._turn():
            import_ = self._outcome.id or imports.begin(self._db, names_of(paths))
            done = [(each.chat.id, imports.merge(self._db, import_, each)) for each in batch]
            if self._outcome.id is None and all(result == "already" for _, result in done):
                self._db.rollback()
            else:
                self._outcome.id = import_
        self._count(done, batch)

    def _store_long(self, archive: Archive, paths: Sequence[Path]) -> None:
        db, chat = self._db, archive.chat.id
        with snapshot(db):
            change = imports.plan(db, archive)
        if not change:
            self._count([(chat, "already")])
            return
        with self._hidden_chat() as staged:
            for messages in _batches(change.added):
                with self._turn():
                    message_rows.save_messages(db, staged, messages)
                self._advance(self._outcome.fraction)
            with self._turn():
                # If the user has changed the chat meanwhile, work the merge out again.
                now: imports.Merge | None = change
                if chat_rows.read_chat(db, chat) != change.before:
                    now = imports.plan(db, archive)
                import_ = self._outcome.id or imports.begin(db, names_of(paths))
                if now and now.added == change.added:
                    hidden.reveal(db, staged, chat)
                    chat_rows.save_chat(db, now.after)
                    result = imports.finish(db, import_, archive, now)
                else:
                    result = imports.merge(db, import_, archive)
            self._outcome.id = import_
            self._count([(chat, result)], [archive])

    @contextmanager
    def _hidden_chat(self) -> Iterator[str]:
        """A hidden chat to fill. Unless the block reveals it, it is erased."""
        _, _, path = self._db.execute("PRAGMA database_list").fetchone()
        process = WritingProcess(Path(path))
        process.hold()
        try:
            with self._turn():
                staged = hidden.create(self._db, process.name)
            yield staged
        finally:
            process.leave()
            hidden.discard_all_of(self._db, process.name)
            self._erase_discarded()

    def _erase_discarded(self) -> None:
        more = True
        while more:
            with self._turn():
                more = hidden.erase_some(self._db)

    def _count(self, done: Sequence[tuple[str, str]], stored: Sequence[Archive] = ()) -> None:
        messages = {each.chat.id: each.messages for each in stored}
        for chat, result in done:
            setattr(self._outcome, result, getattr(self._outcome, result) + 1)
            if result not in ("already", "kept"):
                self._step.changed.append(chat)
                for message in messages.get(chat, ()):
                    texts = message.text, *(call.result for call in message.calls)
                    self._outcome.placeholders += sum(map(count_placeholders, texts))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with transaction(self._db):
            began = time.monotonic()
            yield
        # Pause so that the window can write: SQLite does not queue those who wait for its lock.
        time.sleep(min((time.monotonic() - began) / 3, 0.1))

    def _advance(self, fraction: float) -> None:
        self._outcome.fraction = max(fraction, self._outcome.fraction)
        if self._cancelled():
            self._outcome.cancelled = True
            raise _CancelledError
        if time.monotonic() - self._reported >= REPORT_SECONDS:
            self._tell()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            with suppress(_CancelledError):
                yield
                self._outcome.fraction = 1
        finally:
            self._tell()

    def _tell(self) -> None:
        step, self._step = self._step, ImportProgress(self._outcome)
        self._reported = time.monotonic()
        self._report(step)


def _read(
    paths: Sequence[Path], backups: Sequence[Path], on_progress: Callable[[float], object]
) -> Iterator[Archive | ProjectArchive | Skip]:
    for path in backups:
        yield from read_backup(path, on_progress)
    if others := [path for path in paths if path not in backups]:
        yield from read_chats(others, on_progress)


def _cost(message: Message) -> int:
    return MESSAGE_COST + len(message.text) + len(message.reasoning)


def _batches(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    start = size = 0
    for end, message in enumerate(messages, 1):
        size += _cost(message)
        if size >= BATCH or end == len(messages):
            yield messages[start:end]
            start, size = end, 0
