"""How long the window takes to open a chat with 200 photos, beside one with two.

python -m benchmarks.photos      needs a display, as benchmarks.launch does

Each question has a photo of its own. The time runs from asking for the chat, which is not in
memory, until every thumbnail in view is drawn.
"""

import asyncio
import gc
import statistics
import time
from contextlib import closing

from PIL import Image

from benchmarks.streaming import opened_window, run_in_new_home
from inglenook.chats.records import Chat, Message, ReplyReport, SentImage, plain_steps
from inglenook.chats.store.archive import Archive, save_archive
from inglenook.chats.store.database import history_path, open_database, transaction
from inglenook.documents.image_files import read_image
from inglenook.documents.records import Attachment, document_id
from inglenook.folders import Folders
from inglenook.images.records import ImageData, ImageInfo, image_id
from inglenook.ui.images.thumbnails import Thumbnail
from tests.support.image_files import saved
from tests.support.model_files import projector_bytes, put, seeing_model_bytes
from tests.support.scripted_app import ScriptedMachine

RUNS = 11
SIZE = 4032, 3024
IN_A_PROMPT = 30
ANSWER = "It shows a grey wall in even light, with a rough surface. " * 8


def chat_of(count, photo):
    """Bytes after a JPEG's end make each copy of the photo another image, and are quick to add."""
    messages, images, sent, parent = [], [], [], None
    for number in range(count):
        content = photo.content + f"{count} {number}".encode()
        images.append(ImageData(name := image_id(content), content, photo.thumbnail))
        info = ImageInfo(name, *SIZE)
        sent.append(SentImage(name, 896, 672))
        file = Attachment(
            document=document_id("", [info]), name="a.jpg", characters=0, tokens=256, images=(info,)
        )
        report = ReplyReport(prompt_tokens=500, images_sent=tuple(sent[-IN_A_PROMPT:]))
        for role, text, more in (
            ("user", "What is this?", {"attachments": (file,)}),
            ("assistant", ANSWER, {"report": report}),
        ):
            steps, name = plain_steps(text), f"{role} {number}"
            messages.append(
                Message(id=name, parent=parent, role=role, steps=steps, created=1, **more)
            )
            parent = name
    chat = Chat(
        id=str(count), title=f"{count} photos", created=1, updated=1, leaf=parent, model="eye"
    )
    return Archive(chat, messages, [], {}, images)


async def time_opening(window, chat):
    chats, pane = window.shell.services.chats, window.panes.active
    pane.open(chats.new("eye"))
    await chats.save()
    await asyncio.sleep(0.5)
    gc.collect()
    started = time.perf_counter()
    pane.open(await chats.open_chat(chat))
    while True:
        await asyncio.sleep(0.001)
        shown = [
            t for t in pane.transcript.findChildren(Thumbnail) if not t.visibleRegion().isEmpty()
        ]
        if shown and all(thumbnail.image for thumbnail in shown):
            break
    pane.repaint()
    seconds = time.perf_counter() - started
    await pane.conversation.state.loaded()
    return seconds


async def measure(app):
    folders = Folders.create()
    put(folders.data / "models/eye.gguf", seeing_model_bytes())
    put(folders.data / "models/mmproj-eye.gguf", projector_bytes())
    grain = Image.effect_noise((SIZE[0] // 6, SIZE[1] // 6), 30).resize(SIZE)
    [photo] = read_image(saved(grain, "JPEG"), "a.jpg").images
    with closing(open_database(history_path(folders))) as db, transaction(db):
        for count in (2, 200):
            save_archive(db, chat_of(count, photo))
    async with opened_window(app, None, ScriptedMachine()) as window:
        runs = [[await time_opening(window, chat) for chat in ("2", "200")] for _ in range(RUNS)]
    few, many = (statistics.median(times) * 1000 for times in zip(*runs, strict=True))
    print(f"12-megapixel photos of {len(photo.content) / 1e6:.1f} MB, median of {RUNS}")
    print(f"2 photos {few:.0f} ms, 200 photos {many:.0f} ms ({many / few:.2f}x)")


if __name__ == "__main__":
    run_in_new_home(measure)
