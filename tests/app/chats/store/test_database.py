import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from inglenook.chats.records import ReasoningStep, TextStep
from inglenook.chats.store import message_rows
from inglenook.chats.store.database import HistoryError, open_database
from inglenook.chats.store.recovery import WritingProcess, mark_cut_replies
from inglenook.chats.store.schema import MIGRATIONS
from inglenook.chats.store.search import search
from inglenook.faults import receiving_faults
from tests.support.sample_chats import archive, database, database_path, message, store, thread

NOW = len(MIGRATIONS)


def ask(path, query):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchone()[0]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_a_new_database_and_its_log_are_private(home):
    with database() as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        modes = {path.name: path.stat().st_mode & 0o777 for path in home.glob("chats.sqlite*")}
    assert modes == {"chats.sqlite": 0o600, "chats.sqlite-wal": 0o600, "chats.sqlite-shm": 0o600}
    assert not list(home.glob("*.backup"))


def test_a_first_start_that_dies_is_not_taken_for_a_lost_history():
    dies = """if True:
        import os, pathlib, sqlite3, sys
        from inglenook.chats.store.database import open_database
        sqlite3.connect = lambda *_, **__: os._exit(0)
        open_database(pathlib.Path(sys.argv[1]))"""
    subprocess.run([sys.executable, "-c", dies, database_path()], check=True)
    assert database_path().stat().st_size == 0
    with receiving_faults((faults := []).append):
        store()
        assert faults == []
        database_path().write_bytes(b"")
        store()
    assert "0 bytes" in faults[0]


def test_each_migration_is_preceded_by_a_backup(home):
    store(archive(thread("kept"), title="Before"))
    later = (["UPDATE chats SET title = 'Between'"], ["UPDATE chats SET title = 'After'"])
    open_database(database_path(), (*MIGRATIONS, *later)).close()

    for path, version, title in [
        (home / f"chats.format-{NOW}.backup", NOW, "Before"),
        (home / f"chats.format-{NOW + 1}.backup", NOW + 1, "Between"),
        (database_path(), NOW + 2, "After"),
    ]:
        assert ask(path, "PRAGMA user_version") == version
        assert ask(path, "SELECT title FROM chats") == title


def test_a_history_in_format_1_is_backed_up_and_gains_steps(home):
    with closing(open_database(database_path(), MIGRATIONS[:1])) as db:
        db.execute(
            "INSERT INTO chats VALUES (1, 'chat', '', 1, 1, 0, NULL, NULL, 0, 'm', '{}', '', '[]')"
        )
        db.execute(
            """INSERT INTO messages (chat, id, role, created, state, pinned, chosen, read_all,
            text, reasoning, report)
            VALUES (1, 'm', 'assistant', 1, 'complete', 0, 1, 0, 'Yes.', 'Hm.', ?)""",
            ('{"thinking_seconds": 2.5}',),
        )
    with database() as db:
        [reply] = message_rows.read_messages(db, "chat")
    assert reply.steps == (ReasoningStep("Hm.", 2.5), TextStep("Yes."))
    assert ask(home / "chats.format-1.backup", "SELECT text FROM messages") == "Yes."


def test_a_migration_that_fails_changes_nothing():
    store(archive(thread("kept")))
    with pytest.raises(HistoryError, match="no such table"):
        open_database(database_path(), (*MIGRATIONS, ["DELETE FROM chats", "DROP TABLE absent"]))
    assert ask(database_path(), "PRAGMA user_version") == NOW
    assert ask(database_path(), "SELECT text FROM messages") == "kept"


def from_the_future(path):
    open_database(path, (*MIGRATIONS, ["CREATE TABLE future (x)"])).close()


def another_programs(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE recipes (x)")


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda path: path.write_bytes(b"not a database " * 500), "damaged.*backup"),
        (lambda path: path.write_bytes(path.read_bytes()[:10_000]), "damaged.*backup"),
        (from_the_future, "newer Inglenook.*Update"),
        (another_programs, "another program's"),
    ],
)
def test_an_unusable_database_is_explained_and_left_alone(spoil, expected):
    store(archive(thread("kept")))
    path = database_path()
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(HistoryError, match=expected) as raised:
        open_database(path)
    assert str(path) in str(raised.value)
    assert path.read_bytes() == before


def test_programs_that_start_together_share_one_new_database():
    path = database_path()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: open_database(path).close(), range(6)))
    assert ask(path, "PRAGMA user_version") == NOW


def test_only_the_reply_of_a_writer_that_has_gone_is_marked_cut():
    store(archive(thread("question")))
    alive, gone = WritingProcess(database_path()), WritingProcess(database_path())
    alive.hold()
    with database() as db:
        for writer, name in [(alive, "live"), (gone, "cut")]:
            reply = message(name, "m0", f"{name} words", "assistant", state="writing")
            message_rows.save_messages(db, "chat", [reply], writer.name)
        mark_cut_replies(db, database_path())
        alive.leave()
        states = {each.id: each.state for each in message_rows.read_messages(db, "chat")}
        assert states == {"m0": "complete", "live": "writing", "cut": "interrupted"}
        assert [hit.message for hit in search(db, "cut words", 10)] == ["cut"]
