"""Checks of images: each format is decoded, a screenshot is answered, and an SVG is drawn."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from .. import desktop
from ..driver import SAMPLE_TITLE, App, expect
from ..models import seeing_model, small_model

# On X11, what was copied lasts only as long as the program that copied it.
COPY = """import sys
from PySide6.QtGui import QGuiApplication, QImage
app = QGuiApplication(["copy", "-platform", "xcb"])
app.clipboard().setImage(QImage(sys.argv[1]))
print(flush=True)
app.exec()"""


def decodes_images(app: App) -> None:
    """The model cannot see, but `ask` says so of a file only after decoding it."""
    kinds = ("png", "jpg", "webp", "gif", "bmp", "tiff")
    # Without a document, `ask` would have nothing to send.
    (note := app.data / "note.txt").write_text("A note.")
    files: list[str | Path] = ["--file", note]
    for kind in kinds:
        Image.new("RGB", (64, 48), "red").save(file := app.data / f"red.{kind}")
        files += ["--file", file]
    asked = app.json("ask", "What is it?", *files, "--model", small_model(app), "--max-tokens=1")
    decoded = [each for each in asked["skipped"] if " is an image, and " in each["reason"]]
    expect(len(decoded) == len(kinds), f"every image to be decoded: {asked['skipped']}")


def answers_a_screenshot(app: App) -> None:
    model = seeing_model(app)
    # The image is read as only two tiles, which is quicker.
    settings = {"models": {model.stem: {"load": {"image_tokens": 64}}}}
    (app.data / "settings.json").write_text(json.dumps(settings))
    app.add_question("Screenshot", "What number is in the image?")
    picture = Image.new("RGB", (640, 480), "white")
    font = ImageFont.load_default(200)
    ImageDraw.Draw(picture).text((320, 240), "875", "black", font, anchor="mm")
    picture.save(screenshot := app.data / "screenshot.png")
    with_projector = f"{app.path_to(model.parent)}/{model.name}"
    with desktop.screen() as screen, app.window(screen, "--model", with_projector):
        command = [sys.executable, "-c", COPY, str(screenshot)]
        env = os.environ | {"DISPLAY": screen.display}
        with desktop.running(subprocess.Popen(command, env=env, stdout=subprocess.PIPE)) as copier:
            assert copier.stdout
            copier.stdout.readline()
            app.open_chat(screen, "Screenshot", "Screenshot")
            screen.press("ctrl+v")
            desktop.wait_for("the screenshot to be stored", lambda: _has_image(app))
        screen.press("Return")
        desktop.wait_for("a reply", lambda: any(state != "writing" for state, _ in app.replies()))
        app.photograph(screen, "screenshot-answered")
    expect("875" in app.replies()[0][1], f"the screenshot's number in {app.replies()}")


def previews_an_svg(app: App) -> None:
    drawing = '<svg viewBox="0 0 90 60"><circle cx="45" cy="30" r="30" fill="#12c9a7"/></svg>'
    app.add_sample_chat(f"```svg\n{drawing}\n```")
    with desktop.screen() as screen, app.window(screen):

        def drawn() -> bool:
            pixels = screen.capture(app.data / "screen.rgb").read_bytes()
            return pixels.count(b"\x12\xc9\xa7") > 1000

        app.open_chat(screen, SAMPLE_TITLE, SAMPLE_TITLE)
        expect(not drawn(), "no picture before it is asked for")
        app.command(screen, "Preview the SVG")
        desktop.wait_for("the circle to be drawn", drawn)
        app.photograph(screen, "svg")


def _has_image(app: App) -> bool:
    with closing(sqlite3.connect(app.data / "chats.sqlite")) as db:
        return bool(db.execute("SELECT 1 FROM images").fetchall())
