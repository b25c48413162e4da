"""The server's switch, remote models, RPC servers and JSON answers, in the window."""

import json

import httpx2
from msgspec.structs import replace
from PySide6.QtTest import QTest

from inglenook.settings import ServerSettings
from inglenook.ui.panels.json_answer import JsonAnswerSetting
from inglenook.ui.settings.remotes_section import RemotesSection
from inglenook.ui.settings.rpc_section import RpcSection
from inglenook.ui.settings.server_section import ServerSection
from inglenook_engine.options import Device
from tests.support.remote_standin import standing_in
from tests.support.scripted import Script
from tests.support.serving import PLAIN
from tests.support.waiting import until


def open_section(user, kind):
    user.open_settings("Server" if kind is ServerSection else "Remote")
    return user.window.findChild(kind)


def enter(line, text):
    line.clear()
    QTest.keyClicks(line, f"{text}\r")


async def test_the_switch_serves_the_windows_models_also_after_a_restart(launch, machine):
    async def ask(address, key=""):
        body = {"messages": [{"role": "user", "content": "Hi"}]}
        async with httpx2.AsyncClient(**PLAIN) as http:
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            return await http.post(f"{address}/chat/completions", json=body, headers=headers)

    async with launch() as user:
        state = user.services.server.state
        user.services.settings.change(server=ServerSettings(port=0))
        await user.ask("Hi")
        section = open_section(user, ServerSection)
        assert not state.value.address
        section.form.fields["on"].control.click()
        await until(lambda: section.state.text().startswith("Serving at http://127.0.0.1:"))
        assert "Hello there." in (await ask(state.value.address)).text
        assert len(machine.scripts["first"].models) == 1

        enter(section.port, "99999")
        assert "Enter a port" in section.note.text()
        enter(section.key, "sesame")
        await until(lambda: "INGLENOOK_API_KEY" in section.note.text())
        statuses = [(await ask(state.value.address, key)).status_code for key in ("", "sesame")]
        assert statuses == [401, 200]
        user.click("Remove the key")
        await until(lambda: not state.value.has_key)
    async with launch() as user:
        await until(lambda: user.services.server.state.value.address)
        assert (await ask(user.services.server.state.value.address)).status_code == 200


async def test_a_remote_model_is_added_marked_used_and_removed(launch):
    async with launch() as user, standing_in() as standin:
        section = open_section(user, RemotesSection)
        enter(section.address, "not an address")
        await until(lambda: "not a server's address" in section.note.text())
        enter(section.address, standin.host)
        await until(lambda: "in the picker" in section.note.text())
        assert "1 model" in user.reads(section)

        user.press("Esc")
        user.pane.header.picker.click()
        assert f"Goes to another program · {standin.host}" in [c.detail for c in user.popup.showing]
        await user.pick("big/model")
        assert f"Remote · {standin.host}" in user.reads(user.pane.header)
        goes = f"What you send goes to {standin.host} on this computer, which may forward it."
        assert goes in user.reads()
        assert not any("Nothing you write leaves" in text for text in user.reads())
        await user.ask("Hi")
        assert (user.texts, len(standin.bodies)) == (["Hi", "Fine"], 1)

        open_section(user, RemotesSection)
        user.click(f"Remove {standin.address}")
        await until(lambda: not user.services.settings.value.remotes)
        assert "1 model" not in user.reads(section)


async def test_rpc_servers_are_checked_under_a_warning(launch):
    async with launch() as user:
        section = open_section(user, RpcSection)
        assert "trusted network or an SSH tunnel" in " ".join(user.reads(section))
        enter(section.address, "box")
        assert "host:port" in section.note.text()
        async with standing_in() as standin:  # Like an RPC server, it waits to be spoken to.
            enter(section.address, standin.host)
            await until(lambda: "Answers" in user.reads(section))
        assert user.services.settings.value.rpc_servers == (standin.host,)
        user.press("Esc")
        open_section(user, RpcSection)
        await until(lambda: "Does not answer" in user.reads(section))
        user.click(f"Check {standin.host}")
        assert "Checking…" in user.reads(section)
        await until(lambda: "Does not answer" in user.reads(section))
        user.click(f"Remove {standin.host}")
        assert user.services.settings.value.rpc_servers == ()


async def test_layers_on_an_rpc_server_are_not_said_to_be_on_a_gpu(launch, machine):
    class Lent(Script):
        def __call__(self, progress):
            model, lent = super().__call__(progress), Device("RPC0", "box:1", "gpu", 2**33, 2**33)
            model.info = replace(model.info, gpu_layers=5, devices=(lent,))
            return model

    machine.scripts["first"] = Lent()
    async with launch() as user:
        await user.ask("Hi")
        assert user.reads(user.sidebar.status)[0].startswith("RPC + CPU · 5/9 layers")


async def test_json_in_chat_settings_reaches_the_model(launch, machine):
    async with launch() as user:
        await user.command("Chat settings")
        setting = user.window.findChild(JsonAnswerSetting)
        on, schema = (setting.form.fields[name].control for name in ("on", "schema"))
        on.setFocus()
        on.click()
        schema.setPlainText('{"type": "wibble"}')
        await until(lambda: "wibble" in setting.problem.text())
        await until(
            lambda: setting.problem.visibleRegion().boundingRect() == setting.problem.rect()
        )
        for text in ('{"type": "array"}', "", None):
            on.click() if text is None else schema.setPlainText(text)
            assert setting.problem.isHidden()
            await user.chat.send("Hi")
            await user.chat.finished()
        asked = [json.loads(r.json_schema or "null") for r in machine.scripts["first"].requests]
        assert asked == [{"type": "array"}, {"type": "object"}, None]
