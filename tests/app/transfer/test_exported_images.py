"""Images in our exports, and in those of other apps."""

import base64
import json
import shutil

import pytest
from msgspec.structs import replace

from inglenook.chats.records import Chat, Message, plain_steps
from inglenook.chats.store.archive import Archive
from inglenook.documents import image_files
from inglenook.documents.image_files import read_image
from inglenook.transfer import as_json, export
from inglenook.transfer.importing.chat_reader import holds_chats
from tests.support.image_files import opened, phone_photo, plain
from tests.support.model_files import put
from tests.support.sample_chats import database
from tests.support.sample_exports import (
    bring_in,
    chatgpt,
    history,
    node,
    only,
    read,
    showing,
    undo,
    write,
    zipped,
)

RED = plain("red")
URL = f"data:image/png;base64,{base64.b64encode(RED).decode()}"


@pytest.fixture(params=[RED, phone_photo()], ids=["PNG", "JPEG"])
def ours(request):
    image = read_image(request.param, "a <b>.png")
    message = Message(id="1", parent=None, role="user", steps=plain_steps("Look"), created=1)
    return Archive(
        Chat(id="c", created=1, updated=1, leaf="1"),
        [replace(message, attachments=(image.attachment,))],
        [],
        {image.attachment.document: ""},
        [*image.images],
    )


def test_an_image_survives_export_and_import_byte_for_byte(ours, tmp_path):
    export.write(ours, "json", tmp_path / "a.json")
    outcome = bring_in(tmp_path / "a.json")
    back = history()["c"]
    assert (back.messages, back.images[0].content) == (ours.messages, ours.images[0].content)
    undo(outcome)
    with database() as db:
        assert db.execute("SELECT * FROM images").fetchall() == []


def test_many_images_go_in_a_folder_which_the_import_needs(ours, tmp_path, monkeypatch):
    monkeypatch.setattr(as_json, "MOST_IMAGE_BYTES", 0)
    path = export.ExportFolder(tmp_path / "out", "json").add(ours)
    assert json.loads(path.read_text())["images"] == {}
    for given in (path, path.parent):
        assert only(given).images[0].content == ours.images[0].content
    shutil.rmtree(path.parent / "inglenook-images")
    assert "an image is missing" in read(path)[1][0][1]


def test_html_holds_the_image_and_markdown_links_to_its_file(ours, tmp_path):
    content, page = ours.images[0].content, export.render(ours, "html")
    assert f'{base64.b64encode(content).decode()}" alt="a &lt;b&gt;.png">' in page
    export.write(ours, "md", tmp_path / "a.md")
    [file] = (tmp_path / "inglenook-images").iterdir()
    assert f"](inglenook-images/{file.name})" in (tmp_path / "a.md").read_text()
    assert file.read_bytes() == content


def with_pointers(*files):
    chat = chatgpt("Photos", "", "Red.")
    parts = [
        {"content_type": "image_asset_pointer", "asset_pointer": f"sediment://{f}"} for f in files
    ]
    content = {"content_type": "multimodal_text", "parts": [*parts, "Colour?"]}
    chat["mapping"]["m0"] = node("root", "user", content=content)
    return chat


def test_chatgpts_files_replace_their_placeholders_and_a_lost_one_stays_marked(tmp_path):
    chat = with_pointers("file_gone", "file_bad", "file_00a1")
    members = {"conversations.json": [chat], "u/file_00a1-x.dat": RED, "file_bad.png": RED[:40]}
    found = only(zipped(tmp_path / "export.zip", members))
    assert showing(found) == ["[Image not imported]\n\n" * 2 + "Colour?", "Red."]
    assert [opened(image.content).getpixel((0, 0)) for image in found.images] == [(255, 0, 0)]


def test_a_chat_that_came_without_its_images_is_not_doubled_by_them(tmp_path):
    chats = [with_pointers("file_00a1")]
    bring_in(write(tmp_path / "bare/conversations.json", chats))
    bring_in(zipped(tmp_path / "export.zip", {"conversations.json": chats, "file_00a1.png": RED}))
    assert [len(archive.messages) for archive in history().values()] == [2]


TEXT = {"type": "text", "text": "Colour?"}
USER = {"role": "user", "content": "Colour?"}
FILE = {"type": "file", "fileType": "image", "fileIdentifier": "1 - 2.png"}
BLOCK = {"type": "image", "source": {"type": "base64", "data": URL.partition(",")[2]}}
OTHERS = {
    "Open WebUI": {"models": [], "messages": [USER | {"files": [{"type": "image", "url": URL}]}]},
    "llama.cpp": {
        "conv": {},
        "messages": [USER | {"extra": [{"type": "IMAGE", "base64Url": URL}]}],
    },
    "Jan": {
        "object": "thread.message",
        "role": "user",
        "content": [{"type": "image_url", "image_url": {"url": URL}}, TEXT],
    },
    "Claude": {"chat_messages": [{"sender": "human", "content": [BLOCK, TEXT]}]},
    "LM Studio": {"messages": [{"versions": [{"role": "user", "content": [FILE, TEXT]}]}]},
}


@pytest.mark.parametrize("app", OTHERS)
def test_each_apps_images_are_imported(app, tmp_path):
    put(tmp_path / "user-files/1 - 2.png", RED)
    found = only(write(tmp_path / "conversations/chat.json", OTHERS[app]))
    assert showing(found) == ["Colour?"]
    assert [image.id for image in found.messages[0].images] == [found.images[0].id]
    assert opened(found.images[0].content).size == (64, 48)


CALL = {"id": "1", "function": {"name": "shot", "arguments": "{}"}}
MCP = {"type": "image", "mimeType": "image/png", "data": URL.partition(",")[2]}
LOST = {"type": "image", "data": "AAAA"}
CLAUDE = [
    {"type": "tool_use", "id": "1", "name": "shot", "input": {}},
    {"type": "tool_result", "tool_use_id": "1", "content": [LOST, BLOCK, TEXT]},
]
JAN = {"type": "tool_call", "tool_name": "shot", "output": {"content": [LOST, MCP, TEXT]}}
EXTRA = [{"type": "IMAGE", "base64Url": url} for url in ("data:,", URL)]
IN_RESULTS = {
    "Claude": {"chat_messages": [{"sender": "assistant", "content": CLAUDE}]},
    "Jan": {"object": "thread.message", "role": "assistant", "content": [JAN]},
    "llama.cpp": {
        "conv": {},
        "messages": [
            {"role": "assistant", "content": "", "toolCalls": [CALL]},
            {"role": "tool", "toolCallId": "1", "content": "Colour?", "extra": EXTRA},
        ],
    },
}


@pytest.mark.parametrize("app", IN_RESULTS)
def test_an_image_in_a_tools_result_is_imported_and_a_lost_one_stays_marked(app, tmp_path):
    assert bring_in(write(tmp_path / "chat.json", IN_RESULTS[app])).placeholders == 1
    [found] = history().values()
    [call], [image] = found.messages[0].calls, found.images
    assert call.result == "[Image not imported]\n\nColour?"
    assert [each.id for each in call.images] == [image.id]
    assert opened(image.content).getpixel((0, 0)) == (255, 0, 0)


@pytest.mark.parametrize("chat", [IN_RESULTS["Jan"], OTHERS["Jan"], [with_pointers("file_1")]])
def test_a_dropped_export_is_recognised_without_decoding_its_images(chat, tmp_path, monkeypatch):
    decoded = []
    monkeypatch.setattr(image_files, "read_image", lambda *given: decoded.append(given))
    assert holds_chats(write(tmp_path / "chat.json", chat))
    assert decoded == []
