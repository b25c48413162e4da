"""A chat's images: what the model is shown, what it is not, and where they are kept."""

import sqlite3
from contextlib import closing

import pytest
from PIL import Image

from inglenook.chats.records import ChatSettings
from inglenook.chats.sending import send_to_all
from inglenook.chats.store.database import history_path
from inglenook.documents.formats import read_file
from inglenook.documents.image_files import read_image
from inglenook.documents.prompt_text import summary
from inglenook.services import open_services
from tests.support.document_files import LEASE, pdf
from tests.support.image_files import HEIC, opened, phone_photo, plain, png_claiming, saved
from tests.support.mcp_servers import STANDIN
from tests.support.model_files import projector_bytes, put, seeing_model_bytes
from tests.support.scripted import calling

RED, BLUE = read_image(plain("red"), "red.png"), read_image(plain("blue"), "blue.png")


@pytest.fixture(autouse=True)
def first_sees(script):
    script.sees_images = True


async def ask(chat, text, *documents):
    for document in documents:
        chat.files.add(document)
    await chat.send(text)
    await chat.finished()
    assert chat.branch[-1].problem is None
    return chat.branch[-1].report


def shown(script):
    turns = script.requests[-1].messages
    return [opened(image.content) for turn in turns for image in turn.images]


def colours(script):
    return [image.getpixel((0, 0)) for image in shown(script)]


async def stored(services):
    await services.chats.save()
    with closing(sqlite3.connect(history_path(services.folders))) as db:
        return db.execute("SELECT count(*) FROM images").fetchone()[0]


async def test_a_photo_is_sent_upright_scaled_and_the_same_after_a_restart(machine, home, tmp_path):
    put(home / "models/eye.gguf", seeing_model_bytes())
    put(home / "models/mmproj-eye.gguf", projector_bytes())
    photo, script = put(tmp_path / "a.jpg", phone_photo(size=(1600, 800))), machine.scripts["eye"]
    async with open_services(machine) as services:
        services.settings.change(write_titles=False)
        chat = services.chats.new("eye")
        chat.files.attach([photo])
        await chat.files.finished()
        report = await ask(chat, "")
        [first] = script.requests[-1].messages[0].images
        assert opened(first.content).size == (224, 448)
        assert [(image.width, image.height) for image in report.images_sent] == [(224, 448)]
        assert b"Home address" not in first.content
        assert chat.chat.value.title == "a.jpg"
    async with open_services(machine) as services:
        await ask(await services.chats.open_chat(chat.id), "And now?")
        assert script.requests[-1].messages[0].images == (first,)


async def test_several_images_are_named_and_the_meter_counts_them(chats, script):
    chat = chats.new()
    await ask(chat, "Hello")
    chat.state.set_draft("Which?")
    before = await chat.next_prompt.usage()
    chat.files.add(RED)
    assert (await chat.next_prompt.usage()).tokens > before.tokens
    await ask(chat, "Which?", BLUE)
    turn = script.requests[-1].messages[-1]
    assert turn.content == "red.png:\n\nblue.png:\n\nWhich?"
    assert [image.at for image in turn.images] == [9, 20]
    assert colours(script) == [(255, 0, 0), (0, 0, 255)]


async def test_a_model_that_cannot_see_is_told_and_the_image_is_kept(chats, machine, script):
    chat = chats.new()
    await ask(chat, "What is it?", RED)
    chat.state.set_model("second")
    report = await ask(chat, "Sure?")
    assert (report.images_sent, report.images_unseen) == ((), 1)
    assert "which you cannot see" in machine.scripts["second"].requests[-1].messages[0].content
    await chat.retry(chat.branch[-1].id, "first")
    await chat.finished()
    assert (colours(script), chat.branch[-1].report.images_unseen) == ([(255, 0, 0)], 0)


async def test_an_image_is_stored_once_and_goes_with_its_last_chat(chats, scripted_services):
    one, two = chats.new(), chats.new()
    one.files.add(RED)
    await send_to_all(chats.workspace, [one, two], "Look", one)
    await one.finished()
    fork = await chats.fork(one)
    one.files.add(BLUE)
    assert await stored(scripted_services) == 2
    one.files.remove("blue.png")
    await chats.delete(one.id, two.id)
    assert await stored(scripted_services) == 1
    assert (await chats.archive(fork.id)).images == [*RED.images]
    await chats.delete(fork.id)
    assert await stored(scripted_services) == 0
    assert RED.images[0].content not in history_path(scripted_services.folders).read_bytes()


async def test_scanned_pages_count_as_read_only_when_they_are_shown(chats, script, tmp_path):
    script.context = 16384
    scan = read_file(pdf(tmp_path / "a.pdf", [None, LEASE[0]]), "a.pdf", lambda _: None)
    coverage = (await ask(chats.new(), "Rent?", scan)).coverage
    assert summary(coverage) == "Read the whole file. Scanned pages read as images: 1."
    assert (coverage.shares[0].fraction, len(shown(script))) == (1, 1)
    assert script.requests[-1].messages[0].content.startswith("a.pdf, page 1:")
    scan = read_file(pdf(tmp_path / "b.pdf", [None] * 12), "b.pdf", lambda _: None)
    [share] = (await ask(chats.new(), "Rent?", scan)).coverage.shares
    assert 0 < share.pages_seen == len(shown(script)) < 12
    assert f"cannot see: {12 - share.pages_seen}." in script.requests[-1].messages[0].content
    coverage = (await ask(chats.new("second"), "Rent?", scan)).coverage
    assert summary(coverage) == "Read no page. Scanned pages that could not be read: 12."


def test_further_pages_and_frames_are_kept_or_counted():
    first, *rest = (Image.new("RGB", (20, 20), colour) for colour in ("red", "blue", "green"))
    fax = read_image(saved(first, "TIFF", save_all=True, append_images=rest), "fax").attachment
    assert (fax.pages, [image.page for image in fax.images]) == (3, [1, 2, 3])
    film = read_image(saved(first, "GIF", save_all=True, append_images=rest), "film").attachment
    assert (film.is_image, film.unread) == (True, (("frames", 2),))


async def test_bad_images_are_refused_by_name_and_a_folders_icons_are_left_out(chats, tmp_path):
    bad = {"a.heic": HEIC, "b.png": png_claiming(30_000, 30_000), "c.jpg": b"<html>Not found"}
    for name in ("code/icon.png", "photos/1.PNG"):
        put(tmp_path / name, plain())
    put(tmp_path / "code/main.py", "print(1)")
    chat = chats.new()
    chat.files.attach([put(tmp_path / name, content) for name, content in bad.items()])
    chat.files.attach([tmp_path / "code", tmp_path / "photos"])
    await chat.files.finished()
    starts = "a.heic is in the HEIC format", "b.png is 30,000 × 30,000 pixels", "c.jpg is damaged"
    for skipped, start in zip(chat.files.skipped.value, starts, strict=True):
        assert skipped.message.startswith(start)
    assert [file.name for file in chat.chat.value.attached] == ["code/main.py", "photos/1.PNG"]
    assert [(e.name, e.reason) for e in chat.files.left_out.value] == [
        ("code/icon.png", "an image")
    ]


async def test_a_tools_image_reaches_the_model_and_the_store(chats, script, scripted_services):
    tools = scripted_services.tools
    await tools.servers.put("box", STANDIN)
    for tool in (await tools.offer(["box"])).tools:
        await tools.allow_always(tool)
    replies = iter([calling("box__picture"), "A dot."])
    script.reply = lambda _: next(replies)
    chat = chats.new("first", ChatSettings(tools=("box",)))
    await ask(chat, "Draw")
    result = script.requests[-1].messages[-1]
    assert (result.role, [image.size for image in shown(script)]) == ("tool", [(1, 1)])
    [image] = (await chats.archive(chat.id)).images
    assert (image.id, image.content) == (chat.branch[-1].images[0].id, result.images[0].content)
