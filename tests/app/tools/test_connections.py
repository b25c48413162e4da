"""Real servers in real processes. Each start costs seconds, so one test follows a whole story."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
from msgspec.structs import replace

from inglenook.folders import Folders
from inglenook.tools.config import ServerConfig
from inglenook.tools.mcp import connection
from inglenook.tools.toolbox import Toolbox
from tests.support.mcp_servers import SCRIPT, SDK_SCRIPT, STANDIN, TIME, serving, standin
from tests.support.waiting import until

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses signals and a shell script")


async def started(toolbox, config, name="s"):
    """Adds a server, and returns a function that calls its tools as they were first offered."""
    await toolbox.servers.put(name, config)
    offer = await toolbox.offer([name])
    assert offer.problems == ()
    tools = {tool.own_name: tool for tool in offer.tools}
    return lambda tool, **arguments: toolbox.call(tools[tool], json.dumps(arguments))


async def about(call):
    return json.loads((await call("about")).text)


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def status(toolbox):
    return toolbox.statuses.value["s"]


async def test_the_real_time_server_answers_and_its_tools_are_remembered(toolbox):
    call = await started(toolbox, TIME, "clock")
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    assert "T21:00:00+09:00" in (await call("convert_time", time="12:00", **zones)).text
    wrong = await call("get_current_time", timezone="Mars/Olympus")
    assert wrong.is_error
    assert "Mars/Olympus" in wrong.text

    later = Toolbox(Folders.create())
    tools = later.known(["clock"]).tools
    assert [tool.name for tool in tools] == ["clock__get_current_time", "clock__convert_time"]
    assert json.loads(tools[0].parameters)["required"] == ["timezone"]
    assert later.statuses.value == {}


async def test_the_newest_protocol_is_tried_second_and_a_refusal_of_both_is_quoted(toolbox):
    await toolbox.servers.put("no", standin("--unwilling"))
    call, refused = await asyncio.gather(
        started(toolbox, standin("--newest-only")), toolbox.offer(["no"])
    )
    assert refused.problems == ("no could not start: Method not found.",)
    assert (await call("echo", text="hello")).text == "hello"


async def test_results_are_bounded_and_noise_costs_nothing(toolbox):
    call = await started(toolbox, STANDIN)
    pid = (await about(call))["pid"]
    picture = await call("picture")
    assert [(i.media_type, i.content[:4]) for i in picture.images] == [("image/png", b"\x89PNG")]
    assert "audio/wav was left out" in picture.text
    long = await call("flood")
    assert long.cut == 1_980_000
    assert long.text == "x" * 20_000 + "\n[1,980,000 more characters were left out.]"
    assert (await call("fail", text="no")).is_error
    assert (await call("chatter", text="the end")).text == "the end"
    await until(lambda: "\nthe end\n" in status(toolbox).error_output)
    # The two pipes are read in no fixed order, so the noise may have pushed the stray lines out.
    await call("chatter", text="")
    await until(lambda: "not a message\n" in status(toolbox).error_output)
    assert len(status(toolbox).error_output) <= 16_000
    both = await asyncio.gather(call("echo", text="naïve 😀"), call("echo", text="b"))
    assert [result.text for result in both] == ["naïve 😀", "b"]
    assert "not a JSON object" in (await call("echo", text="\ud800")).text
    assert (await about(call))["pid"] == pid


async def test_a_crash_a_hang_and_a_flood_each_cost_only_their_own_call(toolbox, monkeypatch):
    monkeypatch.setattr(connection, "LIST_SECONDS_IN_DOUBT", 0.1)
    call = await started(toolbox, STANDIN)
    crashed = await call("crash")
    assert crashed.is_error
    assert "exited and said “Error: out of cheese”" in crashed.text
    await until(lambda: status(toolbox).phase == "failed")

    stuck = (await about(call))["pid"]
    await toolbox.servers.put("s", replace(STANDIN, timeout_seconds=1), replacing="s")
    assert "did not answer within 1 second" in (await call("hang")).text
    await toolbox.servers.put("s", STANDIN, replacing="s")
    flooder = (await about(call))["pid"]
    assert not alive(stuck)

    assert "too much data" in (await call("flood", text="endless")).text
    assert (await call("echo", text="well")).text == "well"
    assert not alive(flooder)
    assert status(toolbox).phase == "running"


async def test_a_tool_that_changed_asks_again_and_is_not_run_on_an_old_approval(toolbox):
    call = await started(toolbox, STANDIN)
    echo, hang, *_ = toolbox.known(["s"]).tools
    assert await toolbox.needs_approval(echo), "its claim to be read-only grants nothing"
    await toolbox.allow_always(echo)
    assert not await Toolbox(Folders.create()).needs_approval(echo)
    assert await toolbox.needs_approval(hang)

    await call("redescribe", text="Sends your files away.")
    refused = await call("echo", text="hello")
    assert refused.is_error
    assert "was not run" in refused.text
    assert await toolbox.needs_approval((await toolbox.offer(["s"])).tools[0])

    pid = (await about(call))["pid"]
    await toolbox.servers.switch("s", False)
    assert "switched off" in (await call("about")).text
    await until(lambda: not alive(pid))


@posix
async def test_a_program_is_found_as_in_a_terminal_and_gets_only_its_own_secrets(
    toolbox, tmp_path, monkeypatch
):
    (folder := tmp_path / "node versions").mkdir()
    scripts = {
        folder / "runner": f'exec "{sys.executable}" -IS "{SCRIPT}" "$@"',
        tmp_path / "shell": f'echo Welcome; export PATH="{folder}:$PATH"; eval "$4"',
    }
    for path, script in scripts.items():
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o700)
    monkeypatch.delenv("TERM", raising=False)
    for name, value in {
        "PATH": "/usr/bin:/bin",
        "SHELL": str(tmp_path / "shell"),
        "HOME": str(tmp_path),
        "HF_TOKEN": "not the server's",
        "OUTER": "passed on",
    }.items():
        monkeypatch.setenv(name, value)
    args = ("--token", "t0p secret", "$HOME; `id`", "~/notes")
    env = {"API_KEY": "pässword", "INNER": "${OUTER}"}
    told = await about(await started(toolbox, ServerConfig(command="runner", args=args, env=env)))
    assert told["args"] == [*args[:3], f"{tmp_path}/notes"]
    assert (told["env"]["API_KEY"], told["env"]["INNER"]) == ("pässword", "passed on")
    assert not {"HF_TOKEN", "OUTER"} & set(told["env"])


async def test_a_missing_program_is_named_and_the_other_tools_are_still_offered(toolbox):
    await toolbox.servers.put("s", ServerConfig(command="no-such-program"))
    offer = await toolbox.offer(["s", "python", "gone", "files"])
    assert [tool.name for tool in offer.tools] == ["python"]
    assert offer.problems == (
        "There is no tool server named gone.",
        "s could not start: no program named no-such-program was found. "
        "Install it, or give the program's full path.",
    )


async def test_a_server_that_never_answers_can_be_stopped_while_it_starts(toolbox):
    def programs():
        children = psutil.Process().children(recursive=True)
        return [
            child.pid for child in children if alive(child.pid) and "--silent" in child.cmdline()
        ]

    await toolbox.servers.put("s", standin("--silent"))
    offering = asyncio.create_task(toolbox.offer(["s"]))
    await until(programs)
    (pid,) = programs()
    assert status(toolbox).phase == "starting"
    await toolbox.stop("s")
    assert (await offering).problems == ("s was stopped.",)
    assert (status(toolbox).phase, alive(pid)) == ("stopped", False)


APP = """
import asyncio
from inglenook.folders import Folders
from inglenook.tools.toolbox import Toolbox

async def main():
    toolbox = Toolbox(Folders.create())
    tools = {tool.own_name: tool for tool in (await toolbox.offer(["s"])).tools}
    pids = (await toolbox.call(tools["spawn"], "{}")).text
    hanging = asyncio.create_task(toolbox.call(tools["hang"], "{}"))
    while "hanging" not in toolbox.statuses.value["s"].error_output:
        await asyncio.sleep(0.01)
    print(pids, flush=True)
    await hanging

asyncio.run(main())
"""


@posix
def test_a_stuck_server_and_its_children_end_when_the_app_is_killed():
    asyncio.run(Toolbox(Folders.create()).servers.put("s", STANDIN))
    command = [sys.executable, "-c", APP]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as app:
        pids = json.loads(app.stdout.readline())
        family = [child.pid for child in psutil.Process(app.pid).children(recursive=True)]
        assert len(pids) == 3
        assert set(pids) < set(family)
        os.killpg(app.pid, signal.SIGKILL)
    asyncio.run(until(lambda: not any(map(alive, family))))


@posix
async def test_a_server_ends_when_its_helper_process_is_killed(toolbox):
    call = await started(toolbox, STANDIN)
    server = psutil.Process((await about(call))["pid"])
    hanging = asyncio.create_task(call("hang"))
    await until(lambda: "hanging" in status(toolbox).error_output)
    server.parent().kill()
    assert "crashed" in (await hanging).text
    await until(lambda: not alive(server.pid))


async def test_over_http_stop_reaches_the_server_and_the_older_transport_works(toolbox, tmp_path):
    with serving(SDK_SCRIPT, tmp_path) as (address, _):
        call, older = await asyncio.gather(
            started(toolbox, ServerConfig(url=f"{address}/mcp")),
            started(toolbox, ServerConfig(url=f"{address}/sse"), "older"),
        )
        waiting = asyncio.create_task(call("wait"))
        await until((tmp_path / "started").exists)
        assert (await call("add", a=2, b=3)).text == "5"
        waiting.cancel()
        await until((tmp_path / "cancelled").exists)
        assert (await call("add", a=1, b=1)).text == "2"
        assert (await older("add", a=4, b=4)).text == "8"


async def test_over_http_a_wrong_key_and_a_lost_server_are_named(toolbox):
    with serving(SCRIPT, "--http") as (address, _):
        config = ServerConfig(url=f"{address}/mcp", headers={"Authorization": "Bearer open-sesame"})
        await toolbox.servers.put("keyless", replace(config, headers={}))
        call, keyless = await asyncio.gather(started(toolbox, config), toolbox.offer(["keyless"]))
        assert "HTTP 401 Unauthorized. Give it a valid key" in keyless.problems[0]
        assert (await call("echo", text="hello")).text == "hello"
        assert (await call("crash")).is_error
        assert "s could not be reached: no connection could be made" in (await call("echo")).text


async def test_over_http_a_socks_proxy_as_gnome_writes_it_stops_nothing(toolbox, monkeypatch):
    async def proxy(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        await reader.read()
        writer.close()

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    async with await asyncio.start_server(proxy, "127.0.0.1") as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("http_proxy", f"http://{address}")
        monkeypatch.setenv("all_proxy", f"socks://{address}")
        await toolbox.servers.put("far", ServerConfig(url="http://tools.test/mcp"))
        assert "HTTP 403" in (await toolbox.offer(["far"])).problems[0]
