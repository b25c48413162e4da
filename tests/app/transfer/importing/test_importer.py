import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook.chats.records import (
    Chat,
    ChatSettings,
    Message,
    Problem,
    ReasoningStep,
    ReplyReport,
    TextStep,
)
from inglenook.chats.store import prompts
from inglenook.chats.store.archive import Archive
from inglenook.chats.store.prompts import StoredPrompt
from inglenook.chats.store.search import search
from inglenook.cli.chats import chats as command
from inglenook.cli.main import inglenook
from inglenook.documents.records import Attachment, Coverage, Share, SourcePassage, document_id
from inglenook.transfer.as_json import as_json
from inglenook.transfer.export import ExportFolder
from inglenook.transfer.importing import importer
from inglenook_engine.requests import Sampling
from tests.support import sample_exports
from tests.support.sample_chats import archive, database, thread
from tests.support.sample_exports import bring_in, chatgpt, history, showing, undo, write


@pytest.fixture
def export(tmp_path):
    return lambda *chats: write(tmp_path / "export.json", list(chats))


def counts(outcome):
    return outcome.imported, outcome.updated, outcome.already, outcome.skipped


def found(text):
    with database() as db:
        return [hit.snippet for hit in search(db, text, None)]


def test_importing_every_format_again_changes_nothing(tmp_path):
    folder = tmp_path / "all"
    write(
        folder / "a.json",
        [sample_exports.busy_chatgpt(), sample_exports.claude(), sample_exports.open_webui()],
    )
    write(folder / "b.json", [sample_exports.lm_studio(), chatgpt("Empty")])
    write(folder / "c.json", [chatgpt(None, "No id", "at all", create_time=None)])
    sample_exports.write_lines(folder / "d.jsonl", sample_exports.llama_cpp_lines())
    sample_exports.jan(folder)
    assert counts(bring_in(folder)) == (7, 0, 0, 1)
    assert found("wren") == ["A wren, voilà."]
    before, again = history(), bring_in(folder)
    assert (counts(again), again.id) == ((0, 0, 7, 1), None)
    assert history() == before


def test_a_newer_export_adds_its_messages_and_an_older_one_takes_none_away(export):
    bring_in(export(chatgpt("A", "a", "b")))
    assert counts(bring_in(export(chatgpt("A", "a", "b", "c", title="B")))) == (0, 1, 0, 0)
    assert counts(bring_in(export(chatgpt("A", "a")))) == (0, 0, 1, 0)
    (chat,) = history().values()
    assert (chat.chat.title, showing(chat)) == ("B", ["a", "b", "c"])


def test_a_message_edited_in_place_elsewhere_becomes_a_branch(export):
    bring_in(export(chatgpt("A", "a", "b", "c")))
    for expected in ((0, 1, 0, 0), (0, 0, 1, 0)):
        assert counts(bring_in(export(chatgpt("A", "a", "edited", "c")))) == expected
    (chat,) = history().values()
    assert showing(chat) == ["a", "edited", "c"]
    assert sorted(each.text for each in chat.messages) == ["a", "b", "c", "c", "edited"]


def test_a_reply_that_went_on_in_a_further_step_shows_with_what_followed(export):
    bring_in(export(chatgpt("A", "Draw", "One")))
    newer = chatgpt("A", "Draw", "One", "", "Two", "Thanks")
    bring_in(export(newer))
    (chat,) = history().values()
    assert showing(chat) == ["Draw", "One\n\nTwo", "Thanks"]


def test_choosing_another_version_in_lm_studio_doubles_no_later_turn(export):
    chat = sample_exports.lm_studio()
    bring_in(export(chat))
    chat["messages"][1]["currentlySelected"] = 1
    assert counts(bring_in(export(chat))) == (0, 0, 1, 0)


def test_a_copy_in_lm_studio_is_a_chat_of_its_own_and_an_edited_chat_is_not(tmp_path):
    chat, name = sample_exports.lm_studio(), f"{sample_exports.NOON}000.conversation.json"
    write(tmp_path / "lm" / name, chat)
    write(tmp_path / "lm/9.conversation.json", chat | {"name": "Copy"})
    assert counts(bring_in(tmp_path / "lm")) == (2, 0, 0, 0)
    assert counts(bring_in(write(tmp_path / "renamed.json", chat))) == (0, 0, 1, 0)
    chat["messages"][0]["versions"][0]["content"][1]["text"] = "Write again"
    assert counts(bring_in(write(tmp_path / name.upper(), chat))) == (0, 1, 0, 0)


def test_undo_puts_the_history_back_exactly(export):
    bring_in(export(chatgpt("A", "a", "b")))
    before = history()
    outcome = bring_in(
        export(
            chatgpt("A", "a", "zebra", title="Renamed"),
            chatgpt("A", "a", "zebra", "d"),
            chatgpt("B", "zebra"),
        )
    )
    undone = undo(outcome)
    assert (undone.removed, undone.reverted, undone.kept) == (1, 1, 0)
    assert history() == before
    assert found("zebra") == []


def test_undoing_an_earlier_import_spares_what_a_later_one_built_on(export):
    first = bring_in(export(chatgpt("A", "a"), chatgpt("B", "b")))
    second = bring_in(export(chatgpt("A", "a", "more")))
    assert undo(first).kept == 1
    assert [showing(chat) for chat in history().values()] == [["a", "more"]]
    undo(second)
    assert history() == {}


def test_a_cancelled_import_keeps_whole_chats_and_the_next_finishes_it(export, monkeypatch):
    monkeypatch.setattr(importer, "BATCH", 1)
    path = export(*(chatgpt(name, "a", "b") for name in "ABC"))
    outcome = bring_in(path, cancelled=lambda: bool(history()))
    assert (outcome.cancelled, outcome.imported) == (True, 1)
    assert counts(bring_in(path)) == (2, 0, 1, 0)


DIES_MID_CHAT = """
import itertools, os
from inglenook.chats.store import message_rows
from inglenook.cli.main import main
stored, index = itertools.count(), message_rows._index
message_rows._index = lambda *row: os._exit(9) if next(stored) == 1025 else index(*row)
main()
"""


def test_a_kill_in_the_middle_of_a_chat_leaves_only_whole_chats(export):
    path = export(*(chatgpt(f"Chat {n}", *["text"] * 50) for n in range(30)))
    died = subprocess.run([sys.executable, "-c", DIES_MID_CHAT, "chats", "import", path])
    assert died.returncode == 9
    assert {len(showing(chat)) for chat in history().values()} == {50}
    kept = len(history())
    assert counts(bring_in(path)) == (30 - kept, 0, kept, 0)


TIMES = st.floats(0, 4e9)
SAMPLING = st.builds(Sampling, temperature=st.none() | st.floats(0, 2), stop=st.just(("\n",)))
STEP = st.builds(TextStep, st.text()) | st.builds(ReasoningStep, st.text(), st.none() | TIMES)


@st.composite
def archives(draw):
    messages, seen = [], []
    texts = draw(st.lists(st.text().filter(str.strip), min_size=1, max_size=3))
    documents = {document_id(text): text for text in texts}
    counted = dict.fromkeys(("characters", "tokens", "pages"), st.integers(0, 10**9))
    file = st.builds(
        Attachment, document=st.sampled_from(list(documents)), name=st.text(), **counted
    )
    files = st.lists(file, max_size=2).map(tuple)
    source = st.builds(
        SourcePassage, st.text(), st.sampled_from(list(documents)), st.just(0), st.just(1)
    )
    coverage = st.builds(
        Coverage,
        way=st.sampled_from(["whole", "keywords", "meaning", "parts"]),
        shares=st.tuples(st.builds(Share, file, st.integers(0, 9))),
        sources=st.tuples(source),
    )
    report = st.builds(
        ReplyReport, context=st.integers(0, 9), sampling=SAMPLING, coverage=st.none() | coverage
    )
    for name in draw(st.lists(st.uuids().map(str), min_size=1, max_size=6, unique=True)):
        message = st.builds(
            Message,
            id=st.just(name),
            parent=st.sampled_from([None, *(each.id for each in messages)]),
            role=st.sampled_from(["user", "assistant"]),
            steps=st.lists(STEP, max_size=4).map(tuple),
            created=TIMES,
            state=st.sampled_from(["complete", "stopped", "length", "failed", "interrupted"]),
            pinned=st.booleans(),
            chosen=st.booleans(),
            model=st.none() | st.text(),
            report=st.none() | report,
            attachments=files,
            read_all=st.booleans(),
            problem=st.none() | st.builds(Problem, st.text()),
        )
        messages.append(draw(message))
        if draw(st.booleans()):
            seen.append(StoredPrompt(len(seen) + 1, name, len(seen) or None, (name, (0, 3))))
    chat = st.builds(
        Chat,
        id=st.uuids().map(lambda each: each.hex),
        title=st.text(),
        created=TIMES,
        updated=TIMES,
        pinned=st.booleans(),
        named=st.booleans(),
        model=st.none() | st.text(),
        settings=st.builds(
            ChatSettings, system_prompt=st.text(), sampling=SAMPLING, thinking=st.booleans()
        ),
        leaf=st.sampled_from([each.id for each in messages]),
        draft=st.text(),
        attached=files,
    )
    chat = draw(chat)
    used = [*chat.attached, *(file for message in messages for file in message.attachments)]
    return Archive(chat, messages, seen, {each.document: documents[each.document] for each in used})


@settings(max_examples=20)
@given(st.lists(archives(), min_size=1, max_size=3, unique_by=lambda each: each.chat.id))
def test_our_own_export_gives_the_same_chats_in_an_empty_home(monkeypatch, originals):
    with tempfile.TemporaryDirectory() as scratch:
        monkeypatch.setenv("INGLENOOK_HOME", f"{scratch}/home")
        folder = ExportFolder(Path(scratch, "export"), "json")
        for each in originals:
            folder.add(each)
        bring_in(Path(scratch, "export"))
        assert history() == {each.chat.id: each for each in originals}
        assert bring_in(Path(scratch, "export")).already == len(originals)


def test_a_newer_export_of_our_own_brings_what_the_model_saw(export):
    seen = [StoredPrompt(1, "m1", None, ("Q1",)), StoredPrompt(2, "m3", 1, ((0, 2), " Q2"))]
    for length in (2, 4):
        chat = archive(thread(*"abcd"[:length]))
        bring_in(
            export(json.loads(as_json(Archive(chat.chat, chat.messages, seen[: length // 2]))))
        )
    with database() as db:
        assert prompts.read(db, "chat", "m3") == "Q1 Q2"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"version": 3}, "newer Inglenook"),
        ({"messages": [{"id": 5}]}, "damaged"),
        ({"chat": {"id": "a", "created": 1e30, "updated": 1}}, "date"),
        ({"prompts": [{"number": 1, "message": "m0", "base": 1, "pieces": []}]}, "prompts"),
    ],
)
def test_a_broken_export_of_our_own_is_skipped(export, change, reason):
    _, ((_, why),) = sample_exports.read(export(json.loads(as_json(archive(thread("a")))) | change))
    assert reason in why


def test_the_command_line_gives_counts_and_reasons(export):
    def run(*arguments):
        return CliRunner().invoke(inglenook, ["chats", *arguments], catch_exceptions=False).stdout

    path = export(chatgpt("Good", "a"), chatgpt("[b]Empty\x1b[2J"))
    assert run("import", str(path)).splitlines() == [
        "Skipped “[b]Empty [2J”: it has no messages.",
        "1 chat imported, 0 already there, 1 skipped.",
    ]
    assert sorted(command.commands) == ["export", "import", "list", "search"]
