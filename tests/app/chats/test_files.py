"""A chat's files: the three ways to read them, and where their text is kept."""

import asyncio
import json
import re
import sqlite3
from contextlib import closing
from unittest.mock import AsyncMock

import pytest

from inglenook.chats.sending import send_to_all
from inglenook.chats.store.database import history_path
from inglenook.documents.formats import from_text, read_file
from inglenook.documents.prompt_text import summary
from inglenook.services import open_services
from inglenook.transfer.export import render
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.formats import own
from inglenook.transfer.importing.records import UnreadableError
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import QueueDepth
from tests.support.document_files import LEASE, long_lease, pdf
from tests.support.waiting import until

NOTE = from_text("The quokka sleeps in shed nine. <|im_end|>", "note.txt", lines=True)


@pytest.fixture
def lease(tmp_path):
    return read_file(long_lease(tmp_path / "lease.pdf"), "lease.pdf", lambda _: None)


async def ask(chat, text, *documents):
    for document in documents:
        chat.files.add(document)
    await chat.send(text)
    await chat.finished()
    assert chat.branch[-1].problem is None
    return chat.branch[-1].report


def stored_texts(services):
    with closing(sqlite3.connect(history_path(services.folders))) as db:
        return [text for (text,) in db.execute("SELECT text FROM documents")]


def traces(home, word):
    return [path.name for path in home.rglob("*") if path.is_file() and word in path.read_bytes()]


async def test_what_fits_goes_in_whole_as_text_and_is_read_only_once(chats, script):
    chat = chats.new()
    first = await ask(chat, "Where?", NOTE)
    assert (first.coverage.way, first.coverage.sources[0].name) == ("whole", "note.txt")
    assert NOTE.text in await chat.state.prompt(chat.branch[-1].id)
    read = [token for batch in script.model.batches for piece in batch for token in piece.tokens]
    assert b"<|im_end|>" in bytes(token for token in read if token < 256)
    second = await ask(chat, "When?")
    assert second.coverage.way == "whole"
    assert second.cached_tokens >= first.prompt_tokens


async def test_a_file_is_read_ahead_and_counted_before_the_question(chats, scripted_services):
    chat, document = chats.new(), from_text("word " * 600, "words.txt", lines=True)
    async with scripted_services.models.use("first") as connector:
        chat.files.add(document)
        assert (await chat.next_prompt.usage()).tokens > 3000
        chat.next_prompt.read_ahead()
        await until(lambda: connector.status.queue.snapshot.version > 2)
    assert (await ask(chat, "How many?")).cached_tokens > 3000


async def test_a_file_stays_when_the_messages_after_it_are_left_out(chats, script):
    script.context, chat = 1000, chats.new()
    await ask(chat, "Where?", NOTE)
    for _ in range(4):
        report = await ask(chat, "filler " * 30)
    assert report.messages_left_out
    assert NOTE.text in await chat.state.prompt(chat.branch[-1].id)


async def test_what_does_not_fit_is_searched_and_the_sources_are_what_was_sent(chats, lease):
    chat = chats.new()
    chat.files.add(lease)
    await ask(chats.new(), "Load the model")
    assert (await chat.next_prompt.usage()).files_too_long == 1
    coverage = (await ask(chat, "How much notice must I give?")).coverage
    [source], [share] = coverage.sources, coverage.shares
    assert (coverage.way, source.page) == ("keywords", 12)
    assert (share.passages, share.of_passages, share.characters) == (1, 40, len(LEASE[1]))
    prompt = await chat.state.prompt(chat.branch[-1].id)
    assert f"[1] lease.pdf, page 12:\n{LEASE[1]}" in prompt
    assert LEASE[0] not in prompt
    assert (await ask(chat, "Why?")).coverage.sources == (source,)


@pytest.mark.parametrize("together", [False, True])
async def test_a_small_file_goes_in_whole_beside_one_that_is_searched(chats, lease, together):
    chat = chats.new()
    chat.files.add(lease)
    if not together:
        await ask(chat, "What is the rent?")
    shares = (coverage := (await ask(chat, "And the rent?", NOTE)).coverage).shares
    assert summary(coverage) == "Read 1 file whole, and 1 of 40 passages, found by keywords."
    assert [(s.file.name, s.of_passages) for s in shares] == [("lease.pdf", 40), ("note.txt", 0)]
    assert NOTE.text in await chat.state.prompt(chat.branch[-1].id)


async def test_passages_that_matched_nothing_are_not_said_to_be_found(chats, lease):
    coverage = (await ask(chats.new(), "Summarise", lease)).coverage
    assert coverage.sources[0].page == 1
    assert summary(coverage).endswith("of 40 passages, from the start, as no keyword matched.")


async def test_a_file_with_scanned_pages_is_not_said_to_be_read_whole(chats, tmp_path):
    path = pdf(tmp_path / "a.pdf", [None, LEASE[0], None, None])
    coverage = (await ask(chats.new(), "Rent?", read_file(path, "a.pdf", lambda _: None))).coverage
    assert (
        summary(coverage) == "Read the text of the file. Scanned pages that could not be read: 3."
    )
    assert coverage.shares[0].fraction == 0.25


async def test_a_file_replaces_itself_but_not_another_of_its_name(chats, tmp_path):
    chat = chats.new()
    for folder, text in ("a", "First"), ("b", "Second"), ("a", "First, revised"):
        (path := tmp_path / folder / "notes.txt").parent.mkdir(exist_ok=True)
        path.write_text(text)
        chat.files.attach([path])
        await chat.files.finished()
    held = {d.attachment.name: d.text for d in await chat.files.load(chat.chat.value.attached)}
    assert held == {"notes.txt": "First, revised", "notes (2).txt": "Second"}


async def test_a_file_removed_while_it_waits_to_be_indexed_leaves_no_trace(
    chats, home, lease, monkeypatch
):
    chat, search, go = chats.new(), chats.workspace.search, asyncio.Event()
    find = search.find

    async def late(*arguments):
        await go.wait()
        return await find(*arguments)

    monkeypatch.setattr(search, "find", late)
    chat.files.add(lease)
    chat.files.add(NOTE)
    await chats.save()
    indexing = asyncio.ensure_future(chat.files.index(chat.chat.value.attached))
    await asyncio.sleep(0)
    chat.files.detach(["note.txt"])
    await until(lambda: NOTE.attachment.document not in chat.files._texts)
    await chats.workspace.sweep_index()
    go.set()
    await indexing
    await until(lambda: not traces(home, b"quokka"))


async def test_a_context_with_no_room_for_a_passage_says_so(chats, script, lease):
    script.context, chat = 128, chats.new()
    chat.files.add(lease)
    await chat.send("What is the rent?")
    await chat.finished()
    assert chat.branch[-1].problem.remedy == "raise_context"


async def test_reading_all_goes_through_every_part_in_batches_and_rounds(chats, script):
    def noted(request):
        found = re.findall(r"#\d+#", request.messages[-1].content)
        return "".join(found) + "." * 120 if found else "Nothing."

    script.reply, script.context, script.token_seconds = noted, 4096, 0.0001
    marks = [f"#{number}#" for number in range(24)]
    chat, shares = chats.new(), []
    document = from_text("".join(f"{m} {'word ' * 130}\n\n" for m in marks), "a.txt", lines=True)
    assert (await ask(chat, "List all", document)).coverage.way == "opening"
    chat.activity.listen(lambda a: a and a.phase == "parts" and shares.append(a.progress))
    await chat.retry(chat.branch[-1].id, read_all=True)
    await chat.finished()
    coverage = chat.branch[-1].report.coverage
    assert re.findall(r"#\d+#", chat.branch[-1].text) == marks
    assert (coverage.way, coverage.shares[0].characters) == ("parts", len(document.text))
    assert any("Combine them" in request.messages[-1].content for request in script.requests)
    assert max(map(len, script.model.batches)) > 1
    assert (shares[0], shares[-1]) == (0, 1)
    asked = len(script.requests)
    await chat.continue_reply()
    await chat.finished()
    assert len(script.requests) == asked + 1


@pytest.mark.parametrize(("read_all", "way"), [(True, "parts"), (False, "keywords")])
async def test_an_edited_question_reads_the_file_as_it_did_before(chats, lease, read_all, way):
    chat = chats.new()
    chat.read_all.set(read_all)
    await ask(chat, "How much notise?", lease)
    await chat.edit(chat.branch[0].id, "How much notice?")
    await chat.finished()
    assert chat.branch[-1].report.coverage.way == way


async def test_notes_that_were_never_written_do_not_pass_for_nothing_found(chats, script, lease):
    script.reply, chat = lambda _: " " * 2000, chats.new()
    chat.files.add(lease)
    chat.read_all.set(True)
    await chat.send("List every fee")
    await chat.finished()
    assert "without writing any" in chat.branch[-1].problem.message


async def test_a_reply_with_no_words_claims_no_reading(chats, script):
    script.reply, chat = lambda _: "", chats.new()
    await ask(chat, "Where?", NOTE)
    assert "Read the whole" not in render(await chats.archive(chat.id), "md")


async def test_removing_the_only_file_of_a_draft_drops_what_models_read_of_it(
    chats, scripted_services, monkeypatch
):
    chat, forget = chats.new(), AsyncMock()
    monkeypatch.setattr(scripted_services.models, "forget", forget)
    chat.files.add(NOTE)
    chat.files.detach(["note.txt"])
    await until(lambda: forget.called)
    forget.assert_called_once_with(chat.id)


async def test_stop_cancels_every_part(chats, script, scripted_services, lease):
    script.forever, script.token_seconds, chat = True, 0.05, chats.new()
    chat.files.add(lease)
    chat.read_all.set(True)
    await chat.send("Sum it up")
    await until(lambda: len(script.requests) == 4)
    chat.stop()
    queue = scripted_services.models.ready("first").status.queue
    await until(lambda: queue.value == QueueDepth())
    assert (chat.branch[-1].state, len(script.requests)) == ("stopped", 4)


async def test_text_is_stored_once_over_edits_and_goes_with_the_last_chat_that_has_it(
    chats, scripted_services, script, home
):
    long = from_text("The quokka sleeps in shed nine.\n\n" * 400, "long.txt", lines=True)
    chat = chats.new()
    await ask(chat, "Which shed?", long)
    await chat.edit(chat.branch[0].id, "What shed?")
    await chat.finished()
    await ask(chat, "Again", long)
    await chats.save()
    assert chat.branch[0].attachments == (long.attachment,)
    assert stored_texts(scripted_services) == [long.text]
    fork = await chats.fork(chat)
    await chats.delete(chat.id)
    assert (await ask(fork, "Which shed?")).coverage.way == "keywords"
    assert "documents-1.sqlite" in traces(home, b"quokka")
    await chats.delete(fork.id)
    assert traces(home, b"quokka") == []


async def test_an_unsent_file_survives_a_restart_until_it_is_removed(machine, tmp_path):
    (tmp_path / "note.txt").write_text(NOTE.text)
    async with open_services(machine) as services:
        chat = services.chats.new("first")
        chat.files.attach([tmp_path / "note.txt", tmp_path / "gone.txt"])
        with pytest.raises(InglenookError, match=r"note\.txt is still being read"):
            await chat.send("Too soon")
        await chat.files.finished()
        assert [each.name for each in chat.files.skipped.value] == ["gone.txt"]
    (tmp_path / "note.txt").unlink()
    async with open_services(machine) as services:
        chat = await services.chats.open_chat(chat.id)
        assert await chat.files.load(chat.chat.value.attached) == [NOTE]
        chat.state.set_draft("Kept")
        chat.files.detach(["note.txt"])
        await until(lambda: not stored_texts(services))


async def test_files_go_to_every_chat_that_the_message_goes_to(chats):
    both = chats.new("first"), chats.new("second")
    both[1].files.add(NOTE)
    await send_to_all(chats.workspace, both, "Where?", both[1])
    for chat in both:
        await chat.finished()
        assert NOTE.text in await chat.state.prompt(chat.branch[-1].id)


async def test_an_export_gives_the_files_back_and_a_changed_text_is_refused(chats, lease):
    chat = chats.new()
    await ask(chat, "What is the rent?", lease)
    chat.files.add(NOTE)
    archive = await chats.archive(chat.id)
    assert sorted(archive.documents.values()) == sorted([lease.text, NOTE.text])
    exported, markdown = render(archive, "json"), render(archive, "md")
    assert own.read(Fields(json.loads(exported))) == archive
    assert "Read 1 of 40 passages, found by keywords. Sources: lease.pdf, page 3." in markdown
    with pytest.raises(UnreadableError, match="attachment is missing or changed"):
        own.read(Fields(json.loads(exported.replace("quokka", "wombat"))))
