"""A fault in one chat, row or file costs only itself, and is reported."""

import sqlite3
import sys
from contextlib import closing

import pytest

from inglenook.chats.records import ChatSettings
from inglenook.chats.store.database import open_database
from inglenook.chats.store.schema import MIGRATIONS
from inglenook.services import open_services
from inglenook_engine.requests import Sampling
from tests.support.full_disk import full_disk, needs_file_limit
from tests.support.sample_chats import archive, database_path, on_disk, say, store, texts, thread
from tests.support.waiting import until


def tamper(script):
    with closing(sqlite3.connect(database_path())) as db:
        db.executescript(f"PRAGMA foreign_keys = ON; {script}")


def stored_texts(chat):
    return [message.text for message in on_disk(chat).messages]


async def reported(services):
    await until(lambda: services.faults.value)
    return " ".join(services.faults.value)


@pytest.mark.parametrize("action", ["pin", "send"])
async def test_an_open_chat_that_another_program_deleted_is_stored_whole_when_used(chats, action):
    conversation = chats.new()
    await say(conversation, "Hi")
    await chats.save()
    tamper("DELETE FROM chats")
    if action == "pin":
        await conversation.state.pin(conversation.branch[0].id, True)
    else:
        await say(conversation, "More")
    assert await chats.save()
    assert on_disk(conversation.id).messages == conversation.branch


async def test_a_chat_that_cannot_be_saved_holds_up_no_other(chats):
    store(archive(thread("x"), "unwanted"))
    await chats.refresh()
    tamper(
        """CREATE TRIGGER refuse BEFORE INSERT ON messages WHEN new.text = 'cursed'
        BEGIN SELECT raise(ABORT, 'not that'); END"""
    )
    cursed, sound = chats.new(), chats.new()
    await say(cursed, "cursed")
    await say(sound, "sound")
    await chats.delete("unwanted")

    assert stored_texts(sound.id) == ["sound", "Hello there."]
    assert (on_disk("unwanted"), on_disk(cursed.id)) == (None, None)
    assert "One chat cannot be saved" in chats.problem.value
    assert len((await chats.archive(cursed.id)).messages) == 2
    await chats.refresh()
    assert texts(cursed) == ["cursed", "Hello there."]

    tamper("DROP TRIGGER refuse")
    assert await chats.save()
    assert stored_texts(cursed.id) == ["cursed", "Hello there."]


async def test_a_lone_surrogate_in_any_field_is_stored_as_a_replacement_mark(chats):
    conversation = chats.new("m\ud800", ChatSettings(json_schema='{"title": "\ud800"}'))
    conversation.state.change(draft="d\udfff", title="t\ud800")
    assert await chats.save()
    chat = on_disk(conversation.id).chat
    assert (chat.model, chat.draft, chat.title) == ("m\ufffd", "d\ufffd", "t\ufffd")
    assert chat.settings.json_schema == '{"title": "\ufffd"}'


async def test_a_lone_surrogate_in_the_schema_does_not_reach_the_model(chats, script):
    conversation = chats.new()
    conversation.state.set_settings(ChatSettings(json_schema='{"title": "\ud800"}'))
    assert (await say(conversation, "Hi")).state == "complete"
    assert script.requests[0].json_schema == '{"title": "\ufffd"}'


async def test_a_watcher_that_raises_is_logged_and_the_reply_ends(chats, monkeypatch):
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, *_: errors.append(kind))
    conversation = chats.new()
    conversation.state.watch(lambda: 1 / 0, lambda _: 1 / 0)
    for watched in (conversation.activity, chats.writing):
        watched.listen(lambda _: 1 / 0)
    states = [(await say(conversation, text)).state for text in ("One", "Two")]
    assert (states, set(errors)) == (["complete", "complete"], {ZeroDivisionError})


@pytest.mark.parametrize(
    "damage",
    [
        "chats SET settings = '{'",
        "chats SET attached = 5",
        "chats SET edits = '['",
        "chats SET updated = 'soon'",
        "chats SET updated = 1e300",
        "messages SET report = '[1]'",
        "messages SET problem = x'ff00'",
        "messages SET attachments = '[{}]'",
        """messages SET steps = '[{"type": "unheard of"}]'""",
        "messages SET state = 'odd'",
    ],
)
async def test_a_chat_with_a_damaged_value_opens_with_its_text(machine, damage):
    store(archive(thread("question", "answer")))
    tamper(f"UPDATE {damage}")
    async with open_services(machine) as services:
        conversation = await services.chats.open_chat("chat")
        assert texts(conversation) == ["question", "answer"]
        assert "damage" in await reported(services)
        assert [each.chat for each in await services.chats.search("answer")] == ["chat"]


async def test_a_damaged_search_index_is_rebuilt(machine):
    store(archive(thread("heron")))
    tamper("DELETE FROM message_terms_data WHERE id > 10")
    async with open_services(machine) as services:
        assert [each.chat for each in await services.chats.search("heron")] == ["chat"]
        assert "rebuilt" in await reported(services)


async def test_a_title_that_is_not_utf_8_hides_no_chat(machine):
    store(archive(thread("x"), "bad"), archive(thread("x"), "good", title="Good"))
    tamper("UPDATE chats SET title = CAST(x'41ff' AS TEXT) WHERE id = 'bad'")
    async with open_services(machine) as services:
        assert {chat.title for chat in services.chats.all.value} == {"A\ufffd", "Good"}


async def test_a_damaged_preset_or_layout_costs_only_itself(machine):
    store()
    presets = (
        '{"Good": {"thinking": false}, "Bad": 7, "Half": {"sampling": {"top_k": 3, "seed": []}}}'
    )
    tamper(f"INSERT INTO kept VALUES ('presets', '{presets}'), ('window.panes', '{{cut')")
    async with open_services(machine) as services:
        assert services.presets.value == {
            "Good": ChatSettings(thinking=False),
            "Half": ChatSettings(sampling=Sampling(top_k=3)),
        }
        assert services.window_state.recall("panes") is None
        await until(lambda: len(services.faults.value) == 2)
        assert "Bad, Half.sampling.seed" in await reported(services)


async def test_a_history_of_zero_bytes_is_reported_with_its_backups(machine, home):
    database_path().touch()
    (home / "chats.format-1.backup").write_text("older chats")
    (home / "chats.sqlite-wal").write_text("newest chats")
    async with open_services(machine) as services:
        words = await reported(services)
    assert "0 bytes" in words
    assert "chats.format-1.backup" in words
    assert (home / "chats.sqlite-wal.saved").read_text() == "newest chats"


def in_format_1():
    with closing(open_database(database_path(), MIGRATIONS[:1])) as db:
        db.executescript(
            """INSERT INTO chats
            VALUES (1, 'chat', '', 1, 1, 0, NULL, NULL, 0, 'm', '{}', '', '[]');
            INSERT INTO messages (chat, id, role, created, state, pinned, chosen, read_all, text,
            reasoning) VALUES (1, 'm', 'user', 1, 'complete', 0, 1, 0, 'old', '')"""
        )


@needs_file_limit
@pytest.mark.parametrize("fill", [lambda: store(archive(thread("old"))), in_format_1])
async def test_chats_open_on_a_full_disk_and_are_saved_once_there_is_room(machine, fill):
    fill()
    launch = open_services(machine)
    with full_disk():
        services = await launch.__aenter__()
        conversation = await services.chats.open_chat("chat")
        conversation.state.set_draft("typed meanwhile")
        saved, problem = await services.chats.save(), services.chats.problem.value
        exported = await services.chats.archive("chat")
    try:
        assert (texts(conversation), saved, len(exported.messages)) == (["old"], False, 1)
        assert "may be full" in problem
        assert await services.chats.save()
        assert on_disk("chat").chat.draft == "typed meanwhile"
    finally:
        await launch.__aexit__(None, None, None)


@needs_file_limit
async def test_a_reply_that_a_crash_cut_shows_as_interrupted_on_a_full_disk(machine):
    store(archive(thread("Hi", "Hel")))
    tamper("UPDATE messages SET state = 'writing', writer = 'dead' WHERE id = 'm1'")
    launch = open_services(machine)
    with full_disk():
        services = await launch.__aenter__()
        conversation = await services.chats.open_chat("chat")
    try:
        assert (await conversation.state.find("m1")).state == "interrupted"
    finally:
        await launch.__aexit__(None, None, None)
