"""`inglenook chat` as a process in a pseudo-terminal, beside this one, which is the window."""

import asyncio
import json
import os
import select
import subprocess
import sys

import pytest
from PIL import Image
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_input

from inglenook.chats.records import ChatSettings
from inglenook.cli.chatting.keyboard import TerminalKeyboard
from inglenook.folders import Folders
from inglenook_engine.errors import InglenookError
from tests.support.mcp_servers import STANDIN
from tests.support.remote_standin import standing_in
from tests.support.scripted_chat import COMMAND, ROOT, terminal_chat
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It needs a pseudo-terminal.")


@pytest.fixture
async def window(scripted_services):
    scripted_services.settings.change(write_titles=False, last_model="first")
    await scripted_services.settings.keep("write_titles", "last_model")
    return scripted_services


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


def texts(conversation):
    return [message.text for message in conversation.branch]


async def only_chat(window):
    await until(lambda: window.chats.all.value)
    return await window.chats.open_chat(window.chats.all.value[0].id)


async def piped(lines, *arguments, encoding="utf-8"):
    options = {"input": lines.encode(encoding), "cwd": ROOT, "capture_output": True}
    done = await asyncio.to_thread(subprocess.run, [*COMMAND, *arguments], **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


async def test_a_chat_is_typed_drawn_stopped_and_seen_by_the_window(window):
    items = "".join(f"- item **{number:02}**\n" for number in range(30))
    reply = f"# Title\n\n{items}\n```py\nx = 1\n```\nbell\x1b]0;pwned\x07 &#155;2J end"
    async with terminal_chat() as terminal:
        terminal.type(pasted(f"say:{reply}") + "\r")
        await terminal.shows(" • item 29")
        shown = terminal.text
        assert [shown.count(f" • item {number:02}\n") for number in range(30)] == [1] * 30
        assert "── py ──\nx = 1\n\nbell␛]0;pwned␇" in shown
        assert b"\x1b]0;pwned" not in terminal.raw
        assert "\x9b".encode() not in terminal.raw
        assert "Ctrl+C stops" not in shown

        terminal.type("forevr\x1b[De\r")
        await terminal.shows("Writing", at_prompt=False)
        terminal.type("one\\\rtwo\x1b\rthree\x03")
        await terminal.shows("Stopped.", at_prompt=False)
        terminal.type("\r")
        await terminal.shows("  three\n\nHello there.")

        terminal.type("dropped\x03/nope\r")
        await terminal.shows("There is no command /nope", at_prompt=False)
        terminal.type("\x03")
        assert await terminal.leave() == 0
    chat = await only_chat(window)
    await until(lambda: len(chat.branch) == 6 and chat.branch[-1].state == "complete")
    assert texts(chat)[::2] == [f"say:{reply}", "forever", "one\ntwo\nthree"]
    assert [each.state for each in chat.branch[1::2]] == ["complete", "stopped", "complete"]


async def test_a_terminal_and_the_window_take_turns_in_one_chat(window):
    chat = window.chats.new("second")
    await chat.send("In the window")
    await chat.finished()
    chat.state.set_draft("Not sent yet")
    await window.chats.save()
    async with terminal_chat("--resume", chat.id[:6]) as terminal:
        assert "› In the window\n\nHello there." in terminal.text
        terminal.type("In the terminal\r")
        await terminal.shows("Turns: 3.")
        await until(lambda: texts(chat)[-1] == "Turns: 3." and not chat.written_elsewhere)
        assert chat.chat.value.draft == "Not sent yet"

        await chat.send("say:Back here")
        await terminal.shows("› say:Back here\n\nBack here")
        terminal.type("forever\r")
        await until(lambda: chat.written_elsewhere and chat.branch[-1].text)
        with pytest.raises(InglenookError, match="Another window or terminal"):
            await chat.send("Too soon")
        terminal.process.kill()
        await until(lambda: chat.branch[-1].state == "interrupted")
    assert len((await window.chats.archive(chat.id)).messages) == len(chat.branch) == 8


async def test_enter_sends_even_while_news_is_printed_above_the_prompt():
    keys, terminal = os.openpty()
    with (
        os.fdopen(terminal) as source,
        os.fdopen(keys, "wb", 0) as typing,
        create_app_session(input=create_input(source)),
    ):
        keyboard = TerminalKeyboard([])
        message = asyncio.create_task(keyboard.message("Hel"))
        await until(lambda: keyboard._session.app.is_running)
        async with keyboard.aside():
            typing.write(b"lo\r")
            await until(lambda: select.select([source], [], [], 0)[0])
        assert await asyncio.wait_for(message, 10) == "Hello"


async def test_when_both_write_at_once_each_reply_is_kept_whole(window, monkeypatch):
    chat = window.chats.new("first")
    await chat.send("Start")
    await chat.finished()
    await window.chats.save()
    theirs, ours = "t" * 900, "w" * 900
    async with terminal_chat("--continue") as terminal:
        # The window has not noticed the terminal's message when it sends its own.
        async with window.chats._others._one_at_a_time:
            terminal.type(pasted(f"say:{theirs}") + "\r")
            await terminal.shows("Writing", at_prompt=False)
            await chat.send(f"say:{ours}")
        await chat.finished()
        await terminal.shows("")
        assert await terminal.leave() == 0
    await window.chats.catch_up()
    stored = (await window.chats.archive(chat.id)).messages
    assert sorted(each.text for each in stored if each.role == "assistant")[1:] == [theirs, ours]
    assert {each.state for each in stored} == {"complete"}
    assert texts(chat)[-1] == ours
    assert len(chat.state.tree.siblings(chat.branch[2].id)) == 2


async def test_files_images_and_approved_tools_reach_the_model(window, tmp_path):
    server = {"command": STANDIN.command, "args": STANDIN.args}
    (Folders.create().data / "tools.json").write_text(json.dumps({"mcpServers": {"box": server}}))
    (tmp_path / "my notes.txt").write_text("The key is under the mat.")
    Image.new("RGB", (64, 64), "red").save(tmp_path / "red.png")
    async with terminal_chat("--model", "second") as terminal:
        terminal.type(f"/file '{tmp_path}/my notes.txt' {tmp_path}/red.png\r")
        await terminal.shows("next message: my notes.txt, red.png")
        terminal.type("Look\r")
        await terminal.shows("Turns: ")
        terminal.type("/model first\r/tools box\r")
        await terminal.shows("On: box.")
        for times, keys in enumerate(("n\r", "\x03", "y\r"), 1):
            terminal.type('call:box__echo {"text": "hi"}\r')
            await terminal.shows("n = deny [n]:", times, at_prompt=False)
            terminal.type(keys)
            await terminal.shows("▸ ", times)
        assert "Result: hi" in terminal.text
        assert await terminal.leave() == 0
    await window.chats.catch_up()
    chat = await only_chat(window)
    assert "under the mat" in await chat.state.prompt(chat.branch[1].id)
    assert len(chat.branch[1].report.images_sent) == 1
    replies = chat.branch[3::2]
    assert [each.calls[0].state for each in replies] == ["denied", "skipped", "done"]
    assert [each.state for each in replies] == ["complete", "stopped", "complete"]


async def test_a_remote_model_is_used_only_when_it_is_named(window):
    async with standing_in() as server:
        await window.models.remote.add(server.address)
        name = window.models.remote.all[0].name
        window.settings.change(last_model=name)
        await window.settings.keep("last_model")
        named = await piped("Hi\n", "--model", name)
        assert (named.stdout, len(server.bodies)) == ("Fine\n", 1)
        assert "which may forward it" in named.stderr

        heard = len(server.heads)
        resumed = await piped("say:Here\n", "--continue")
        assert (resumed.stdout, len(server.heads)) == ("Here\n", heard)
        assert "only with --model" in resumed.stderr


async def test_lines_saved_as_utf_16_are_the_same_messages(window):
    done = await piped("say:One\r\nsay:上\r\n", encoding="utf-16")
    assert done.stdout == "One\n上\n"


async def test_a_chat_starts_in_its_project_and_a_pipe_learns_of_an_error(window):
    project = window.projects.create("Garden")
    window.projects.set_settings(project.id, ChatSettings(system_prompt="Mind the roses."))
    await window.chats.save()
    done = await piped("say:**Yes**\r\n/file ~nowhere.txt\n", "--project", "garden")
    assert (done.stdout, done.returncode) == ("**Yes**\n", 1)
    assert "~nowhere.txt cannot be read" in done.stderr
    chat = await only_chat(window)
    assert chat.chat.value.project == project.id
    assert "Mind the roses." in await chat.state.prompt(chat.branch[1].id)
