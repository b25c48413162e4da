"""The test that every bundle must pass, on every system."""

import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from inglenook import __version__

from . import desktop, driver, seeing
from .driver import App, expect
from .places import ROOT, cache, program
from .steps import say

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORKBOOK = ROOT / "tests/app/documents/samples/orders.xls"
PDF = b"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Count 1/Kids[3 0 R]>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 300 100]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 51>> stream
BT /F 12 Tf 20 50 Td (The password is heron.) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
"""


def smoke(frozen: Path, shots: Path, *, pull: bool) -> None:
    model = small_model(frozen, again=pull)
    # On Windows a helper may hold its log for a moment after the app has gone.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        app = App(frozen, Path(scratch, "frözen home"))
        say("Asking the bundle a question")
        version = app.json("doctor")["versions"]["inglenook"]
        expect(version == __version__, f"version {__version__}, not {version}")
        app.answers(model)
        say("Trying the parts that load native libraries on first use")
        reads_documents(app, model)
        seeing.decodes_images(app, model, also=app.data / "note.pdf")
        serves_json(app, model)
        starts_tools(app)
        chats_in_terminal(terminal := App(frozen, Path(scratch, "terminal")), model)
        restores_backup(terminal, to=App(frozen, Path(scratch, "restored")))
        if sys.platform == "linux":
            say("Chatting in the bundle's window")
            source = App(program(Path(sys.prefix), "inglenook"), Path(scratch, "source"))
            chat_in_window(app, source, model, shots)
            say("Pasting a screenshot into the bundle's window")
            seeing.answers_a_screenshot(App(frozen, Path(scratch, "seeing")), shots)
        else:
            say("Opening the bundle's window")
            windowed = frozen.with_stem("inglenookw") if sys.platform == "win32" else frozen
            stays_open(App(windowed, app.data), model)


def small_model(frozen: Path, *, again: bool = False) -> Path:
    """Pull the test model with the bundle itself, which exercises its TLS and its converter."""
    model = cache() / f"{MODEL.rpartition('/')[2]}-Q8_0.gguf"
    if again or not model.exists():
        say(f"Pulling {MODEL}")
        model.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache()) as scratch:
            app = App(frozen, Path(scratch))
            expect(not app.start("models", "pull", MODEL, env={}).wait(), "the pull to succeed")
            (pulled,) = Path(scratch).rglob("*.gguf")
            shutil.move(pulled, model)
    return model


def reads_documents(app: App, model: Path) -> None:
    (pdf := app.data / "note.pdf").write_bytes(PDF)
    asked = app.json(
        "ask", "What is it?", "--file", pdf, "--file", WORKBOOK, "--model", model, "--max-tokens=1"
    )
    expect("Milk,7,1234.56,2024-12-25" in asked["prompt"], "the workbook's rows in the prompt")
    expect("The password is heron." in asked["prompt"], "the PDF's text in the prompt")


def serves_json(app: App, model: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = app.start("serve", "--model", model, f"--port={port}", env={})
    client = httpx2.Client(base_url=f"http://127.0.0.1:{port}/v1", timeout=None, trust_env=False)
    with desktop.running(server), client:

        def first_model() -> str | None:
            expect(server.poll() is None, "the server to start")
            with suppress(httpx2.ConnectError):
                return str(client.get("/models").json()["data"][0]["id"])
            return None

        schema = {"name": "bird", "schema": {"enum": ["heron"]}}
        request = {
            "model": desktop.wait_for("the server", first_model),
            "messages": [{"role": "user", "content": "Name a bird."}],
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        answer = client.post("/chat/completions", json=request)
        expect("heron" in answer.text and answer.is_success, f"a heron in {answer.text}")


def starts_tools(app: App) -> None:
    """`tools list --start` fails unless the sandbox runs code and every server answers."""
    server = program(Path(sys.prefix), "mcp-server-time")
    added = app.start("tools", "add", "clock", "--", server, "--local-timezone=UTC", env={})
    expect(not added.wait(), "a tool server to be added")
    tools = app.json("tools", "list", "--start")[-1]["tools"]
    expect("get_current_time" in str(tools), f"the time server's tools, not {tools}")
    expect(not app.start("tools", "remove", "clock", env={}).wait(), "the server to be removed")


def chats_in_terminal(app: App, model: Path) -> None:
    """rich finds its tables of character widths by name, so the sample has to be drawn."""
    app.add_sample_chat()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = {"TTY_COMPATIBLE": "1"}
    with desktop.running(
        app.start("chat", "--continue", "--model", model, env=env, **pipes)
    ) as chat:
        shown = chat.communicate(b"/help\n", timeout=10 * desktop.PATIENCE)[0].decode()
    expect(not chat.returncode and "── python ──" in shown, f"the sample chat in {shown!r}")


def restores_backup(app: App, to: App) -> None:
    backup = app.data.with_suffix(".zip")
    expect(not app.start("backup", backup, env={}).wait(), "a backup to be written")
    expect(not to.start("restore", backup, env={}).wait(), "the backup to be restored")
    expect(to.replies() == [("complete", driver.SAMPLE)], f"the sample chat, not {to.replies()}")


def chat_in_window(app: App, source: App, model: Path, shots: Path) -> None:
    shots.mkdir(parents=True, exist_ok=True)
    app.add_sample_chat()
    source.add_sample_chat()
    with (
        desktop.screen() as ours,
        desktop.screen() as theirs,
        app.window(ours, "--model", model),
    ):
        with source.window(theirs, "--model", model):
            app.open_chat(ours, driver.SAMPLE_TITLE, driver.SAMPLE_TITLE)
            source.open_chat(theirs, driver.SAMPLE_TITLE, driver.SAMPLE_TITLE)

            # A missing font, icon, lexer or plugin raises no error. It only looks different.
            def alike() -> bool:
                ours.capture(shots / "frozen.png")
                theirs.capture(shots / "source.png")
                pixels = [s.capture(app.data / "screen.gray").read_bytes() for s in (ours, theirs)]
                return driver.difference(*pixels) < driver.CURSOR

            desktop.wait_for(f"the bundle to look as the source does (see {shots})", alike)
        app.chat(ours, driver.CAPITAL)
    expect(app.json("chats", "search", "France"), "the chat to be kept")


def stays_open(app: App, model: Path) -> None:
    with desktop.running(app.start("--model", model, env={})) as window:
        try:
            status = window.wait(15)
        except subprocess.TimeoutExpired:
            status = None
        expect(status is None, f"the window to stay open, but it ended with status {status}")
    expect((app.data / "chats.sqlite").exists(), "the window to open its history")
