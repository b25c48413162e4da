"""No part of a message vanishes in an import: it is kept, or a counted placeholder marks it."""

import shutil
from pathlib import Path

import pytest

from inglenook.transfer.importing.chat_reader import holds_chats
from inglenook.transfer.importing.outcome import import_summary
from inglenook.transfer.importing.text import count_placeholders
from inglenook_engine.errors import InglenookError
from tests.support.sample_exports import bring_in, chatgpt, node, only, read, showing, write

SAMPLES = Path(__file__).with_name("samples")
NEW = {"type": "hologram"}


def claude(*blocks):
    return {"chat_messages": [{"sender": "assistant", "content": [*blocks]}]}


def open_webui(**fields):
    return {"history": {"messages": {"a": {"role": "assistant", **fields}}}}


def lm_studio(**fields):
    return {"messages": [{"versions": [{"role": "assistant", **fields}]}]}


def chatgpt_reply(content, **fields):
    export = chatgpt("New", "Go", current_node="end")
    export["mapping"]["end"] = node("m0", "assistant", content=content, **fields)
    return export


def test_open_webui_output_gives_the_answers_once_and_the_reasoning():
    messages = only(SAMPLES / "open_webui_output.json").messages
    assert [(each.text, each.reasoning) for each in messages[1::2]] == [
        ("ANSWER-ONE 255", "THOUGHT-ONE"),
        ("ANSWER-TWO 510", "THOUGHT-TWO"),
    ]


def test_a_file_that_claude_created_is_kept():
    assert showing(only(SAMPLES / "claude_create_file.json"))[1] == (
        "[File: outputs/a.py]\n\n```\nprint('FILE-BODY')\n```\n\nHere is the script."
    )


@pytest.mark.parametrize(
    ("tool", "call", "text"),
    [
        (
            "str_replace",
            {"path": "a", "old_str": "1", "new_str": "2"},
            "[Edit: a]\n\n```\n-1\n+2\n```",
        ),
        ("artifacts", {"id": "a", "old_str": "1", "new_str": ""}, "[Edit: a]\n\n```\n-1\n```"),
    ],
)
def test_claudes_edits_are_kept_as_text(tmp_path, tool, call, text):
    export = claude({"type": "tool_use", "name": tool, "input": call})
    assert showing(only(write(tmp_path / "a.json", [export]))) == [text]


def test_a_change_to_a_canvas_is_kept(tmp_path):
    content = {"content_type": "code", "text": '{"updates": [{"replacement": "New text"}]}'}
    export = chatgpt_reply(content, recipient="canmore.update_textdoc")
    assert "New text" in showing(only(write(tmp_path / "a.json", [export])))[-1]


def test_claudes_manifest_says_what_to_download_unless_the_chats_are_beside_it(tmp_path):
    manifest = Path(shutil.copy(SAMPLES / "claude_manifest.json", tmp_path))
    assert holds_chats(manifest)
    for path in (manifest, tmp_path):
        with pytest.raises(InglenookError, match=r"lists the zips.*Download them"):
            read(path)
    shutil.copy(SAMPLES / "claude_create_file.json", tmp_path)
    assert only(tmp_path).chat.title == "create_file shape"


@pytest.mark.parametrize(
    "export",
    [
        claude(NEW),
        chatgpt_reply({"content_type": "hologram"}),
        chatgpt_reply({"content_type": "hologram", "parts": []}),
        chatgpt_reply({"content_type": "multimodal_text", "parts": [{"content_type": "hologram"}]}),
        open_webui(output=[NEW]),
        open_webui(content=[NEW]),
        open_webui(content=NEW),
        open_webui(content="Hi", output=[{"type": "message", "content": ["Hi", NEW]}]),
        lm_studio(content=[NEW]),
        lm_studio(steps=[NEW]),
        lm_studio(**NEW),
        {"conv": {}, "messages": [{"role": "assistant", **NEW}]},
        {"object": "thread.message", "role": "assistant", "content": [NEW]},
    ],
)
def test_a_part_of_an_unknown_kind_leaves_a_placeholder_that_names_it(tmp_path, export):
    text = showing(only(write(tmp_path / "a.json", [export])))[-1]
    assert text.endswith("[Content not imported: hologram]")
    assert count_placeholders(text) == 1


def test_an_unknown_part_keeps_the_words_that_it_has(tmp_path):
    for export in (claude(NEW | {"text": "Hi"}), lm_studio(content=[NEW | {"text": "Hi"}])):
        chat = only(write(tmp_path / "a.json", [export]))
        assert showing(chat) == ["[Content not imported: hologram]\n\nHi"]


def test_the_report_counts_the_placeholders_of_what_it_stored(tmp_path):
    export = write(tmp_path / "a.json", [claude(NEW, {"type": "image"})])
    assert import_summary(bring_in(export)).endswith("parts marked “not imported”: 2.")
    assert import_summary(bring_in(export)).endswith("1 already there, 0 skipped.")
