"""Imports beside the running app, whose chats are in memory."""

import pytest

from inglenook.transfer.importing.job import ImportJob
from inglenook_engine.errors import InglenookError
from tests.support.sample_chats import files_holding, say, texts
from tests.support.sample_exports import bring_in, chatgpt, history, showing, undo, write


@pytest.fixture
def app(scripted_services):
    scripted_services.settings.change(write_titles=False, last_model="first")
    return scripted_services.chats


@pytest.fixture
def move_in(app, tmp_path):
    async def move_in(*said, **fields):
        outcome = bring_in(write(tmp_path / "Secret.json", [chatgpt("Secret", *said, **fields)]))
        await app.refresh()
        return outcome, await app.open_chat(app.all.value[0].id)

    return move_in


async def test_a_job_lists_its_chats_and_another_takes_them_back_without_trace(app, tmp_path, home):
    path = write(tmp_path / "Secret.json", [chatgpt("Secret", "a"), chatgpt("Empty")])
    steps = []
    outcome = await ImportJob(app, [path]).run(steps.append)
    assert [chat.title for chat in app.all.value] == ["Secret"]
    assert [skip.name for step in steps for skip in step.skips] == ["Empty"]
    assert (await ImportJob(app, outcome.id).run()).removed == 1
    assert app.all.value == ()
    assert files_holding(home, "Secret") == []


async def test_a_job_raises_the_importers_own_words(app, tmp_path):
    with pytest.raises(InglenookError, match=r"^No chats were found in x\.json"):
        await ImportJob(app, [write(tmp_path / "x.json", {})]).run()


async def test_a_job_can_be_cancelled_before_it_has_started(app, tmp_path):
    export = [chatgpt(str(n), "a" * 200_000) for n in range(20)]
    job = ImportJob(app, [write(tmp_path / "x.json", export)])
    job.cancel()
    outcome = await job.run()
    assert outcome.cancelled
    assert len(app.all.value) == outcome.imported < 20


async def test_a_job_that_is_cancelled_midway_counts_every_chat_that_it_stored(app, tmp_path):
    export = [chatgpt(str(n), "a " * 50_000) for n in range(300)]
    job = ImportJob(app, [write(tmp_path / "x.json", export)])
    outcome = await job.run(lambda step: step.changed and job.cancel())
    assert 0 < len(app.all.value) == len(history()) == outcome.imported
    assert (await ImportJob(app, outcome.id).run()).removed == outcome.imported


async def test_an_imported_chat_goes_on_with_the_local_model(move_in):
    _, chat = await move_in("a", "b")
    reply = await say(chat, "c")
    assert (chat.branch[1].model, reply.model, reply.state) == ("gpt-4o", "first", "complete")


async def test_an_open_chat_shows_new_messages_and_loses_them_on_undo(app, move_in):
    _, chat = await move_in("a", "b")
    shown = []
    chat.state.watch(lambda: shown.append(texts(chat)), lambda _: None)
    outcome, _ = await move_in("a", "b", "c")
    undo(outcome)
    await app.refresh()
    assert shown == [["a", "b", "c"], ["a", "b"]]


async def test_typing_during_an_import_hides_none_of_its_messages(app, move_in, tmp_path):
    _, chat = await move_in("a", "b")
    bring_in(write(tmp_path / "x.json", [chatgpt("Secret", "a", "b", "c")]))
    chat.state.set_draft("typing")
    await app.refresh()
    assert (texts(chat), chat.chat.value.draft) == (["a", "b", "c"], "typing")


async def test_a_newer_export_keeps_what_was_written_renamed_and_pinned_here(app, move_in):
    _, chat = await move_in("a", "b")
    reply = await say(chat, "mine")
    app.rename(chat.id, "My name")
    app.pin(chat.id, True)
    await app.save()
    await move_in("a", "b", "theirs", update_time=4e9)
    assert texts(chat) == ["a", "b", "mine", reply.text]
    assert (app.all.value[0].title, app.all.value[0].pinned) == ("My name", True)
    await chat.state.switch(chat.branch[2].id, 1)
    assert texts(chat) == ["a", "b", "theirs"]


@pytest.mark.parametrize("act", ["send", "continue", "draft"])
async def test_undo_keeps_a_chat_that_the_user_wrote_in(app, move_in, act):
    outcome, chat = await move_in("a", "b")
    if act == "draft":
        chat.state.set_draft("mine")
    else:
        await (chat.send("mine") if act == "send" else chat.continue_reply())
        await chat.finished()
    await app.save()
    before = history()
    assert undo(outcome).kept == 1
    assert history() == before


async def test_a_message_sent_just_after_its_chat_was_undone_is_kept_whole(app, move_in):
    outcome, chat = await move_in("a", "b")
    undo(outcome)
    reply = await say(chat, "mine")
    await app.refresh()
    await app.save()
    assert showing(history()[chat.id]) == ["a", "b", "mine", reply.text]


async def test_an_undone_chat_can_be_imported_again(app, move_in):
    outcome, chat = await move_in("a")
    undo(outcome)
    await app.refresh()
    assert chat.state.deleted
    assert texts((await move_in("a"))[1]) == ["a"]
