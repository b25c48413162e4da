import asyncio
import gc
import json
import threading
import weakref

import pytest
from click.testing import CliRunner

from inglenook.chats.records import ChatSettings
from inglenook.chats.store import snippets
from inglenook.chats.store.database import HistoryError
from inglenook.chats.store.search import SearchScope
from inglenook.cli.main import inglenook
from inglenook.services import open_services
from inglenook_engine.errors import InglenookError
from inglenook_engine.requests import Sampling
from tests.support.sample_chats import (
    archive,
    database_path,
    files_holding,
    on_disk,
    say,
    store,
    texts,
    thread,
)
from tests.support.waiting import until


def titles(watched):
    return [chat.title for chat in watched.value]


async def limit_pages(chats, pages):
    """SQLite's own limit gives the error that a full disk does."""
    await chats._store._writing.run(lambda db: db.execute(f"PRAGMA max_page_count={pages}").close())


async def test_a_chat_is_stored_only_while_it_has_something_in_it(chats):
    conversation = chats.new()
    conversation.state.set_model("second")
    await chats.save()
    assert (chats.all.value, on_disk(conversation.id)) == ((), None)

    conversation.state.set_draft("half a thought")
    await until(lambda: on_disk(conversation.id))
    assert on_disk(conversation.id).chat.draft == "half a thought"
    assert len(chats.all.value) == 1

    conversation.state.set_draft("")
    await chats.save()
    assert (chats.all.value, on_disk(conversation.id)) == ((), None)


async def test_everything_returns_at_the_next_launch(scripted_services, machine, chats, script):
    preset = ChatSettings(system_prompt="Terse", sampling=Sampling(top_k=3), thinking=False)
    script.token_seconds = 0.002
    conversation = chats.new("first", preset)
    await conversation.send("forever")
    conversation.state.set_draft("next")
    scripted_services.presets.save("Terse", preset)
    scripted_services.presets.save("Gone", preset)
    scripted_services.presets.delete("Gone")
    scripted_services.window_state.remember("layout", {"panes": (conversation.id,)})
    await until(lambda: conversation.branch[1].text)
    await chats.close()

    async with open_services(machine) as services:
        again = await services.chats.open_chat(conversation.id)
        assert (again.chat.value, again.branch) == (conversation.chat.value, conversation.branch)
        assert (again.branch[1].state, again.chat.value.draft) == ("stopped", "next")
        assert services.presets.value == {"Terse": preset}
        assert services.window_state.recall("layout") == {"panes": [conversation.id]}
        assert services.window_state.recall("other") is None


async def test_the_list_starts_with_the_pinned_and_the_newest(machine):
    store(*(archive(thread("x"), f"c{n}", updated=n, pinned=n == 3) for n in range(300)))
    async with open_services(machine) as services:
        listed = services.chats.all
        assert [chat.id for chat in listed.value[:3]] == ["c3", "c299", "c298"]
        assert len(listed.value) < 300
        services.chats.trash("c299")
        await until(lambda: len(listed.value) == 299)
        assert listed.value[-1].id == "c0"


async def test_a_closed_chat_can_be_renamed_pinned_trashed_and_restored(machine):
    store(archive(thread("x"), "a", title="A"), archive(thread("x"), "b", title="B", updated=9))
    async with open_services(machine) as services:
        chats = services.chats
        chats.rename("a", "  New\nname ")
        chats.rename("a", " ")
        chats.pin("a", True)
        assert titles(chats.all) == ["New name", "B"]
        assert (await chats.open_chat("a")).chat.value.title == "New name"
        chats.trash("b")
        assert (titles(chats.all), titles(chats.trashed)) == (["New name"], ["B"])
        assert [hit.chat for hit in await chats.search("x")] == ["a"]
        chats.restore("b")
    assert (on_disk("a").chat.title, on_disk("a").chat.pinned) == ("New name", True)
    assert on_disk("b").chat.trashed is None


async def test_a_reply_outlives_its_pane_and_ends_with_the_trash(chats, script):
    script.token_seconds = 0.002
    conversation = chats.new()
    await conversation.send("forever")
    chat = conversation.id
    del conversation
    await until(lambda: script.requests)
    conversation = await chats.open_chat(chat)
    assert conversation.activity.value
    assert chats.writing.value == {chat}

    chats.trash(chat)

    assert (conversation.branch[1].state, chats.writing.value) == ("stopped", frozenset())
    await until(lambda: not script.model.samplers)


async def test_deleting_for_good_leaves_no_trace_in_any_file(machine, home, script):
    store(*(archive(thread(f"filler {n} " * 200), f"c{n}") for n in range(50)))
    async with open_services(machine) as services:
        chats, conversation = services.chats, services.chats.new("first")
        for _ in range(3):
            await say(conversation, "qzxwvutsecret " * 30)
        conversation.state.set_draft("qzxwvutsecret draft")
        script.token_seconds = 0.002
        await conversation.send("forever qzxwvutsecret")
        await until(lambda: conversation.branch[-1].text)
        assert [(len(each.hits), each.more) for each in await chats.search("qzxwvutsecret")] == [
            (2, 3)
        ]
        assert files_holding(home, "wvutsecret")

        chats.trash(conversation.id)
        await chats.delete(conversation.id)

        assert files_holding(home, "wvutsecret") == []
        assert not any(script.model.cells.values())
        assert (len(chats.all.value), chats.trashed.value, texts(conversation)) == (50, (), [])
        assert len(await chats.search("filler", SearchScope(chats=None))) == 50
        conversation.state.set_draft("late")
        with pytest.raises(InglenookError, match="deleted"):
            await conversation.send("late")
        with pytest.raises(InglenookError, match="no longer"):
            await chats.open_chat(conversation.id)
    assert on_disk(conversation.id) is None


async def test_a_full_disk_is_reported_and_the_text_is_saved_when_there_is_room(chats):
    await limit_pages(chats, 1)
    conversation, long = chats.new(), "precious " * 500
    await say(conversation, long)
    assert not await chats.save()
    assert "is full" in chats.problem.value
    chat = conversation.id
    del conversation
    gc.collect()
    assert texts(await chats.open_chat(chat)) == [long, "Hello there."]
    assert len((await chats.archive(chat)).messages) == 2

    await limit_pages(chats, 100_000)
    await until(lambda: chats.problem.value is None)

    assert [each.text for each in on_disk(chat).messages] == [long, "Hello there."]
    assert len(on_disk(chat).prompts) == 1


async def test_closing_with_unsaved_text_says_so(chats):
    await limit_pages(chats, 1)
    chats.new().state.set_draft("precious " * 5000)
    with pytest.raises(HistoryError, match=r"not saved.*full"):
        await chats.close()


async def test_a_damaged_history_stops_the_launch_and_leaves_no_thread(machine):
    database_path().write_text("rubbish " * 200)
    with pytest.raises(HistoryError, match="damaged"):
        async with open_services(machine):
            pass
    assert not [each for each in threading.enumerate() if each.name.startswith("chats")]


async def test_a_slow_search_delays_neither_saving_nor_opening(chats, monkeypatch):
    store(archive(thread("heron", "heron", "heron")))
    entered, finish, snippet = threading.Event(), threading.Event(), snippets.of_markdown

    def slow(*arguments):
        entered.set()
        finish.wait(30)
        return snippet(*arguments)

    monkeypatch.setattr(snippets, "of_markdown", slow)
    searching = asyncio.ensure_future(chats.search("heron"))
    await until(entered.is_set)
    (await chats.open_chat("chat")).state.set_draft("typed meanwhile")
    assert await chats.save()
    assert not searching.done()
    finish.set()
    assert [chat.more for chat in await searching] == [2]


async def test_the_command_line_leaves_a_live_reply_alone(chats, script, tmp_path):
    script.token_seconds = 0.002
    conversation = chats.new()
    await conversation.send("forever")
    await chats.save()
    assert CliRunner().invoke(inglenook, ["chats", "export", str(tmp_path / "out")]).exit_code == 0
    exported = json.loads((tmp_path / "out" / "forever.json").read_bytes())
    assert exported["messages"][1]["state"] == "writing"


async def test_opening_and_closing_chats_leaves_nothing_behind(chats):
    store(*(archive(thread(*"x" * (2 if n % 20 else 150)), f"c{n}") for n in range(200)))
    tasks, alive = len(asyncio.all_tasks()), weakref.WeakSet()
    gc.disable()
    try:
        for number in range(200):
            conversation = await chats.open_chat(f"c{number}")
            assert conversation is await chats.open_chat(f"c{number}")
            alive.add(conversation)
            conversation.state.watch(lambda: None, lambda _: None)()
            conversation.next_prompt.read_ahead()
            if number % 40 == 0:
                await say(conversation, "Hi")
        del conversation
        await until(lambda: not alive, timeout=10)
    finally:
        gc.enable()
    await until(lambda: len(asyncio.all_tasks()) == tasks)


async def test_no_timer_runs_once_everything_is_saved(chats):
    await say(chats.new(), "Hi")
    await chats.save()
    assert chats._store._timer is None
