"""`ask --tool`: its approvals and its JSON, with a scripted model."""

import json
import os
import sys
from itertools import takewhile

import pytest
from click.testing import CliRunner

from inglenook.chats.calls.step import CallStep
from inglenook.cli import ask as command
from inglenook.cli.approval import TerminalApproval
from inglenook.cli.main import inglenook
from inglenook.cli.terminal import plain_console
from inglenook.folders import Folders
from tests.support.mcp_servers import STANDIN

ECHO = 'call:box__echo {"text": "hi"}'


@pytest.fixture
def ask(machine, monkeypatch):
    monkeypatch.setattr(command, "EngineHost", lambda: machine)
    data = Folders.create().data
    (data / "settings.json").write_text('{"default_tools": ["python"]}')
    server = {"command": STANDIN.command, "args": STANDIN.args}
    (data / "tools.json").write_text(json.dumps({"mcpServers": {"box": server}}))
    return lambda *words: CliRunner().invoke(inglenook, ["ask", "--model", "first", *words])


def test_the_windows_default_tools_do_not_reach_ask(ask, machine):
    assert json.loads(ask("Hi", "--json").stdout)["tool_calls"] == []
    assert machine.scripts["first"].requests[0].tools == ()


def test_python_needs_no_yes_and_only_the_answer_goes_to_standard_output(ask):
    done = ask('call:python {"code": "6 * 7"}', "--tool", "python")
    assert (done.stdout, done.stderr) == ("Result: 42\n", "Ran Python\n")


def test_a_pipe_denies_and_yes_allows_without_granting_anything(ask):
    [allowed] = json.loads(ask(ECHO, "--tool", "box", "--yes", "--json").stdout)["tool_calls"]
    assert (allowed["name"], allowed["arguments"]) == ("box__echo", {"text": "hi"})
    assert (allowed["result"], allowed["state"]) == ("hi", "done")

    done = ask(ECHO, "--tool", "box", "--json")
    [denied] = json.loads(done.stdout)["tool_calls"]
    assert (denied["result"], denied["state"], "--yes" in done.stderr) == ("", "denied", True)


def test_a_tool_that_is_not_there_is_an_error(ask):
    assert str(ask("Hi", "--tool", "pyhton").exception) == "There is no tool server named pyhton."


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a pseudo-terminal.")
@pytest.mark.parametrize(("typed", "decision"), [("Y", "once"), ("a", "always"), ("", "deny")])
async def test_a_terminal_is_asked(monkeypatch, typed, decision):
    ours, theirs = os.openpty()
    call = CallStep(id="1", name="a__b", source="a", tool="b", arguments='{"x": 1}', state="asking")
    with os.fdopen(ours, "r+b", 0) as user, os.fdopen(theirs, "w") as terminal:
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", terminal)
            patch.setattr(sys, "stderr", terminal)
            user.write(f"{typed}\n".encode())
            assert await TerminalApproval(False, plain_console().status(""))(call) == decision
        # One read of a terminal may give only its echo, so read up to a mark.
        print("END", file=terminal, flush=True)
        shown = b"".join(takewhile(lambda line: b"END" not in line, user))
        assert b"Allow a to run b?" in shown
