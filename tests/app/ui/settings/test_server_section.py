"""What the window shows of a running server."""

import socket

import httpx2
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from inglenook.server.in_app import serving_at
from inglenook.settings import ServerSettings
from inglenook.ui.settings.server_section import ServerSection
from tests.support.serving import PLAIN
from tests.support.waiting import until


async def ask(address, model):
    async with httpx2.AsyncClient(**PLAIN) as http:
        body = {"model": model, "input": "a private matter"}
        return await http.post(f"{address}/responses", json=body)


async def test_the_address_and_the_set_up_lines_are_shown_and_copied(launch, qapp):
    async with launch() as user:
        status, state = user.sidebar.status.server, user.services.server.state
        assert not status.isVisible()
        user.services.settings.change(server=ServerSettings(on=True, port=0))
        await until(status.isVisible)
        assert status.text() == f"Serving at 127.0.0.1:{httpx2.URL(state.value.address).port}"
        user.open_settings("Server")
        section = user.window.findChild(ServerSection)
        user.click("Copy the address")
        assert qapp.clipboard().text() == state.value.address
        await until(
            lambda: "CLAUDE_CODE_MAX_CONTEXT_TOKENS=4096" in section.setup.lines.toPlainText()
        )
        await ask(state.value.address, "first")  # Loaded, it proves to reach further.
        await until(
            lambda: "CLAUDE_CODE_MAX_CONTEXT_TOKENS=8192" in section.setup.lines.toPlainText()
        )
        await user.services.server.set_key("sesame")
        section.setup.client.setCurrentText("Continue")
        section.setup.model.setCurrentText("second")
        user.click("Copy the set-up lines")
        for words in (state.value.address, '"second"', "apiKey: YOUR_KEY"):
            assert words in qapp.clipboard().text()
        user.click("Remove the key")
        await until(lambda: not state.value.has_key)
        user.services.settings.change(server=ServerSettings(on=False))
        await until(lambda: not status.isVisible())


@pytest.mark.parametrize(("bound", "here"), [("0.0.0.0", "127.0.0.1"), ("[::]", "[::1]")])
async def test_a_server_on_every_interface_gives_addresses_that_clients_can_use(
    launch, bound, here
):
    async with launch() as user:
        user.open_settings("Server")
        user.services.server.state.set(serving_at(f"http://{bound}:4653/v1", has_key=True))
        section = user.window.findChild(ServerSection)
        assert f"http://{here}:4653" in section.setup.lines.toPlainText()
        assert section.state.text().splitlines() == [
            f"Serving at http://{here}:4653/v1",
            f"For other computers: http://{socket.gethostname()}:4653/v1",
        ]


async def test_a_refused_name_is_listed_and_then_given_a_model(launch):
    async with launch() as user:
        state = user.services.server.state
        user.services.settings.change(server=ServerSettings(on=True, port=0))
        await until(lambda: state.value.address)
        address = state.value.address
        assert (await ask(address, "gpt-5")).status_code == 404
        user.open_settings("Server")
        section = user.window.findChild(ServerSection)
        await until(lambda: "No chat model is called 'gpt-5'" in section.recent.details.text())

        QTest.keyClick(section.fallback, Qt.Key.Key_End)
        assert (await ask(address, "gpt-5")).json()["model"] == "second"
        table = section.recent.table
        await until(lambda: table.topLevelItemCount() == 2)
        row = [table.topLevelItem(0).text(column) for column in range(1, 5)]
        assert (row, state.value.address) == (["responses", "second", "35", "13"], address)
