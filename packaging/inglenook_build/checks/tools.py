"""Checks of the Python sandbox and of MCP servers."""

import json
import sys
from pathlib import Path

from inglenook.chats.calls.step import CallStep

from .. import desktop
from ..driver import App, expect
from ..models import small_model
from ..places import PACKAGING, program
from . import scripted_model


def runs_python(app: App) -> None:
    app.needs_loopback = True
    with scripted_model.calling("python", {"code": "import math\nmath.comb(50, 6)"}) as host:
        remote = {"address": f"http://{host}/v1", "models": ["scripted"]}
        (app.data / "settings.json").write_text(json.dumps({"remotes": [remote]}))
        reply = app.json("ask", "How many?", "--tool=python", f"--model=scripted@{host}")
    expect(reply["text"] == "15890700", f"the sandbox's result to reach the model: {reply}")


def calls_an_mcp_server(app: App) -> None:
    """The small model is made to call, and the tool's schema leaves it no choice."""
    result = "The lamp is lit, and its glass is green."
    app.run("tools", "add", "lamp", "--", "sh", PACKAGING / "mcp_server.sh", result)
    app.add_question("Lamp", "Switch the lamp on.", tools=("lamp",), require_call=True)

    def calls() -> list[CallStep]:
        return [call for message in app.messages("Lamp") for call in message.calls]

    def state() -> str:
        return next((call.state for call in calls()), "")

    with desktop.screen() as screen, app.window(screen, "--model", small_model(app)):
        app.open_chat(screen, "Lamp", "Lamp")
        screen.press("Return")
        desktop.wait_for("the call to ask for approval", lambda: state() == "asking")
        app.photograph(screen, "call-asking")
        screen.press("ctrl+j", "Return")
        desktop.wait_for("the call to end", lambda: state() not in ("asking", "running"))
        screen.press("ctrl+period")
        app.photograph(screen, "call-done")
    call = calls()[0]
    expect((call.state, call.result) == ("done", result), f"the server's words in {call}")


def lists_a_python_server(app: App) -> None:
    """A server that is itself in Python breaks if it inherits the bundle's libraries."""
    server = program(Path(sys.prefix), "mcp-server-time")
    app.run("tools", "add", "clock", "--", server, "--local-timezone=UTC")
    tools = app.json("tools", "list", "--start")[-1]["tools"]
    expect("get_current_time" in str(tools), f"the time server's tools, not {tools}")
