"""What users stored with release 27266b5 opens whole.

format_1/data was written by that commit's code. Its chats came from the app's services over the
scripted model, with readable ids in place of random ones, and the process was killed during two
replies. `chats import` read two exports in Claude's format, the window stored its layout, and
the hub stand-in served a 1 KB stub of a model twice, once only half way. Caches, lock files and
the scripted models were then deleted. format_1/export is that commit's `chats export` of it.
"""

import asyncio
import json
import shutil
from pathlib import Path

import msgspec
import pytest

from inglenook.services import open_services
from tests.release.subset import assert_holds
from tests.support.scripted_app import ScriptedMachine, add_scripted_models

FORMAT_1 = Path(__file__).parent / "format_1"
BREAD, OWLS = "ad11e1a6310bb707f3ccfe7350d19583", "381da90378d8f23886d6fd2ef44c66f8"
TITLES = {
    "trip": "Trip to Zürich",
    "endings": "Tell a story",
    "ledger": "Which entry has the walrus?",
    "files": "What is the code?",
    OWLS: "Owls",
    BREAD: "Bread and ovens",
}
SAMPLING = {
    "temperature": 0.3,
    "top_k": 7,
    "top_p": 0.9,
    "min_p": 0.02,
    "repeat_penalty": 1.1,
    "presence_penalty": 0.2,
    "frequency_penalty": 0.4,
    "penalty_window": 32,
    "seed": 11,
    "max_tokens": 200,
    "stop": ["THE END"],
}
TRIP_OPENING = (
    "<|im_start|>system\nAnswer briefly.<|im_end|>\n"
    "<|im_start|>user\nWhere is Zürich?<|im_end|>\n"
    "<|im_start|>assistant\n"
)


def trip_prompt(question):
    return (
        f"{TRIP_OPENING}In Switzerland. 🏔<|im_end|>\n"
        f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
    )


def read_exports(folder):
    exports = (json.loads(file.read_bytes()) for file in folder.glob("*.json"))
    return {export["chat"]["id"]: export for export in exports}


def columns(export, *names):
    return {each["id"]: tuple(each[name] for name in names) for each in export["messages"]}


def in_app(work):
    """Open the app without its window, for what no command shows, and give `work`'s result."""

    async def run():
        async with open_services(ScriptedMachine()) as services:
            return await work(services)

    return asyncio.run(run())


def plain(record):
    return json.loads(msgspec.json.encode(record, enc_hook=str))


@pytest.fixture
def exported(inglenook, tmp_path_factory):
    """Gives today's JSON export of each chat, by its id."""

    def export():
        folder = tmp_path_factory.mktemp("export")
        inglenook("chats", "export", folder)
        return read_exports(folder)

    return export


def assert_same_as_the_release(today):
    released = read_exports(FORMAT_1 / "export")
    assert today.keys() == released.keys() == TITLES.keys()
    for chat, export in released.items():
        del export["version"]
        assert_holds(today[chat], export, chat)


def test_the_chats_are_listed_in_their_order(data, inglenook):
    listed = json.loads(inglenook("chats", "list", "--json"))
    assert [(chat["id"], chat["title"]) for chat in listed] == [*TITLES.items()]
    assert [chat["id"] for chat in listed if chat["pinned"]] == ["trip"]


def test_every_field_of_every_chat_is_as_the_release_exported_it(data, exported):
    assert_same_as_the_release(exported())
    assert_same_as_the_release(exported())  # The first opening may have migrated the history.


def test_the_releases_export_is_imported_whole(inglenook, exported):
    said = inglenook("chats", "import", FORMAT_1 / "export")
    assert said == "6 chats imported, 0 already there, 0 skipped.\n"
    assert_same_as_the_release(exported())


def test_the_releases_export_adds_nothing_to_the_history_that_it_came_from(data, inglenook):
    said = inglenook("chats", "import", FORMAT_1 / "export")
    assert said == "0 chats imported, 6 already there, 0 skipped.\n"


def test_branches_keep_their_text_reasoning_and_pins(data, exported):
    trip = exported()["trip"]
    assert columns(trip, "parent", "text", "reasoning", "chosen", "pinned") == {
        "where": (None, "Where is Zürich?", "", True, True),
        "swiss": ("where", "In Switzerland. 🏔", "A Swiss city.", True, False),
        "how": ("swiss", "How do I get there?", "", True, False),
        "train": ("how", "By train.", "", True, False),
        "boat": ("how", "By boat.", "Lakes too.", False, False),
        "when": ("swiss", "When should I go?", "", False, False),
        "june": ("when", "In June.", "", False, False),
        "july": ("when", "In July, 七月.", "", True, False),
    }
    settings = {"system_prompt": "Answer briefly.", "sampling": SAMPLING}
    assert_holds(trip["chat"], {"leaf": "train", "named": True, "settings": settings})


def test_unfinished_replies_keep_their_text_and_how_they_ended(data, exported):
    replies = {
        "stopped": ("stopped", "Once"),
        "failed": ("failed", "Oh"),
        "cut": ("length", "12345"),
        "crashed-1": ("interrupted", "Half "),
        "crashed-2": ("interrupted", "Half of"),  # The release left this one as being written.
    }
    assert_holds(columns(exported()["endings"], "state", "text"), replies)


def test_sent_files_and_those_on_a_draft_keep_their_text(data, exported):
    export = exported()["files"]
    [sent], [waiting] = export["messages"][0]["attachments"], export["chat"]["attached"]
    assert {file["name"]: export["documents"][file["document"]] for file in (sent, waiting)} == {
        "notes.txt": "The gate code is 4711.\nThe café shuts at six.",
        "list.md": "# Packing\n\n- boots",
    }
    assert export["chat"]["draft"] == "And what do I pack"


@pytest.mark.parametrize(
    ("words", "hits"),
    [
        ("zurich", {("trip", None), ("trip", "where")}),
        ("boat", {("trip", "boat")}),
        ("七月", {("trip", "july")}),
        ("4711", {("files", "answer")}),
        ("ovens", {(BREAD, None)}),
        ("quince", set()),  # That chat is in the trash.
    ],
)
def test_search_finds_titles_and_messages_on_any_branch(data, inglenook, words, hits):
    found = json.loads(inglenook("chats", "search", words, "--json"))
    assert {(hit["id"], hit["message"]) for hit in found} == hits


def test_each_reply_has_the_exact_prompt_that_it_was_written_from(data):
    prompts = {
        "swiss": TRIP_OPENING,
        "train": trip_prompt("How do I get there?"),
        "boat": trip_prompt("How do I get there?"),
        "june": trip_prompt("When should I go?"),
        "july": None,  # The user wrote this one, by editing.
    }

    async def read(services):
        trip = await services.chats.open_chat("trip")
        return {reply: await trip.state.prompt(reply) for reply in prompts}

    assert in_app(read) == prompts


def test_an_old_chat_goes_on_with_its_history_and_its_files(data, exported):
    async def send(services):
        await services.library.scan()
        chat = await services.chats.open_chat("files")
        await chat.send("say:Boots.")
        await chat.finished()
        return await chat.state.prompt(chat.branch[-1].id)

    add_scripted_models()
    prompt = in_app(send)
    for text in ("The café shuts at six.", "What is the code?", "It is 4711.", "- boots"):
        assert text in prompt
    texts = [message["text"] for message in exported()["files"]["messages"]]
    assert texts == ["What is the code?", "It is 4711.", "say:Boots.", "Boots."]


def test_presets_are_kept(data):
    async def read(services):
        return plain(services.presets.value)

    precis = {
        "system_prompt": "Summarise.",
        "sampling": SAMPLING,
        "thinking": False,
        "json_schema": '{"type": "object"}',
    }
    assert_holds(in_app(read), {"Plain": {}, "Précis": precis})


def test_the_windows_small_choices_are_remembered(data):
    async def read(services):
        return [
            services.window_state.recall(name)
            for name in ("export_folder", "import_offer_answered")
        ]

    assert in_app(read) == ["/exported chats", True]


def test_every_setting_keeps_its_value(untouched_data):
    async def read(services):
        return plain(services.settings.value)

    stored = json.loads((untouched_data / "settings.json").read_bytes())
    del stored["format"]
    assert len(stored) == 16
    assert_holds(in_app(read), stored)


def test_a_paused_download_is_listed_and_goes_on_from_where_it_stopped(data, hub, inglenook):
    async def read(services):
        await services.downloads.restore()
        return [(d.spec.repo, d.phase, d.done, d.total) for d in services.downloads.all.value]

    assert in_app(read) == [("acme/Paused-GGUF", "paused", 624, 1248)]
    stub = (data / "fetched/acme/Done-GGUF/Done-Q4_K_M.gguf").read_bytes()
    hub.repos["acme/Paused-GGUF"] = {"Paused-Q4_K_M.gguf": stub}
    assert inglenook("models", "pull", "acme/Paused-GGUF:Q4_K_M") == "Paused-Q4_K_M\n"
    assert hub.downloads() == ["bytes=624-"]
    assert (data / "fetched/acme/Paused-GGUF/Paused-Q4_K_M.gguf").read_bytes() == stub
    assert in_app(read) == []


def test_a_finished_download_is_still_known_as_ours(data, hub, inglenook):
    assert inglenook("models", "pull", "acme/Done-GGUF:Q4_K_M") == "Done-Q4_K_M\n"
    assert hub.requests == []
    assert inglenook("models", "remove", "Done-Q4_K_M") == "Deleted Done-Q4_K_M.\n"
    assert not (data / "fetched/acme").exists()


def test_a_model_keeps_its_name_when_another_file_wants_it(data, inglenook):
    """Chats and settings refer to a model by its name, so the stored names must be obeyed."""
    shutil.copy(data / "fetched/acme/Done-GGUF/Done-Q4_K_M.gguf", data / "fetched/first.gguf")
    add_scripted_models()

    async def read(services):
        return (await services.library.find("first")).path

    assert in_app(read) == data / "models" / "first.gguf"
