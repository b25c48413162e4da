"""Messages that are sent during a reply wait for it, and are never lost."""

import json

import pytest

from inglenook.chats.sending import send_to_all
from inglenook.documents.records import Attachment, Document, document_id
from inglenook.services import open_services
from inglenook.transfer.export import render
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.formats import own
from tests.support.waiting import until

TEXT = "The code is 4711."
NOTE = Document(
    Attachment(document=document_id(TEXT), name="note.txt", characters=len(TEXT), tokens=5), TEXT
)


def asked(chat):
    return [message.text for message in chat.branch if message.role == "user"]


def queued(chat):
    return [message.text for message in chat.queue.messages]


@pytest.fixture
def send(chats):
    async def send(chat, *texts):
        for text in texts:
            await send_to_all(chats.workspace, [chat], text, chat)

    return send


@pytest.fixture
async def busy(chats, script):
    """A chat whose reply goes on until `script.forever` is cleared."""
    vars(script).update(forever=True, token_seconds=0.001)
    chat = chats.new()
    await chat.send("First")
    return chat


async def test_queued_messages_go_in_order_each_with_its_own_files(busy, script, send):
    busy.files.add(NOTE)
    await send(busy, "Second", "Third")
    assert (asked(busy), busy.chat.value.attached) == (["First"], ())
    script.forever = False
    await busy.finished()
    assert (asked(busy), queued(busy)) == (["First", "Second", "Third"], [])
    assert [len(message.attachments) for message in busy.branch[::2]] == [0, 1, 0]
    assert TEXT in await busy.state.prompt(busy.branch[3].id)


async def test_after_stop_they_are_held_even_over_a_later_reply(busy, script, send):
    await send(busy, "Held")
    busy.stop()
    script.forever = False
    await send(busy, "Instead", "Then")
    await busy.finished()
    assert (asked(busy), queued(busy)) == (["First", "Instead", "Then"], ["Held"])
    busy.queue.resume()
    assert (asked(busy)[-1], queued(busy)) == ("Held", [])


async def test_a_failure_holds_the_rest(busy, script, send):
    await send(busy, "fail", "Held")
    script.forever = False
    await busy.finished()
    assert (busy.branch[-1].state, queued(busy)) == ("failed", ["Held"])
    assert not busy.queue.due.value


async def test_a_message_is_not_sent_down_another_branch(busy, script, send):
    await busy.retry(busy.branch[-1].id)
    await until(lambda: busy.branch[-1].text)
    await busy.retry(busy.branch[-1].id)
    await send(busy, "Held")
    await busy.state.switch(busy.branch[-1].id, -1)
    script.forever = False
    await busy.finished()
    assert (asked(busy), queued(busy)) == (["First"], ["Held"])


async def test_another_process_finds_them_on_disk_and_sends_none(busy, chats, machine, send):
    busy.files.add(NOTE)
    await send(busy, "Second")
    await chats.save()
    async with open_services(machine) as other:
        chat = await other.chats.open_chat(busy.id)
        assert (queued(chat), chat.queue.due.value) == (["Second"], frozenset())
        assert await chat.files.load(chat.queue.messages[0].attachments) == [NOTE]


async def test_a_queued_file_outlives_its_copy_in_the_draft_and_is_exported(busy, chats, send):
    busy.files.add(NOTE)
    await send(busy, "Second")
    busy.stop()
    await busy.finished()
    busy.files.add(NOTE)
    assert len(busy.chat.value.attached) == 1
    busy.files.remove("note.txt")
    await until(lambda: not chats.workspace.tasks)
    archive = await chats.archive(busy.id)
    assert list(archive.documents.values()) == [TEXT]
    assert own.read(Fields(json.loads(render(archive, "json")))) == archive


async def test_removing_erases_the_files_and_undo_brings_all_back(busy, chats, send):
    busy.files.add(NOTE)
    await send(busy, "Second", "Third")
    busy.stop()
    put_back = await busy.queue.remove(busy.queue.messages[0].id)
    await until(lambda: not chats.workspace.tasks)
    assert (queued(busy), (await chats.archive(busy.id)).documents) == (["Third"], {})
    put_back()
    assert queued(busy) == ["Second", "Third"]
    assert list((await chats.archive(busy.id)).documents.values()) == [TEXT]
