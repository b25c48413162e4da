"""Deleting messages and branches, and undoing it."""

import asyncio
import random
from itertools import pairwise

import pytest
from msgspec.structs import replace

from inglenook.chats.records import Summary
from inglenook.chats.store import imports
from inglenook.documents.formats import read_file
from inglenook.documents.image_files import read_image
from inglenook.services import open_services
from inglenook.transfer.backup.writing import write_backup
from inglenook.transfer.importing.importer import ChatImporter
from inglenook_engine.errors import InglenookError
from tests.support.image_files import plain
from tests.support.sample_chats import database, files_holding, on_disk, say, texts
from tests.support.waiting import until

SECRET = "qzxwvutsecret"


async def talk(chats, *words):
    """A chat in which each reply repeats the word that was asked for."""
    chat = chats.new("first")
    for word in words:
        await say(chat, f"say:{word}")
    return chat


async def delete(chats, chat, at, branch=False):
    return await chats.deletions.delete(chat, chat.branch[at].id, branch)


async def imported(chats, archive):
    """Import an export of a chat, as another process would."""
    chats.workspace.store.put(
        ("other",), lambda db: imports.merge(db, imports.begin(db, "export"), archive)
    )
    await chats.refresh()


async def test_deleting_a_message_keeps_what_follows_and_undo_puts_all_of_it_back(chats, script):
    script.sees_images = True
    chat = await talk(chats, "A")
    chat.files.add(read_image(plain("red"), "red.png"))
    await say(chat, "say:B")
    await say(chat, "say:C")
    await chat.state.pin(chat.branch[2].id, True)
    chat.keep_edit(chat.branch[2].id, "Half an edit")
    chat.state.change_message(chat.branch[3].id, summary=Summary("Of B", edited=True))
    before = await chats.archive(chat.id)

    await delete(chats, chat, 2)
    assert texts(chat) == ["say:A", "A", "B", "say:C", "C"]
    after = await chats.archive(chat.id)
    assert (after.messages, after.images, after.chat.edits) == (list(chat.branch), [], {})
    assert not any(message.summary for message in after.messages)
    assert "say:A" in await chat.state.prompt(chat.branch[1].id)

    await chats.deletions.undo(chat)
    assert await chats.archive(chat.id) == before
    assert list(chat.branch) == before.messages
    assert not chats.deletions.undoable.value


async def test_deleting_a_branch_shows_the_version_beside_it(chats):
    chat = await talk(chats, "A", "B")
    for word in ("C", "D"):
        await chat.edit(chat.branch[2].id, f"say:{word}")
        await chat.finished()
    await chat.state.switch(chat.branch[2].id, -1)
    await say(chat, "say:More")
    await delete(chats, chat, 2, branch=True)
    assert texts(chat) == ["say:A", "A", "say:B", "B"]
    assert len((await chats.archive(chat.id)).messages) == 6
    await chats.deletions.undo(chat)
    assert texts(chat) == ["say:A", "A", "say:C", "C", "say:More", "More"]
    assert chat.state.tree.place(chat.branch[2].id).number == 2


@pytest.mark.parametrize("seed", range(4))
async def test_any_deletions_are_stored_as_shown_and_are_undone_exactly(chats, seed):
    chance, chat = random.Random(seed), await talk(chats, "A", "B", "C")
    for word in "DEF":
        await chat.edit(chance.choice(chat.branch).id, f"say:{word}")
        await chat.finished()
        await say(chat, f"say:{word}{word}")
    before = await chats.archive(chat.id)
    while chat.branch:
        await delete(chats, chat, chance.randrange(len(chat.branch)), chance.random() < 0.3)
        if chance.random() < 0.5:
            assert (await chats.archive(chat.id)).messages == await chat.state.messages()
    while chats.deletions.undoable.value:
        await chats.deletions.undo(chat)
    after = await chats.archive(chat.id)
    assert after.messages == await chat.state.messages()
    assert [replace(each, chosen=True) for each in after.messages] == [
        replace(each, chosen=True) for each in before.messages
    ]
    assert (after.prompts, after.chat.title) == (before.prompts, before.chat.title)


async def test_deleted_text_leaves_every_file_and_reaches_no_model(machine, home, script, tmp_path):
    (notes := tmp_path / "notes.txt").write_text(f"{SECRET} in a file")
    script.reply = "Noted."
    async with open_services(machine) as services:
        chats, chat = services.chats, services.chats.new("first")
        chat.files.add(read_file(notes, notes.name, lambda _: None))
        for words in (f"{SECRET} asked", "Second", "Third"):
            await say(chat, words)
        chat.state.change_message(chat.branch[3].id, summary=Summary(f"About {SECRET}"))
        assert await chats.search(SECRET)
        await delete(chats, chat, 0)
        await say(chat, "Fourth")
        assert SECRET not in str(script.requests[-1])
        assert await chats.search(SECRET) == []
        assert chat.chat.value.title == "Second"
        await until(lambda: not chats.workspace.tasks)
        assert files_holding(home, SECRET[3:]) == []
    assert files_holding(home, SECRET[3:]) == []


async def test_the_cache_serves_the_chat_until_the_app_closes(machine, script, monkeypatch):
    forgotten = []

    async def forget(_, chat):
        forgotten.append(chat)

    async with open_services(machine) as services:
        monkeypatch.setattr(type(services.models), "forget", forget)
        chat = await talk(services.chats, "A" * 500, "B")
        await delete(services.chats, chat, 2, branch=True)
        await say(chat, "say:C")
        assert chat.branch[-1].report.cached_tokens > 1000
        await services.chats.save()
        assert forgotten == []
        # This finds the history as a launch after a kill would.
        async with open_services(machine) as again:
            await until(lambda: forgotten == [chat.id])
            assert texts(await again.chats.open_chat(chat.id))[2:] == ["say:C", "C"]
    assert forgotten == [chat.id, chat.id]


@pytest.mark.parametrize("at", range(4))
async def test_the_model_is_still_given_turns_that_alternate(chats, script, at):
    chat = await talk(chats, "A", "B")
    await delete(chats, chat, at)
    for reply in [each for each in chat.branch if each.role == "assistant"]:
        await chat.retry(reply.id)
        await chat.finished()
        await say(chat, "Go on")
    for request in script.requests:
        roles = [turn.role for turn in request.messages]
        assert roles[0] == roles[-1] == "user"
        assert all(one != other for one, other in pairwise(roles))


@pytest.mark.parametrize("at", [0, -1])
async def test_a_running_reply_is_stopped_and_keeps_its_text_for_undo(chats, script, at):
    script.token_seconds = 0.002
    chat = chats.new("first")
    await chat.send("forever")
    await until(lambda: chat.branch[-1].text)
    assert (await delete(chats, chat, at)).stopped
    await chat.finished()
    assert len((await chats.archive(chat.id)).messages) == 1
    await chats.deletions.undo(chat)
    question, reply = (await chats.archive(chat.id)).messages
    assert (question.text, reply.state, reply.text[0]) == ("forever", "stopped", "H")


async def test_an_emptied_chat_leaves_the_list_at_once_and_the_disk_when_the_app_closes(machine):
    async with open_services(machine) as services:
        chat = await talk(services.chats, "A")
        await delete(services.chats, chat, 0, branch=True)
        await services.chats.refresh()
        assert services.chats.all.value == ()
    assert on_disk(chat.id) is None


async def test_an_emptied_chat_that_the_user_named_stays(machine):
    async with open_services(machine) as services:
        chat = await talk(services.chats, "A")
        services.chats.rename(chat.id, "Translator")
        await delete(services.chats, chat, 0, branch=True)
    async with open_services(machine) as services:
        (await services.chats.open_chat(chat.id)).state.set_model("second")
        assert [each.title for each in services.chats.all.value] == ["Translator"]


async def test_importing_again_brings_back_no_deleted_message_and_doubles_none(chats):
    chat = await talk(chats, "A", "B", "C")
    export = await chats.archive(chat.id)
    await delete(chats, chat, 1)
    await delete(chats, chat, -1)
    await imported(chats, export)
    assert len(await chat.state.messages()) == 4
    newer = replace(export.messages[0], id="new", parent=export.chat.leaf)
    record = replace(export.chat, leaf="new")
    await imported(chats, replace(export, chat=record, messages=[*export.messages, newer]))
    assert texts(chat) == ["say:A", "say:B", "B", "say:C", "say:A"]


async def test_restoring_a_backup_brings_a_deleted_message_back_on_its_branch(chats, tmp_path):
    chat = await talk(chats, "A", "B")
    await chats.save()
    await asyncio.to_thread(write_backup, path := tmp_path / "backup.zip")
    await delete(chats, chat, 1)
    await chats.save()
    for _ in range(2):
        with database() as db:
            ChatImporter(db).bring_in([path])
        await chats.refresh()
        assert len(await chat.state.messages()) == 6
    await chat.state.show(next(m.id for m in await chat.state.messages() if m.text == "A"))
    assert texts(chat) == ["say:A", "A", "say:B", "B"]


async def test_a_deletion_that_cannot_be_saved_yet_holds_and_can_be_undone(chats):
    chat = await talk(chats, "A", "B")
    before, store = await chats.archive(chat.id), chats.workspace.store
    store.put((chat.id, "fault"), lambda db: db.execute("SELECT * FROM nowhere"))
    await delete(chats, chat, 1)
    await chats.refresh()
    assert chats.problem.value
    assert texts(chat) == ["say:A", "say:B", "B"]
    await chats.deletions.undo(chat)
    await chats.refresh()
    store.put((chat.id, "fault"), lambda _: None)
    assert await chats.archive(chat.id) == before
    assert list(chat.branch) == before.messages


async def test_another_process_follows_a_deletion_and_never_stores_the_message_again(
    chats, machine, script
):
    here = await talk(chats, "A", "B")
    await chats.save()
    async with open_services(machine) as services:
        there = await services.chats.open_chat(here.id)
        await delete(chats, here, -1)
        await chats.save()
        await there.state.pin(there.branch[-1].id, True)
        await say(there, "say:C")
        await services.chats.catch_up()
        await chats.catch_up()
        assert texts(here) == texts(there) == ["say:A", "A", "say:B", "say:C", "C"]

        script.token_seconds = 0.002
        await there.send("forever")
        await services.chats.save()
        await chats.catch_up()
        with pytest.raises(InglenookError, match="Another window"):
            await delete(chats, here, 0)
        there.stop()
        await chats.deletions.undo(here)
        await chats.save()
        await services.chats.catch_up()
        assert "B" in [message.text for message in await there.state.messages()]
