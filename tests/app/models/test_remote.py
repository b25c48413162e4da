"""Remote models and RPC servers, through the same services and chats as any other model."""

import pytest

from inglenook.chats.records import ChatSettings
from inglenook.folders import Folders
from inglenook.models.remote import base_address, key_variable
from inglenook.server.core.errors import ApiError
from inglenook.server.core.served_models import ServedModels
from inglenook.services import open_services
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import LiveSettings
from inglenook_engine.transports.rpc import answers, rpc_address
from tests.support.cramped_devices import CrampedLoader
from tests.support.remote_standin import STREAM, chunk, standing_in, status
from tests.support.rpc_server import rpc_server
from tests.support.scripted_app import machine, scripted_services  # noqa: F401
from tests.support.tiny_models import tiny_model
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        (" Box:8080 ", "http://box:8080/v1"),
        ("HTTPS://box/", "https://box/v1"),
        ("http://[::1]:8080/v1/", "http://[::1]:8080/v1"),
        ("https://box/Team/v1/chat/completions", "https://box/Team/v1"),
    ],
)
def test_an_address_is_taken_as_people_paste_it(typed, address):
    assert base_address(typed) == address


def test_what_is_no_address_is_refused():
    for typed in (
        "",
        "ftp://box",
        "box:port",
        "a b",
        "http://[",
        "me:word@box",
        "box?key=1",
        "a..b",
    ):
        with pytest.raises(InglenookError, match="address"):
            base_address(typed)
    for typed in ("box", "box:0", "box:65536", "http://box:1", "[::1]:5", "a:1,b:2", "a..b:1"):
        with pytest.raises(InglenookError, match="host:port"):
            rpc_address(typed)
    assert rpc_address(" Box.lan:050 ") == "box.lan:50"


async def answer(chat, text="Hi"):
    await chat.send(text)
    await until(lambda: not chat.activity.value, 120)
    return chat.branch[-1]


async def test_a_remote_model_chats_and_is_called_only_when_used(machine, home, monkeypatch):  # noqa: F811
    async with standing_in() as standin:
        name = f"big/model @ {standin.host}"
        async with open_services(machine) as services:
            assert not await services.models.remote.add(standin.host, " sesame\n")
            assert "Bearer sesame\r" in standin.heads[0]
        assert not [f for f in home.rglob("*") if f.is_file() and b"sesame" in f.read_bytes()]

        async with open_services(machine) as services:
            remote = services.models.remote
            services.settings.change(write_titles=False)
            assert ([model.name for model in remote.all], len(standin.heads)) == ([name], 1)
            standin.answers = [[STREAM, chunk(content="Half")]]
            chat = services.chats.new(name)
            cut, whole = await answer(chat), await answer(chat)
            assert (cut.text, cut.state, cut.problem.remedy) == ("Half", "failed", "retry")
            assert (whole.text, whole.state, whole.report.context) == ("Fine", "complete", 4096)

            with pytest.raises(ApiError, match="No chat model is called"):
                await ServedModels(services.settings, services.library, services.models).named(name)
            await remote.remove(standin.address)
            assert (await answer(chat)).problem.remedy == "choose_model"

            monkeypatch.setenv(key_variable(standin.address), "from-outside")
            await remote.add(standin.address)
            assert "Bearer from-outside\r" in standin.heads[-1]


async def test_a_server_that_lists_nothing_is_not_added(scripted_services):  # noqa: F811
    async with standing_in() as standin:
        for listing, words in (({"data": []}, "offers no model"), ("<html>", "ends in /v1")):
            standin.listing = status(200, listing)
            with pytest.raises(InglenookError, match=words):
                await scripted_services.models.remote.add(standin.address)
        with pytest.raises(InglenookError, match="Copy it again"):
            await scripted_services.models.remote.add(standin.address, "clé")
    assert scripted_services.settings.value.remotes == ()


async def test_a_model_is_split_over_two_rpc_servers_and_the_lost_one_is_named(monkeypatch):
    monkeypatch.setattr("inglenook_engine.connector.LlamaLoader", CrampedLoader)
    (folder := Folders.create().data / "models").mkdir()
    for name in ("one", "two"):
        tiny_model(folder / f"{name}.gguf", layers=24, context=2048)
    with rpc_server() as (kept, _), rpc_server() as (lost, process):
        assert answers(kept)
        async with open_services() as services:
            services.settings.change(
                rpc_servers=(kept, lost),
                helper_process=False,  # Losing a server aborts, so this has to be overruled.
                write_titles=False,
                engine=LiveSettings(threads=1),
            )
            # A server talks to one process at a time, so these would otherwise wait for ever.
            async with services.models.use("one"):
                seen = (await services.models.hardware()).devices
                assert {kept, lost} <= {device.description for device in seen}
            async with services.models.use("two") as connector:
                info = await connector.describe()
            assert {device.description for device in info.devices} == {kept, lost}
            assert [model.name for model in services.models.status.value] == ["two"]

            endless = '{"type": "string", "minLength": 2000}'
            chat = services.chats.new("two")
            chat.state.set_settings(ChatSettings(json_schema=endless))
            await chat.send("Hi")
            await until(lambda: chat.branch[-1].text or chat.branch[-1].problem, 120)
            process.kill()
            await until(lambda: not chat.activity.value, 120)
            cut = chat.branch[-1]
            assert (cut.text[:1], cut.state) == ('"', "failed")
            assert f"The RPC server {lost} has stopped answering" in cut.problem.message

            await services.models.use_cpu("two")
            chat.state.set_settings(ChatSettings(json_schema='{"const": 1}'))
            assert (await answer(chat)).text == "1"
