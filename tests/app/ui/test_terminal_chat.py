"""The real window beside `inglenook chat`, which runs as a process in a pseudo-terminal."""

import sys

import pytest

from tests.support.mcp_servers import STANDIN
from tests.support.scripted_chat import terminal_chat
from tests.support.waiting import until


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a pseudo-terminal.")
async def test_a_terminals_chat_is_listed_and_followed_and_what_is_typed_here_stays(launch):
    async with launch() as user:
        await user.services.tools.servers.put("box", STANDIN)
        async with terminal_chat() as terminal:
            terminal.type("From afar\r")
            await until(lambda: "From afar" in user.listed)
            await user.open("From afar")
            user.pane.box.editor.setFocus()
            user.type("Half a thought")

            terminal.type('/tools box\rcall:box__echo {"text": "hi"}\r')
            await until(lambda: "Allow box to run echo?" in user.reads())
            user.press("Return")
            assert "Another window or terminal is writing" in " ".join(user.reads())
            user.click("Allow once")
            await until(lambda: "Answer in the terminal" in user.notice)
            user.pane.box.editor.setFocus()
            terminal.type("y\r")
            await until(lambda: user.texts[-1] == "Result: hi" and not user.chat.written_elsewhere)

            user.press("Return")
            await terminal.shows("› Half a thought\n\nHello there.")
