"""Checks of the commands, chosen to load each native library that is imported on first use."""

import socket
from contextlib import suppress

import httpx2

from inglenook import __version__

from .. import desktop, driver
from ..driver import App, expect
from ..models import small_model
from ..places import ROOT

SAMPLES = ROOT / "tests/app/documents/samples"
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


def answers(app: App) -> None:
    version = app.json("doctor")["versions"]["inglenook"]
    expect(version == __version__, f"version {__version__}, not {version}")
    app.answers(small_model(app))


def reads_documents(app: App) -> None:
    (pdf := app.data / "note.pdf").write_bytes(PDF)
    files = ("--file", pdf, "--file", SAMPLES / "orders.xls")
    asked = app.json("ask", "What is it?", *files, "--model", small_model(app), "--max-tokens=1")
    expect("Milk,7,1234.56,2024-12-25" in asked["prompt"], "the workbook's rows in the prompt")
    expect("The password is heron." in asked["prompt"], "the PDF's text in the prompt")


def serves_json(app: App) -> None:
    app.needs_loopback = True
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = app.start("serve", "--model", small_model(app), f"--port={port}", env={})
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


def draws_and_restores_a_chat(app: App) -> None:
    """rich finds its tables of character widths by name, so the sample has to be drawn."""
    app.add_sample_chat()
    model = small_model(app)
    shown = app.run("chat", "--continue", "--model", model, typed="/help\n", TTY_COMPATIBLE="1")
    expect("── python ──" in shown, f"the sample chat in {shown!r}")
    app.run("backup", backup := app.data.with_suffix(".zip"))
    (empty := app.with_new_data("restored")).run("restore", backup)
    restored = empty.replies()
    expect(restored == [("complete", driver.SAMPLE)], f"the sample chat, not {restored}")
