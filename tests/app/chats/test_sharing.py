"""Two sets of services on one history, each with its own connections, as two processes have."""

import pytest

from inglenook.chats.store import changes
from inglenook.services import open_services


@pytest.fixture
async def both(chats, machine):
    """One chat that is open in each."""
    here = chats.new("first")
    await here.send("Hi")
    await here.finished()
    await chats.save()
    async with open_services(machine) as services:
        yield chats, here, services.chats, await services.chats.open_chat(here.id)


async def settle(*sides):
    for side in sides:
        await side.save()
    for side in sides:
        await side.catch_up()


async def test_changes_to_different_fields_of_a_chat_are_all_kept(both):
    ours, here, theirs, there = both
    here.state.set_draft("Typed here")
    ours.pin(here.id, True)
    theirs.rename(there.id, "Named there")
    await settle(ours, theirs)
    for chat in (here.chat.value, there.chat.value, (await ours.archive(here.id)).chat):
        assert (chat.draft, chat.pinned, chat.title) == ("Typed here", True, "Named there")


async def test_pinning_an_old_copy_of_a_reply_keeps_the_text_that_it_gained_elsewhere(both):
    ours, here, theirs, there = both
    reply = here.branch[-1]
    await there.continue_reply()
    await there.finished()
    grown = there.branch[-1].text
    assert len(grown) > len(reply.text)
    await here.state.pin(reply.id, True)
    await settle(theirs, ours)
    for copy in (here.branch[-1], there.branch[-1], (await ours.archive(here.id)).messages[-1]):
        assert (copy.text, copy.pinned) == (grown, True)


async def test_following_another_process_writes_nothing_back(both):
    ours, here, theirs, there = both
    await here.edit(here.branch[0].id, "say:Edited")
    await here.finished()
    await settle(ours)
    before = await ours.workspace.store.read(changes.newest)
    await settle(theirs)
    await settle(theirs, ours)
    assert len(there.state.tree.messages) == 4
    assert await ours.workspace.store.read(changes.newest) == before


async def test_a_chat_that_is_deleted_elsewhere_goes_here_too(both):
    ours, here, theirs, there = both
    await theirs.delete(there.id)
    await ours.catch_up()
    assert (ours.all.value, here.state.deleted) == ((), True)


async def test_a_chat_that_is_deleted_elsewhere_leaves_nothing_to_undo(both):
    ours, here, theirs, there = both
    await ours.deletions.delete(here, here.branch[-1].id)
    await settle(ours, theirs)
    await theirs.delete(there.id)
    await ours.catch_up()
    assert ours.deletions.to_undo(ours.new()) is None
    assert not ours.deletions.undoable.value


async def test_a_process_that_fell_behind_the_log_reads_everything(both):
    ours, here, theirs, there = both
    theirs.rename(there.id, "Long ago")
    theirs.workspace.store.put(("",), lambda db: changes.log(db, ["other"] * 1500, "busy"))
    await theirs.save()
    await ours.catch_up()
    assert here.chat.value.title == "Long ago"
