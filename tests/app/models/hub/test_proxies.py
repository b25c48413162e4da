import asyncio
import os

import pytest

from inglenook.models.hub import browse
from inglenook_engine.errors import InglenookError


@pytest.fixture(autouse=True)
def no_proxies(hub, monkeypatch):
    hub.repos["a/b"] = {}
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize("scheme", ["socks", "socks5"])
async def test_a_socks_proxy_beside_an_http_proxy_stops_nothing(hub, monkeypatch, scheme):
    monkeypatch.setenv("http_proxy", hub.url)
    for name in ("all_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, hub.url.replace("http", scheme) + "/")
    assert [hit.id for hit in await browse.search("a")] == ["a/b"]


async def test_a_socks_proxy_alone_carries_the_request(monkeypatch):
    async def proxy(reader, writer):
        await reader.readexactly(3)
        writer.write(b"\5\0")
        await reader.readexactly(10)
        writer.write(b"\5\0\0\1" + bytes(6))
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b'HTTP/1.0 200 OK\r\n\r\n[{"id": "by/proxy"}]')
        writer.close()

    async with await asyncio.start_server(proxy, "127.0.0.1") as server:
        monkeypatch.setenv("all_proxy", f"socks://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
        assert [hit.id for hit in await browse.search("a")] == ["by/proxy"]


async def test_a_proxy_that_cannot_be_used_is_one_line_without_its_password(hub, monkeypatch):
    monkeypatch.setenv("all_proxy", hub.url.replace("http://", "ftp://me:sesame@"))
    with pytest.raises(InglenookError, match="ALL_PROXY") as refusal:
        await browse.search("a")
    assert "sesame" not in str(refusal.value)
