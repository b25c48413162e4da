"""Fetches the one web page or PDF that the user asked to attach, and nothing that it embeds."""

import asyncio
import codecs
import socket
from collections.abc import Callable
from contextlib import aclosing, suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.request import getproxies, proxy_bypass

import httpx2

from inglenook import __version__
from inglenook.documents.formats import check_size
from inglenook.documents.link_text import Link
from inglenook_engine.errors import InglenookError
from inglenook_engine.proxies import for_httpx

MOST_REDIRECTS = 10
MOST_SECONDS = 120
QUIET_SECONDS = 20
"""How long a server may take to connect, or to send its next bytes."""

_HEADERS = {
    "User-Agent": f"Mozilla/5.0 (compatible; Inglenook/{__version__})",
    "Accept": "text/html, application/xhtml+xml, application/pdf, */*;q=0.5",
    "Accept-Encoding": "gzip, deflate",
}
_SUFFIXES = {
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "application/pdf": ".pdf",
    "text/csv": ".csv",
}
_NAT64 = ip_network("64:ff9b::/96")


class Network:
    """Everything that reaches outside the process. Each method may block."""

    def proxy(self, url: httpx2.URL) -> str | None:
        proxies = getproxies()
        proxy = proxies.get(url.scheme) or proxies.get("all")
        if not proxy or proxy_bypass(url.host):
            return None
        return for_httpx(proxy) if "://" in proxy else f"http://{proxy}"

    def addresses(self, host: str) -> list[str]:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return [*dict.fromkeys(str(each[4][0]) for each in found)]

    def transport(self, proxy: str | None) -> httpx2.AsyncBaseTransport:
        return httpx2.AsyncHTTPTransport(proxy=proxy)


async def download(link: Link, folder: Path, on_progress: Callable[[float], object]) -> Path:
    """Save what the link leads to in `folder`, under a name that only tells its kind."""
    try:
        async with (
            asyncio.timeout(MOST_SECONDS),
            httpx2.AsyncClient(
                transport=_GuardedTransport(Network(), link.name),
                headers=_HEADERS,
                timeout=QUIET_SECONDS,
                trust_env=False,
            ) as client,
        ):
            request = client.build_request("GET", link.address)
            for _ in range(MOST_REDIRECTS + 1):
                # The client would read each redirect's body, however large, if it followed them.
                async with aclosing(await client.send(request, stream=True)) as response:
                    if not response.next_request:
                        return await _save(response, link.name, folder, on_progress)
                    request = response.next_request
        cause = f"redirects more than the limit of {MOST_REDIRECTS} times"
    except TimeoutError:
        cause = f"took longer than the limit of {MOST_SECONDS} seconds"
    except httpx2.TimeoutException:
        cause = f"sent nothing for {QUIET_SECONDS} seconds"
    except socket.gaierror:
        raise InglenookError(
            f"{link.name} was not found. Check the address, and that you are online."
        ) from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        cause = f"could not be fetched: {str(error).rstrip('.') or 'the connection broke'}"
    raise _refusal(link.name, cause)


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):  # Some IPv6 addresses are only a way to write an IPv4 one.
        translated = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    local = isinstance(ip, IPv6Address) and ip.is_site_local
    return ip.is_global and not (ip.is_multicast or ip.is_reserved or local)


class _GuardedTransport(httpx2.AsyncBaseTransport):
    """Once a public server has been asked, lets no request go to a private address."""

    def __init__(self, network: Network, name: str) -> None:
        self._network, self._name, self._was_public = network, name, False
        self._transport: httpx2.AsyncBaseTransport | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, host = request.url, request.url.raw_host.decode()
        if url.scheme not in ("http", "https") or not host:
            raise _refusal(self._name, "leads to an address that is not http or https")
        proxy = await asyncio.to_thread(self._network.proxy, url)
        try:
            addresses = await asyncio.to_thread(self._network.addresses, host)
        except socket.gaierror:
            if not proxy:
                raise
            addresses = []  # On some networks only the proxy can look up outside names.
        is_private = not all(map(is_public, addresses)) if addresses else "." not in host.strip(".")
        if self._was_public and is_private:
            raise InglenookError(
                f"{self._name} redirects to a private address, which was not followed."
            )
        self._was_public |= any(map(is_public, addresses)) or not is_private
        await self.aclose()  # A connection that was made for one name must not serve another.
        transport = self._transport = await asyncio.to_thread(self._network.transport, proxy)
        if proxy:
            return await transport.handle_async_request(request)
        # Connect to an address that was checked, since a second look-up could give another.
        for address in addresses[:-1]:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return await transport.handle_async_request(_pinned(request, address))
        return await transport.handle_async_request(_pinned(request, addresses[-1]))

    async def aclose(self) -> None:
        if self._transport:
            await self._transport.aclose()


def _pinned(request: httpx2.Request, address: str) -> httpx2.Request:
    """The request, sent to `address`, with its own name in the Host header and the TLS check."""
    extensions = {**request.extensions, "sni_hostname": request.url.raw_host.decode()}
    url = request.url.copy_with(host=address)
    return httpx2.Request("GET", url, headers=request.headers, extensions=extensions)


async def _save(
    response: httpx2.Response, name: str, folder: Path, on_progress: Callable[[float], object]
) -> Path:
    if not response.is_success:
        code = response.status_code
        raise _refusal(name, f"answered {code} {httpx2.codes.get_reason_phrase(code)}".strip())
    kind = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if kind.startswith(("audio/", "video/")):
        raise InglenookError(f"{name} is sound or video, which cannot be read.")
    stated = response.headers.get("Content-Length", "")
    check_size(total := int(stated) if stated.isdecimal() else 0, f"{name} is")
    is_page = not kind and PurePosixPath(response.url.path).suffix.lower() in ("", ".html", ".htm")
    path, size = folder / f"link{'.html' if is_page else _SUFFIXES.get(kind, '')}", 0
    write = _writer(response.charset_encoding if kind.startswith("text/") else None)
    with await asyncio.to_thread(path.open, "wb") as file:
        async for chunk in response.aiter_bytes():
            check_size(size := size + len(chunk), f"{name} is")
            await asyncio.to_thread(write, file, chunk)
            on_progress(min(response.num_bytes_downloaded / total, 1) if total else 0)
    return path


def _writer(charset: str | None) -> Callable[[IO[bytes], bytes], object]:
    """Text in an encoding that the server names is saved as UTF-8, so that none is guessed."""
    try:
        b"a".decode(charset or "", "replace")  # This refuses codecs that are not for text.
        codec = codecs.lookup(charset or "").name
    except (LookupError, ValueError):
        codec = "utf-8"
    if codec in ("utf-8", "ascii"):
        return lambda file, chunk: file.write(chunk)
    # Browsers take Latin-1 to mean Windows-1252, and pages rely on that.
    decoder = codecs.getincrementaldecoder("cp1252" if codec == "iso8859-1" else codec)("replace")
    return lambda file, chunk: file.write(decoder.decode(chunk).encode(errors="replace"))


def _refusal(name: str, cause: str) -> InglenookError:
    return InglenookError(f"{name} {cause}. Open it in your browser, save it, and attach the file.")
