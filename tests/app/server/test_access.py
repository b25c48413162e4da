"""Who is let in, and the switch that runs the server inside the app."""

import logging
import socket

import httpx2
import pytest
from msgspec.structs import replace

from inglenook.server.in_app import InAppServer
from inglenook.settings import ServerSettings
from inglenook_engine.errors import InglenookError
from tests.support.scripted_app import machine, scripted_services  # noqa: F401
from tests.support.serving import PLAIN, serving
from tests.support.waiting import until

ASK = {"messages": [{"role": "user", "content": "a private matter"}]}


async def call(address, method="GET", path="/models", **headers):
    async with httpx2.AsyncClient(**PLAIN) as http:
        body = ASK if method == "POST" else None
        return await http.request(method, address + path, headers=headers, json=body)


async def test_a_foreign_host_or_origin_is_refused(served, http):
    async def status(**headers):
        return (await http.post("chat/completions", json=ASK, headers=headers)).status_code

    for host in ("site.example", "localhost.site.example", "127.0.0.1.example", "a@localhost", "["):
        assert await status(host=host) == 403
    for origin in ("https://site.example", "null", "http://localhost:3000", ""):
        assert await status(origin=origin) == 403
    assert not served.machine.recipes
    for host in ("LocalHost:1", "[::1]:1", "127.0.0.1"):
        assert await status(host=host) == 200


async def test_an_allowed_page_passes_its_preflight_and_then_needs_the_key():
    page = "https://notes.example"
    async with serving(key="sesame", origins=(f"{page}/",), hosts=("Box.example:80",)) as served:
        wish = {"access-control-request-method": "POST", "origin": page}
        preflight = await call(served.address, "OPTIONS", "/chat/completions", **wish)
        assert preflight.headers["access-control-allow-origin"] == page
        for wrong in ("", "Bearer", "Bearer sesam", "Basic sesame", "Bearer é".encode()):
            refusal = await call(served.address, origin=page, authorization=wrong)
            assert (refusal.status_code, refusal.json()["error"]["code"]) == (
                401,
                "invalid_api_key",
            )
        right = {"authorization": "bearer sesame", "origin": page, "host": "box.example"}
        assert (await call(served.address, **right)).status_code == 200
        root = served.address.removesuffix("/v1")
        assert (await call(root, path="/health")).status_code == 200
        assert (await call(root, path="/metrics")).status_code == 401


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "box.example"])
async def test_any_address_but_loopback_needs_a_key(host, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    with pytest.raises(InglenookError, match="needs an API key"):
        async with serving(host=host):
            pass


async def test_no_text_is_logged(served, caplog):
    caplog.set_level(logging.DEBUG)
    assert "Hello there" in (await call(served.address, "POST", "/chat/completions")).text
    assert "request ended" in caplog.text
    assert "private matter" not in caplog.text
    assert "Hello" not in caplog.text


@pytest.mark.both_loops
async def test_the_switch_follows_the_settings_and_shares_the_apps_model(scripted_services):  # noqa: F811
    settings, models = scripted_services.settings, scripted_services.models
    switch = InAppServer(settings, scripted_services.library, models)
    switch.start()
    assert not settings.value.server.on
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings.change(server=ServerSettings(on=True, port=taken.getsockname()[1]))
        await until(lambda: "is in use" in switch.state.value.problem)
    settings.change(server=replace(settings.value.server, port=0))
    await until(lambda: switch.state.value.address)
    async with models.use("first") as connector:
        await call(switch.state.value.address, "POST", "/chat/completions")
        assert connector.status.metrics.value.requests == 1

    assert not await switch.set_key("sesame")
    assert (await call(switch.state.value.address)).status_code == 401
    await switch.set_key("")
    settings.change(server=replace(settings.value.server, on=False))
    await until(lambda: not switch.state.value.address)
    await switch.close()
