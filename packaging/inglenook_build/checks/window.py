"""Checks of the window."""

import subprocess
import sys
from pathlib import Path

from .. import desktop, driver
from ..driver import App, expect
from ..models import small_model
from ..places import program


def chats_in_the_window(app: App) -> None:
    with desktop.screen() as screen, app.window(screen, "--model", small_model(app)):
        app.photograph(screen, "first-window")
        app.chat(screen, driver.CAPITAL)
    expect(app.json("chats", "search", "France"), "the chat to be kept")


def looks_like_the_source(app: App) -> None:
    """A missing font, icon, lexer or plugin raises no error. It only looks different."""
    source = App(program(Path(sys.prefix), "inglenook"), app.with_new_data("source").data)
    model = small_model(app)
    app.add_sample_chat()
    source.add_sample_chat()
    with (
        desktop.screen() as ours,
        desktop.screen() as theirs,
        app.window(ours, "--model", model),
        source.window(theirs, "--model", model),
    ):
        app.open_chat(ours, driver.SAMPLE_TITLE, driver.SAMPLE_TITLE)
        source.open_chat(theirs, driver.SAMPLE_TITLE, driver.SAMPLE_TITLE)

        def alike() -> bool:
            app.photograph(ours, "maths-and-code")
            app.photograph(theirs, "maths-and-code-from-source")
            pixels = [s.capture(app.data / "screen.gray").read_bytes() for s in (ours, theirs)]
            return driver.difference(*pixels) < driver.CURSOR

        desktop.wait_for(f"the window to look as the source's does (see {app.shots})", alike)


def stays_open(app: App) -> None:
    """For Windows and macOS, where nothing drives the window."""
    if sys.platform == "win32":
        app = App(app.program.with_stem("inglenookw"), app.data)
    with desktop.running(app.start("--model", small_model(app), env={})) as window:
        try:
            status = window.wait(15)
        except subprocess.TimeoutExpired:
            status = None
        expect(status is None, f"the window to stay open, but it ended with status {status}")
    expect((app.data / "chats.sqlite").exists(), "the window to open its history")
