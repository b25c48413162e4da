"""Attaching a link, over a stand-in for the network."""

import asyncio
import gzip

import httpx2
import pytest

from inglenook.documents import formats, links
from inglenook.documents.extraction import extract
from inglenook.documents.link_text import link_in, parse_link
from inglenook_engine.errors import InglenookError
from tests.support.document_files import LEASE, pdf
from tests.support.web_standin import PUBLIC, Web


@pytest.fixture
def web(monkeypatch):
    return Web(monkeypatch)


@pytest.fixture
def fetch(web, tmp_path):
    async def text_at(address):
        path = await links.download(parse_link(address), tmp_path, lambda _: None)
        return formats.read_file(path, "page", lambda _: None).text

    return text_at


async def test_a_page_and_a_pdf_are_read_and_nothing_embedded_is_fetched(web, tmp_path):
    web.page("site.test/news", '<p>Herons</p><img src="/a"><script src="/b"></script>')
    web.page("site.test/get", pdf(tmp_path / "a", LEASE).read_bytes(), "application/octet-stream")
    found = []
    await extract([parse_link(f"site.test/{at}") for at in ("news", "gone", "get")], found.append)
    page, gone, lease = found
    assert (page.attachment.name, page.text) == ("news (site.test)", "Herons\n\n[Picture not read]")
    assert gone.message.startswith("gone (site.test) answered 404 Not Found.")
    assert lease.text.split("\f") == LEASE
    assert [each.url.path for each in web.requests] == ["/news", "/gone", "/get"]


async def test_the_checked_address_is_used_with_the_sites_name_and_encoding(web, fetch):
    web.page("site.test/", "5 € für".encode("cp1252"), "text/html; charset=ISO-8859-1")
    assert await fetch("site.test") == "5 € für"
    [request] = web.requests
    assert (request.url.host, request.extensions["sni_hostname"]) == (PUBLIC, "site.test")


@pytest.mark.parametrize("proxy", [None, "http://proxy.test"])
@pytest.mark.parametrize(
    "host",
    [
        *("nas.test", "mixed.test", "127.0.0.1", "169.254.7.7", "100.64.0.7", "0.0.0.0", "[::1]"),
        *("[fd00::7]", "[::ffff:10.0.0.7]", "[64:ff9b::a00:7]", "[2002:a00:7::]"),
    ],
)
async def test_no_redirect_leads_from_a_public_address_to_a_private_one(web, fetch, host, proxy):
    web.hosts["mixed.test"], web.proxied = [PUBLIC, "10.0.0.3"], proxy
    web.redirect("site.test/", f"http://{host}/")
    with pytest.raises(InglenookError, match="redirects to a private address"):
        await fetch("site.test")
    assert len(web.requests) == 1


async def test_a_private_page_may_be_asked_for_and_its_password_stays_there(web, fetch):
    web.redirect("nas.test/", "/next", **{"set-cookie": "seen=1"})
    web.redirect("nas.test/next", "https://other.test/")
    web.page("other.test/", "There")
    assert await fetch("https://ada:sesame@nas.test") == "There"
    private = [{"authorization", "cookie"} & {*each.headers} for each in web.requests]
    assert private == [{"authorization"}, {"authorization", "cookie"}, set()]


@pytest.mark.parametrize(
    ("target", "cause"),
    [("/", "limit of 10"), ("ftp://site.test/a", "not http or"), ("//no.test/", "was not found")],
)
async def test_a_redirect_that_leads_nowhere_is_explained(web, fetch, target, cause):
    web.redirect("site.test/", target)
    with pytest.raises(InglenookError, match=cause):
        await fetch("site.test")


async def test_the_unpacked_size_and_the_time_are_bounded(web, fetch, monkeypatch):
    async def stalling(start):
        yield start
        await asyncio.Event().wait()

    monkeypatch.setattr(formats, "ATTACHMENT_LIMIT", 3_000_000)
    packed = stalling(gzip.compress(b"a" * 4_000_000))
    web.page("site.test/packed", packed, **{"content-encoding": "gzip"})
    with pytest.raises(InglenookError, match="larger than the limit"):
        await fetch("site.test/packed")
    monkeypatch.setattr(links, "MOST_SECONDS", 0.05)
    web.page("site.test/slow", stalling(b"a"))
    with pytest.raises(InglenookError, match="took longer than the limit"):
        await fetch("site.test/slow")


@pytest.mark.parametrize("typed", ["file:///a", "javascript:a()", "https://", "two words"])
def test_only_a_web_address_is_taken(typed):
    with pytest.raises(InglenookError, match=r"Only http and https|not a web address"):
        parse_link(typed)


@pytest.mark.parametrize("text", ["See {}.", "({})", "[it]({}), or", "<{}>", "“{}”"])
def test_a_link_in_a_sentence_loses_the_punctuation_around_it(text):
    address = "https://site.test/Heron_(bird)"
    assert link_in(text.format(address)).address == address


async def test_a_socks_proxy_as_gnome_writes_it_can_carry_a_link(monkeypatch):
    monkeypatch.setattr(links, "getproxies", lambda: {"all": "socks://127.0.0.1:1080/"})
    monkeypatch.setattr(links, "proxy_bypass", lambda _: False)
    proxy = links.Network().proxy(httpx2.URL("https://site.test/"))
    assert httpx2.Proxy(proxy).url == "socks5h://127.0.0.1:1080/"
