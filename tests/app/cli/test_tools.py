import json
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from inglenook.cli.main import inglenook
from inglenook_engine.errors import InglenookError
from tests.support.mcp_servers import SCRIPT


def run(*words):
    return (
        CliRunner()
        .invoke(inglenook, ["tools", *words], catch_exceptions=False, standalone_mode=False)
        .stdout
    )


def listed(*options):
    return {record.pop("name"): record for record in json.loads(run("list", "--json", *options))}


def test_a_server_is_added_listed_started_only_on_request_and_removed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "server.py").write_text(
        f"open('ran', 'w'); import runpy; runpy.run_path({SCRIPT!r}, run_name='__main__')"
    )
    run("add", "mine", "--env", "A=b", "--", sys.executable, "-IS", "server.py")
    assert listed()["mine"] == {
        "kind": "program",
        "enabled": True,
        "command": [sys.executable, "-IS", "server.py"],
        "url": None,
        "tools": None,
        "problem": None,
    }
    assert not (tmp_path / "ran").exists()
    echo = {"name": "echo", "description": "Says the text back.", "allowed": False}
    assert listed("--start")["mine"]["tools"][0] == echo
    assert (tmp_path / "ran").exists()
    assert "    echo  Says the text back.\n" in run("list")
    assert run("remove", "mine") == "Removed mine.\n"
    assert list(listed()) == ["python"]


def test_an_import_adds_what_it_can_and_fails_for_the_rest(tmp_path):
    entries = {"docs": {"url": "https://docs.example/mcp"}, "odd": {"args": []}}
    (path := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": entries}))
    with pytest.raises(InglenookError, match="odd needs either a command or a URL"):
        run("import", str(path))
    assert listed()["docs"]["url"] == "https://docs.example/mcp"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["add", "x"], "either a command"),
        (["add", "x", "--url", "https://a.example", "--env", "A=b"], "--env goes with a command"),
        (["add", "x", "--env", "oops", "--", "run"], "must be NAME=value"),
        (["add", "x", "--env", "API_KEY=abc", "--", "run"], "no keyring"),
        (["remove", "x"], "no tool server named x"),
    ],
)
def test_a_mistake_is_named_and_adds_nothing(words, cause):
    with pytest.raises((InglenookError, click.UsageError), match=cause):
        run(*words)
    assert list(listed()) == ["python"]


def test_the_app_never_imports_the_sdk_or_the_sandbox_to_start():
    heavy = "{'mcp', 'pydantic', 'pydantic_monty'} & set(sys.modules)"
    code = f"import sys, inglenook.services, inglenook.cli.tools; print({heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
