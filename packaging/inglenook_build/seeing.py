"""The smoke test's steps for images: each format is decoded, and a screenshot is answered."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from inglenook.chats.records import Chat, ChatSettings
from inglenook.chats.store.archive import Archive, save_archive
from inglenook.chats.store.database import open_database, transaction
from inglenook_engine.requests import Sampling

from . import desktop
from .driver import App, expect, settle
from .places import cache
from .steps import say

REPO = "HuggingFaceTB/SmolVLM-256M-Instruct"
NAME = "SmolVLM-256M-Instruct-Q8_0"
TITLE = "Screenshot"
# On X11, what was copied lasts only as long as the program that copied it.
COPY = """import sys
from PySide6.QtGui import QGuiApplication, QImage
app = QGuiApplication(["copy", "-platform", "xcb"])
app.clipboard().setImage(QImage(sys.argv[1]))
print(flush=True)
app.exec()"""


def decodes_images(app: App, model: Path, also: Path) -> None:
    """The model cannot see, but `ask` says so of a file only after decoding it.

    `also` is a document, without which `ask` would have nothing to send.
    """
    files = [app.data / f"red.{kind}" for kind in ("png", "jpg", "webp", "gif", "bmp", "tiff")]
    for file in files:
        Image.new("RGB", (64, 48), "red").save(file)
    given = (f"--file={file}" for file in (*files, also))
    asked = app.json("ask", "What is it?", *given, "--model", model, "--max-tokens=1")
    decoded = [each for each in asked["skipped"] if " is an image, and " in each["reason"]]
    expect(len(decoded) == len(files), f"every image to be decoded: {asked['skipped']}")


def answers_a_screenshot(app: App, shots: Path) -> None:
    model = _seeing_model(app.program)
    _add_draft(app)
    picture = Image.new("RGB", (640, 480), "white")
    font = ImageFont.load_default(200)
    ImageDraw.Draw(picture).text((320, 240), "875", "black", font, anchor="mm")
    picture.save(screenshot := app.data / "screenshot.png")
    with desktop.screen() as screen, app.window(screen, "--model", model):
        command = [sys.executable, "-c", COPY, str(screenshot)]
        env = os.environ | {"DISPLAY": screen.display}
        with desktop.running(subprocess.Popen(command, env=env, stdout=subprocess.PIPE)) as copier:
            assert copier.stdout
            copier.stdout.readline()
            app.open_chat(screen, TITLE, TITLE)
            screen.press("ctrl+v")
            desktop.wait_for("the screenshot to be stored", lambda: _has_image(app))
        screen.press("Return")
        desktop.wait_for("a reply", lambda: any(state != "writing" for state, _ in app.replies()))
        settle(screen, app.data / "screen.gray")
        screen.capture(shots / "screenshot-answered.png")
    expect("875" in app.replies()[0][1], f"the screenshot's number in {app.replies()}")


def _seeing_model(program: Path) -> Path:
    home = cache() / "seeing"
    if not (model := home / "models" / REPO / f"{NAME}.gguf").exists():
        say(f"Pulling {REPO}")
        puller = App(program, home).start("models", "pull", REPO, env={"INGLENOOK_OTHER_APPS": "0"})
        expect(not puller.wait(), "the pull to succeed")
    return model


def _add_draft(app: App) -> None:
    """Store a question that is answered greedily, and has its image read as only two tiles."""
    app.data.mkdir(parents=True, exist_ok=True)
    settings = {"models": {NAME: {"load": {"image_tokens": 64}}}}
    (app.data / "settings.json").write_text(json.dumps(settings))
    chat = Chat(
        id="screenshot",
        title=TITLE,
        named=True,
        created=1e9,
        updated=1e9,
        model=NAME,
        settings=ChatSettings(sampling=Sampling(temperature=0, max_tokens=24)),
        draft="What number is in the image?",
    )
    with closing(open_database(app.data / "chats.sqlite")) as db, transaction(db):
        save_archive(db, Archive(chat, [], []))


def _has_image(app: App) -> bool:
    with closing(sqlite3.connect(app.data / "chats.sqlite")) as db:
        return bool(db.execute("SELECT 1 FROM images").fetchall())
