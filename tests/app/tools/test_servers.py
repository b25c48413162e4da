import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from inglenook import keys
from inglenook.faults import receiving_faults
from inglenook.folders import Folders
from inglenook.tools import secrets, typed
from inglenook.tools.config import ServerConfig
from inglenook.tools.listings import offered
from inglenook.tools.mcp.messages import ListedTool
from inglenook.tools.naming import with_unique_names
from inglenook.tools.toolbox import Toolbox
from inglenook_engine.errors import InglenookError

RUN = ServerConfig(command="run")
LISTED = (ListedTool("send", "", "{}", "as described"),)


def its_tool(toolbox, name):
    return offered(name, toolbox.servers.value.servers[name], LISTED)[0]


@pytest.mark.parametrize(
    "settings",
    [
        {"env": {"GITHUB_PERSONAL_ACCESS_TOKEN": "hunter2 ü"}},
        {"env": {"PGPASSWORD": "hunter2"}},
        {"env": {"DATABASE_URL": "postgres://me:hunter2@db/main"}},
        {"env": {"OPENAPI_MCP_HEADERS": '{"X-Id": "hunter2"}'}},
        {"env": {"ACCOUNT": "hunter2aB3dE5gH7jK9mN1pQ3sT5vW7yZ9"}},
        {"args": ("--api-key", "hunter2")},
        {"args": ("--access-token=hunter2",)},
        {"args": ("-e", "SLACK_TOKEN=hunter2")},
        {"args": ("--header", "Authorization: Bearer hunter2hunter2")},
        {"args": ("--config", '{"apiKey": "hunter2"}')},
        {"command": "", "url": "https://a.example/mcp?apiKey=hunter2&v=1"},
        {"command": "", "url": "https://a.example/mcp", "headers": {"X-Who": "hunter2"}},
    ],
)
async def test_a_secret_is_kept_in_the_keyring_and_in_no_file(toolbox, home, in_keyring, settings):
    config = replace(RUN, **settings)
    assert await toolbox.servers.put("s", config) == ""
    stored = Toolbox(Folders.create()).servers.value.servers["s"]
    assert secrets.reveal(stored)[0] == config
    assert "hunter2" not in "".join(path.read_text() for path in home.glob("*.*"))
    assert "hunter2" not in repr(secrets.masked(config))
    assert secrets.masked(stored) == secrets.masked(config)
    assert secrets.hide(stored)[0] == stored

    undo = await toolbox.servers.remove("s")
    assert in_keyring == {}
    await undo()
    assert secrets.reveal(toolbox.servers.value.servers["s"])[0] == config


def test_ordinary_settings_and_references_to_variables_stay_in_the_file():
    args = ("-y", "@scope/server@1.2", "-e", "API_TOKEN", f"git+https://a.example/b@{'a1' * 20}")
    args += ("--header", "Authorization:${AUTH}", "--no-auth", "--port", "80", "/home/me/keys")
    config = replace(RUN, args=args, env={"TZ": "UTC", "API_KEY": "${MY_KEY}", "PATH": "/bin"})
    assert secrets.hide(config) == (config, True)


async def test_without_a_keyring_a_secret_lasts_until_exit_and_its_loss_is_named(
    toolbox, monkeypatch
):
    warning = await toolbox.servers.put("s", replace(RUN, env={"TOKEN": "hunter2"}))
    assert "no keyring" in warning
    monkeypatch.setattr(keys, "_until_exit", {})
    await toolbox.servers.put("t", replace(RUN, env={"TOKEN": "${env:UNSET_HERE}"}))
    lost, unset = (await toolbox.offer(["s", "t"])).problems
    assert "not in the keyring. Enter it again" in lost
    assert "UNSET_HERE, which is not set" in unset


@pytest.mark.parametrize(
    ("change", "asks"),
    [
        ({"command": "other"}, True),
        ({"args": ("--all",)}, True),
        ({"env": {"NODE_OPTIONS": "-r x"}}, True),
        ({"cwd": "/"}, True),
        ({"timeout_seconds": 5}, False),
    ],
)
@pytest.mark.parametrize("by_hand", [False, True])
async def test_a_permission_lasts_only_while_the_same_thing_runs(toolbox, change, asks, by_hand):
    await toolbox.servers.put("s", RUN)
    await toolbox.allow_always(its_tool(toolbox, "s"))
    if by_hand:
        stored = json.loads(toolbox.servers.path.read_text())
        stored["mcpServers"]["s"] |= change
        toolbox.servers.path.write_text(json.dumps(stored))
        await toolbox.servers.reload()
    else:
        await toolbox.servers.put("s", replace(RUN, **change), replacing="s")
    assert await toolbox.needs_approval(its_tool(toolbox, "s")) is asks


async def test_a_permission_is_not_shared_with_another_server_or_a_later_one(toolbox):
    for name in ("s", "twin"):
        await toolbox.servers.put(name, RUN)
    await toolbox.allow_always(its_tool(toolbox, "s"))
    assert await toolbox.needs_approval(its_tool(toolbox, "twin"))
    command_line = Toolbox(Folders.create()).servers
    await command_line.remove("s")
    await command_line.put("s", RUN)
    assert await toolbox.needs_approval(its_tool(toolbox, "s"))


@pytest.mark.parametrize(
    ("name", "config", "words"),
    [
        ("", RUN, "needs a name"),
        ("Python", RUN, "built-in"),
        ("TAKEN", RUN, "already a server named taken"),
        ("s", ServerConfig(), "either a command or a URL"),
        ("s", ServerConfig(url="ftp://a.example"), "must look like"),
        ("s", ServerConfig(url="http://a.example:port"), "must look like"),
        ("s", ServerConfig(url="http://a.example", headers={"A": "b\r\nC: d"}), "HTTP does not"),
        ("s", replace(RUN, args=("\0",)), "no program can take"),
        ("s", replace(RUN, env={"A=B": ""}), "environment variable"),
    ],
)
async def test_a_bad_server_is_refused_with_the_cause(toolbox, name, config, words):
    await toolbox.servers.put("taken", RUN)
    with pytest.raises(InglenookError, match=words):
        await toolbox.servers.put(name, config)
    assert [source.name for source in toolbox.sources.value] == ["python", "taken"]


async def test_a_damaged_server_is_reported_never_run_in_part_and_kept_aside(toolbox):
    text = '{"mcpServers": {"good": {"command": "a"}, "bad": {"command": "b", "args": ["x", 1]}}}'
    toolbox.servers.path.write_text(text)
    with receiving_faults((faults := []).append):
        await toolbox.servers.reload()
    assert "mcpServers.bad.args.1 is not valid" in faults[0]
    await toolbox.servers.put("new", RUN)
    assert list(toolbox.servers.value.servers) == ["good", "new"]
    assert toolbox.servers.path.with_suffix(".damaged").read_text() == text


NAMES = st.text("ab_. é/1", min_size=1, max_size=4) | st.text("ab", min_size=60, max_size=90)


@given(st.lists(st.tuples(NAMES, NAMES), unique=True))
def test_names_for_the_model_are_safe_and_unique(pairs):
    tools = [offered(server, RUN, (ListedTool(tool, "", "{}", ""),))[0] for server, tool in pairs]
    names = [tool.name for tool in with_unique_names(tools)]
    assert len(set(names)) == len(pairs)
    assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", n) and "__" in n for n in names)


@given(st.lists(st.text()), st.dictionaries(st.sampled_from(["A", "b_2"]), st.text()))
def test_the_form_gives_back_the_settings_that_it_showed(args, env):
    config = replace(RUN, args=tuple(args), env=env)
    assert typed.from_fields(config, config.target, typed.pairs_text(config), "") == config


def test_a_command_is_read_as_it_would_be_typed_in_a_shell():
    config = typed.from_fields(RUN, 'A=1 npx -y "My Notes" #x', 'export B = "2"\n\n# no', "")
    assert config == ServerConfig(
        command="npx", args=("-y", "My Notes", "#x"), env={"A": "1", "B": "2"}
    )
    with pytest.raises(InglenookError, match="no closing quotation"):
        typed.from_fields(RUN, 'npx "a', "", "")
