"""A long chat is imported and undone in short transactions, and never shows in part."""

from itertools import pairwise

import pytest
from msgspec.structs import replace

from inglenook.chats.store import chat_rows, hidden, message_rows
from inglenook.chats.store.search import search
from inglenook.services import open_services
from inglenook.transfer import export
from inglenook.transfer.importing import importer
from inglenook.transfer.importing.importer import ChatImporter
from tests.support.sample_chats import archive, database, message, on_disk, store, thread
from tests.support.waiting import until


@pytest.fixture
def file(tmp_path):
    export.write(archive(thread(*["heron"] * 2000), title="Long"), "json", tmp_path / "long.json")
    return tmp_path / "long.json"


@pytest.fixture
def between(monkeypatch):
    """Functions in this list are called with another connection after each transaction."""
    calls = []
    with database() as other:
        monkeypatch.setattr(importer.time, "sleep", lambda _: [call(other) for call in calls])
        yield calls


def rows(db):
    return db.execute("SELECT count(*) FROM messages").fetchone()[0]


@pytest.mark.parametrize("had", [0, 10], ids=["new", "longer"])
def test_each_transaction_is_short_and_none_shows_half_a_chat(file, between, had):
    if had:
        store(archive(thread(*["heron"] * had)))
    stored, showing = [had], set()
    between.append(lambda db: stored.append(rows(db)))
    between.append(
        lambda db: showing.add((len(chat_rows.list_chats(db)), len(search(db, "heron", None))))
    )
    with database() as db:
        outcome = ChatImporter(db).bring_in([file])
        assert (outcome.imported, outcome.updated) == ((0, 1) if had else (1, 0))
        assert (len(on_disk("chat").messages), on_disk("chat").chat.leaf) == (2000, "m1999")
        assert ChatImporter(db).bring_in([file]).already == 1
        assert max(after - before for before, after in pairwise(stored)) < 500
        ChatImporter(db).undo(outcome.id)
        assert (rows(db), hidden.owners(db)) == (had, set())
    assert showing == {(int(had > 0), had), (1, 2000)}
    if not had:
        assert max(before - after for before, after in pairwise(stored)) < 500


def test_what_the_user_writes_in_the_chat_meanwhile_is_kept(file, between):
    store(before := archive(thread(*["heron"] * 10)))

    def reply(db):
        message_rows.save_messages(db, "chat", [message("mine", "m9", "Mine")])
        chat_rows.save_chat(db, replace(before.chat, leaf="mine"))
        between.clear()

    between.append(reply)
    with database() as db:
        ChatImporter(db).bring_in([file])
        assert (rows(db), hidden.owners(db)) == (2001, set())
    assert (len(on_disk("chat").messages), on_disk("chat").chat.leaf) == (2001, "mine")


def test_a_cancelled_import_leaves_nothing_of_the_chat(file):
    with database() as db:
        outcome = ChatImporter(db, cancelled=lambda: rows(db) > 0).bring_in([file])
        assert (outcome.cancelled, outcome.imported, rows(db)) == (True, 0, 0)


async def test_what_a_killed_import_left_is_erased_at_the_next_launch(machine):
    with database() as db:
        message_rows.save_messages(db, hidden.create(db, "a dead process"), thread("heron"))
        async with open_services(machine) as services:
            assert services.chats.all.value == ()
            await until(lambda: not rows(db) and not hidden.owners(db))
