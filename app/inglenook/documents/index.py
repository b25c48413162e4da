"""Each document's passages, keywords and vectors, kept so that a text is indexed only once.

It is a cache, by the id of the text, and all of it can be made again.
"""

import asyncio
import heapq
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TypeVar

from inglenook.documents import ranking
from inglenook.documents.passages import TextRange, spans
from inglenook.documents.records import Document
from inglenook.full_disk import no_room
from inglenook_engine.errors import InglenookError

T = TypeVar("T")

UNUSED_DAYS = 90
_STEP = 500
"""Passages indexed per transaction. A cancel or another search waits for at most one batch."""
_MOST_MATCHES = 200
_TABLES = """
    PRAGMA secure_delete = ON;
    PRAGMA foreign_keys = ON;
    -- No key is used twice, since a text may be erased while it is being indexed.
    CREATE TABLE IF NOT EXISTS documents (
        key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, used REAL
    );
    -- A passage's key is its document's, then 32 bits of its offset in the text.
    CREATE TABLE IF NOT EXISTS passages (
        key INTEGER PRIMARY KEY, end INTEGER,
        document INTEGER REFERENCES documents ON DELETE CASCADE
    );
    CREATE INDEX IF NOT EXISTS passages_by_document ON passages (document);
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (terms, tokenize = 'porter ascii');
    CREATE TABLE IF NOT EXISTS vectors (
        passage INTEGER REFERENCES passages ON DELETE CASCADE, model TEXT, vectors BLOB,
        PRIMARY KEY (passage, model)
    );
    CREATE TRIGGER IF NOT EXISTS passage_deleted AFTER DELETE ON passages BEGIN
        DELETE FROM words WHERE rowid = old.key;
    END;
"""

Passages = dict[int, TextRange]
"""A document's passages by their keys in the index, in the text's order."""


class PassageIndex:
    def __init__(self, folder: Path) -> None:
        # Raise the number in the file's name when the tables or the passage splitting change.
        self._path = folder / "documents-1.sqlite"
        self._db: sqlite3.Connection | None = None
        # Not `asyncio.to_thread`: the SQLite connection must stay on one thread.
        self._thread = ThreadPoolExecutor(1, "documents")

    async def passages(
        self, document: Document, on_progress: Callable[[float], object]
    ) -> Passages:
        """A document's passages, first indexing whatever of it has not been."""
        key = await self._run(lambda db: _enter(db, document.attachment.document))
        while end := await self._run(lambda db: _index_more(db, key, document.text)):
            on_progress(end / len(document.text))
        query = "SELECT key, end FROM passages WHERE document = ? ORDER BY key"
        return await self._run(
            lambda db: {k: (k & 0xFFFFFFFF, end) for k, end in db.execute(query, (key,))}
        )

    async def match(self, question: str, documents: Sequence[Passages]) -> dict[int, float]:
        """Map passages with the question's keywords to their share of a full score, best first."""
        keys = ",".join(str(next(iter(each)) >> 32) for each in documents if each)
        total = sum(map(len, documents))
        return await self._run(lambda db: _match(db, ranking.keywords(question), keys, total))

    async def vectors(self, passages: Passages, model: str) -> dict[int, bytes]:
        query = "SELECT passage, vectors FROM vectors WHERE passage BETWEEN ? AND ? AND model = ?"
        values = min(passages, default=0), max(passages, default=0), model
        return await self._run(lambda db: dict(db.execute(query, values)))

    async def add_vectors(self, vectors: dict[int, bytes], model: str) -> None:
        query = "REPLACE INTO vectors SELECT key, ?, ? FROM passages WHERE key = ?"
        rows = [(model, blob, key) for key, blob in vectors.items()]
        await self._run(lambda db: db.executemany(query, rows).close())

    async def keep_only(self, documents: Collection[str]) -> None:
        """Erase every document that is not in `documents` from the index."""

        def sweep(db: sqlite3.Connection) -> None:
            known = db.execute("SELECT id FROM documents").fetchall()
            _erase(db, [row for row in known if row[0] not in documents])

        if await asyncio.to_thread(self._path.exists):
            await self._run(sweep)

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._disconnect))
        self._thread.shutdown()

    async def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._run_with_repair, work))

    def _run_with_repair(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            try:
                return self._in_transaction(work)
            except sqlite3.DatabaseError as error:
                code = error.sqlite_errorcode & 0xFF
                if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    raise
                self._disconnect()
                self._path.unlink()
                return self._in_transaction(work)
        except (sqlite3.Error, OSError) as error:
            raise InglenookError(
                no_room(error, self._path)
                or f"The index {self._path} cannot be used: {error}. "
                "Check that its disk has room, then try again."
            ) from error

    def _in_transaction(self, work: Callable[[sqlite3.Connection], T]) -> T:
        opening = self._db is None
        if not (db := self._db):
            db = self._db = sqlite3.connect(self._path, isolation_level=None, timeout=30)
            db.executescript(_TABLES)
        db.execute("BEGIN IMMEDIATE")
        with db:
            if opening:
                since = (time.time() - UNUSED_DAYS * 86400,)
                _erase(db, db.execute("SELECT id FROM documents WHERE used < ?", since).fetchall())
            return work(db)

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
            self._db = None


def _erase(db: sqlite3.Connection, documents: list[tuple[str]]) -> None:
    if documents:
        db.executemany("DELETE FROM documents WHERE id = ?", documents)
        # FTS5 only notes a delete until its segments are merged.
        db.execute("INSERT INTO words (words) VALUES ('optimize')")


def _enter(db: sqlite3.Connection, document: str) -> int:
    """Return the document's key, adding it if new. To spare writes, `used` is updated at
    most daily."""
    today = time.time() // 86400 * 86400
    db.execute("INSERT OR IGNORE INTO documents VALUES (NULL, ?, ?)", (document, today))
    db.execute("UPDATE documents SET used = ? WHERE id = ? AND used < ?", (today, document, today))
    return int(db.execute("SELECT key FROM documents WHERE id = ?", (document,)).fetchone()[0])


def _index_more(db: sqlite3.Connection, document: int, text: str) -> int:
    """Index the next passages, and give the end of the last. Zero when none is left."""
    if not db.execute("SELECT 1 FROM documents WHERE key = ?", (document,)).fetchone():
        raise InglenookError("The index was cleared while the files were searched. Try again.")
    query = "SELECT end FROM passages WHERE document = ? ORDER BY key DESC LIMIT 1"
    (done,) = db.execute(query, (document,)).fetchone() or (0,)
    end = 0
    for start, end in islice(spans(text, start=done), _STEP):
        key, words = document << 32 | start, " ".join(ranking.words(text[start:end]))
        db.execute("INSERT INTO passages VALUES (?, ?, ?)", (key, end, document))
        db.execute("INSERT INTO words (rowid, terms) VALUES (?, ?)", (key, words))
    return end


def _match(
    db: sqlite3.Connection, keywords: list[str], documents: str, passages: int
) -> dict[int, float]:
    """Score by keywords, weighing each by its rarity in these documents, not in the whole index."""
    (cached,) = db.execute("SELECT count(*) FROM passages").fetchone()
    count = "SELECT count(*) FROM words WHERE words MATCH ?"
    query = f"""SELECT rowid, -bm25(words) FROM words
        WHERE words MATCH ? AND rowid >> 32 IN ({documents})"""
    scores, full = defaultdict[int, float](float), 0.0
    for phrase in [(f'"{keyword}"',) for keyword in keywords]:
        found = db.execute(query, phrase).fetchall()
        here = ranking.rarity(len(found), passages)
        everywhere = ranking.rarity(db.execute(count, phrase).fetchone()[0], cached)
        for key, score in found:
            scores[key] += score * here / everywhere
        full += here
    best = heapq.nlargest(_MOST_MATCHES, scores, key=scores.__getitem__)
    return {key: scores[key] / full for key in best}
