"""Text from outside is shown by a terminal, and never obeyed."""

import asyncio
import json
import sys
from types import SimpleNamespace

import pytest
from rich.table import Table

from inglenook.chats.records import Message, plain_steps
from inglenook.cli.ask import _print_as_written
from inglenook.cli.main import main
from inglenook.cli.terminal import echo_json, plain_console
from inglenook_engine.status import Watched

WRITTEN = "a\x1b[2J\x1b]0;title\x07\x9b1m\r\n\tb"
SHOWN = "a␛[2J␛]0;title␇\\x9b1m\n\tb"


@pytest.mark.parametrize(("terminal", "printed"), [(True, SHOWN), (False, WRITTEN)])
async def test_a_replys_escape_codes_reach_only_a_pipe(capsys, monkeypatch, terminal, printed):
    def reply(state, text=""):
        steps = plain_steps(text, text)
        return Message(id="1", parent=None, role="assistant", created=0, state=state, steps=steps)

    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    message = Watched(reply("writing"))
    status = plain_console(stderr=True, force_terminal=True, color_system=None).status("")
    asyncio.get_running_loop().call_soon(message.set, reply("complete", WRITTEN))
    await _print_as_written(SimpleNamespace(message=message), status)
    out, reasoning = capsys.readouterr()
    assert out == printed
    assert reasoning.startswith("a␛[2J␛]0;title␇")


def test_an_error_shows_the_escape_codes_of_a_name(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(sys, "argv", ["inglenook", "ask", "Hi", "--model", "\x1b[2J.gguf"])
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(SystemExit):
        main()
    assert "␛[2J.gguf" in capsys.readouterr().err


def test_a_table_shows_the_escape_codes_of_a_name(capsys):
    table = Table("Name")
    table.add_row("\x1b[2J[bold]")
    plain_console().print(table)
    assert "␛[2J[bold]" in capsys.readouterr().out


def test_json_keeps_its_value_with_no_raw_control_character(capsys):
    echo_json(json.dumps(WRITTEN + "\x7f§", ensure_ascii=False).encode())
    printed = capsys.readouterr().out
    assert printed.rstrip().isprintable()
    assert json.loads(printed) == WRITTEN + "\x7f§"
