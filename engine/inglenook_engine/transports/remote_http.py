"""Calls an OpenAI-compatible server, and turns what goes wrong into errors that name it."""

import asyncio
import re
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2
import msgspec
from msgspec import Struct

from inglenook_engine.addresses import is_loopback
from inglenook_engine.errors import (
    InglenookError,
    PromptTooLongError,
    RefusedError,
    RequestError,
    UnavailableError,
)
from inglenook_engine.proxies import with_proxies

BACK_OFF: Sequence[float] = (0.5, 1, 2)
"""Seconds to wait before each retry. Only a request that was surely not accepted is retried."""
_LONGEST_WAIT = 20
_BODY_LIMIT = 16 * 2**20
_TOO_LONG = re.compile(r"context[ _](length|size)|exceed_context", re.IGNORECASE)


class _Meta(Struct):
    n_ctx: int | None = None


class ListedModel(Struct):
    """A model in the server's list. Each kind of server reports the context in its own field."""

    id: str
    max_model_len: int | None = None
    context_length: int | None = None
    meta: _Meta | None = None
    architecture: object = None
    """OpenRouter and llama-server list the kinds of input here."""

    @property
    def sees_images(self) -> bool:
        """True unless the server says otherwise. One that does not say will refuse for itself."""
        about = self.architecture
        inputs = about.get("input_modalities") if isinstance(about, dict) else None
        return not isinstance(inputs, list) or "image" in inputs

    @property
    def context(self) -> int | None:
        return self.max_model_len or self.context_length or (self.meta and self.meta.n_ctx) or None


class _ModelList(Struct):
    data: list[ListedModel]


class RemoteClient:
    """An HTTP client for one server. Creating it may read certificates: avoid the GUI thread."""

    def __init__(self, address: str, key: str | None) -> None:
        parts = urlsplit(address)
        self.host = parts.netloc
        if key and not re.fullmatch(r"[!-~]+", key):
            raise UnavailableError("That key has a letter that no key has. Copy it again.")
        self._key = key
        # Plain HTTP needs no certificates, and reading them is slow.
        secure = parts.scheme == "https"
        trusted = httpx2.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

        def make_client() -> httpx2.AsyncClient:
            return httpx2.AsyncClient(
                base_url=address,
                headers={"Authorization": f"Bearer {key}"} if key else {},
                verify=trusted,
                trust_env=not is_loopback(parts.hostname or ""),
                # Connections are not reused: if a reused one fails, there is no telling whether the
                # request arrived, and so whether a retry is safe.
                limits=httpx2.Limits(max_keepalive_connections=0),
            )

        self._http = with_proxies(make_client, self.host)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def list_models(self) -> list[ListedModel]:
        async with self.call("GET", "models", timeout=15) as response:
            body = await _read(response)
        try:
            return msgspec.json.decode(body, type=_ModelList).data
        except (ValueError, RecursionError):
            raise self.not_compatible() from None

    @asynccontextmanager
    async def call(
        self, method: str, path: str, body: bytes | None = None, timeout: float | None = None
    ) -> AsyncIterator[httpx2.Response]:
        """Yield the response once the server accepts the request. Leaving closes the connection."""
        request = self._http.build_request(
            method,
            path,
            content=body,
            headers={"Content-Type": "application/json"} if body else {},
            # No read timeout by default: a long prefill or queue is silent, and the user can stop.
            timeout=httpx2.Timeout(timeout, connect=10),
        )
        try:
            async with aclosing(await self._accepted(request)) as response:
                yield response
        except (httpx2.SSEError, httpx2.DecodingError):
            raise self.not_compatible() from None
        except httpx2.HTTPError as error:
            raise self.lost(_cause(error)) from None

    def lost(self, cause: str) -> UnavailableError:
        return UnavailableError(f"The link to {self.host} was lost: {cause}. Try again.")

    def not_compatible(self) -> UnavailableError:
        return UnavailableError(
            f"{self.host} does not answer as an OpenAI-compatible server does. "
            "Check its address, which usually ends in /v1."
        )

    def refusal(self, status: int, body: bytes) -> InglenookError:
        """The error for a server's refusal. `status` is 200 if it came inside a stream."""
        said = " ".join(_message(body).split())
        said = (said.replace(self._key, "…") if self._key else said)[:400].rstrip(".")
        words = f"{self.host} said: {said}." if said else f"{self.host} gave the status {status}."
        if status == 401:
            return UnavailableError(f"{self.host} needs the right key. Enter it in Settings.")
        if status == 429:
            return RefusedError(words if said else f"{self.host} is busy. Try again in a moment.")
        if _TOO_LONG.search(body[:2000].decode(errors="replace")):
            return PromptTooLongError(words)
        if 300 <= status < 400 or (status in (404, 405) and not said):
            return self.not_compatible()
        return RequestError(words) if status < 500 else UnavailableError(words)

    async def _accepted(self, request: httpx2.Request) -> httpx2.Response:
        waits = iter(BACK_OFF)
        while True:
            asked = 0
            try:
                response = await self._http.send(request, stream=True)
            except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as cause:
                error: InglenookError = UnavailableError(
                    f"{self.host} cannot be reached: {_cause(cause)}. "
                    "Check the address, and that the server is running."
                )
            else:
                if response.status_code == 200:
                    return response
                async with aclosing(response):
                    error = self.refusal(response.status_code, await _read(response))
                if response.status_code not in (429, 503):
                    raise error
                if re.fullmatch(r"[0-9]{1,9}", after := response.headers.get("retry-after", "")):
                    asked = int(after)
            if (wait := next(waits, None)) is None or asked > _LONGEST_WAIT:
                raise error
            await asyncio.sleep(max(wait, asked))


async def _read(response: httpx2.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > _BODY_LIMIT:
            break
    return bytes(body)


def _message(body: bytes) -> str:
    try:
        found: Any = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return ""
    for key in ("error", "message", "detail"):
        if isinstance(found, dict) and key in found:
            found = found[key]
    return found if isinstance(found, str) else ""


def _cause(error: httpx2.HTTPError) -> str:
    if isinstance(error, httpx2.TimeoutException):
        return "it did not answer in time"
    if isinstance(error, httpx2.RemoteProtocolError | httpx2.ReadError | httpx2.WriteError):
        return "the connection closed"
    return str(error).rstrip(".") or type(error).__name__
