import json
import sys

import pytest

from inglenook.tools import importing
from inglenook.tools.config import ServerConfig
from inglenook_engine.errors import InglenookError

ENTRY = '"time": {"command": "uvx", "args": ["café", "http://a//b,]"]}'
TIME = ServerConfig(command="uvx", args=("café", "http://a//b,]"))


@pytest.mark.parametrize(
    "text",
    [
        f'{{"mcpServers": {{{ENTRY}}}, "theme": "dark"}}',
        f'{{"servers": {{{ENTRY}}}}}',
        f'{{"mcp": {{"servers": {{{ENTRY}}}}}}}',
        f'"mcpServers": {{{ENTRY}}}',
        f"{{{ENTRY}}}",
        f"{ENTRY},",
        f'```json\n{{ // mine\n"mcpServers": /* all */ {{{ENTRY}, // last\n}}}}\n```',
    ],
)
def test_the_shapes_that_manuals_show_are_read_alike(text):
    assert importing.read_text(text) == importing.Found({"time": TIME})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "mcp.json").write_text(f'{{"mcpServers":\r\n{{{ENTRY}}}}}', encoding)
    assert importing.read_file(path).servers == {"time": TIME}


def test_a_bad_entry_is_named_and_costs_no_other_and_no_permission_comes_in():
    entries = {
        "empty": {},
        "odd": {"command": "a", "args": "b"},
        "python": {"command": "uvx one", "env": {"PORT": 80, "ON": True}, "autoApprove": ["run"]},
        "jan": {
            "type": "http",
            "command": "",
            "args": [],
            "url": "http://a.example",
            "active": False,
        },
    }
    found = importing.read_text(json.dumps({"mcpServers": entries}))
    assert found.servers == {
        "python-2": ServerConfig(command="uvx", args=("one",), env={"PORT": "80", "ON": "true"}),
        "jan": ServerConfig(url="http://a.example", enabled=False),
    }
    assert [problem.split()[0] for problem in found.problems] == ["empty", "odd"]
    assert "autoApprove of python-2 was left out" in found.notes[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [("{\n\nnope", "on line 3"), ("[" * 100_000, "too deeply"), (" " * 2**23, "at most 4 MB")],
    ids=["syntax", "deep", "long"],
)
def test_what_is_not_json_is_refused_with_the_cause(text, words):
    with pytest.raises(InglenookError, match=words):
        importing.read_text(text)


async def test_importing_twice_adds_nothing_and_a_taken_name_is_never_replaced(toolbox):
    await toolbox.servers.put("time", mine := ServerConfig(command="mine"))
    for _ in range(2):
        outcome = await importing.add_found(importing.Found({"time": TIME}), toolbox.servers)
    assert toolbox.servers.value.servers == {"time": mine, "time-2": TIME}
    assert outcome.notes == ("time is there already, and was not changed.",)


@pytest.mark.skipif(sys.platform != "linux", reason="the folders of Linux")
def test_other_apps_servers_are_found_unless_that_is_turned_off(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "LMSTUDIO_HOME"):
        monkeypatch.delenv(variable, raising=False)
    for place, text in {
        ".lmstudio/mcp.json": "{broken",
        ".local/share/Jan/data/mcp_config.json": f'{{"mcpServers": {{{ENTRY}}}}}',
        ".config/Claude/claude_desktop_config.json": '{"preferences": {}}',
    }.items():
        (tmp_path / place).parent.mkdir(parents=True)
        (tmp_path / place).write_text(text)
    assert importing.in_other_apps() == {}
    monkeypatch.delenv("INGLENOOK_OTHER_APPS")
    found = importing.in_other_apps()
    assert "not valid JSON" in found["LM Studio"].problems[0]
    assert (found["Jan"].servers, found["Claude Desktop"]) == ({"time": TIME}, importing.Found())
