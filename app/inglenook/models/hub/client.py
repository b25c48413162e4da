"""A client for Hugging Face's HTTP API, with its errors. Use it through `run_on_own_loop`."""

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote, urlencode

import msgspec
from msgspec import Struct

from inglenook import keys
from inglenook.models.hub.specs import REPO, Spec
from inglenook_engine.errors import InglenookError
from inglenook_engine.proxies import with_proxies
from inglenook_engine.weights.header import MOST_BYTES, Header, IncompleteHeader, parse_header

if TYPE_CHECKING:
    import httpx2

T = TypeVar("T")
TOKEN = "huggingface.co"
"""The name of the token in the keyring."""
WAITS = (0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0)
"""Seconds to wait between retries that make no progress."""
LONGEST_WAIT = 60
_MOST_PAGES = 100


class NeedsTokenError(InglenookError):
    """The repository is gated or private, or the token was refused."""


class NotOnHubError(InglenookError):
    """There is no such repository or file."""


class TransientError(InglenookError):
    """Trying again may help."""

    wait = 0.0


class RemoteFile(Struct, frozen=True):
    path: str
    size: int
    digest: str
    """SHA-256, or Git's SHA-1 for a small file. Empty where a gated repository hides it."""


class RepositoryHit(Struct, frozen=True):
    id: str
    downloads: int = 0
    gated: bool | str = False
    pipeline_tag: str | None = None


class _LfsInfo(Struct):
    oid: str = ""


class _TreeEntry(Struct):
    type: str
    path: str
    size: int = 0
    oid: str = ""
    lfs: _LfsInfo | None = None


def page_of(repo: str) -> str:
    return f"{_endpoint()}/{repo}"


class Hub:
    def __init__(self, client: "httpx2.AsyncClient") -> None:
        self._client = client

    async def files(self, spec: Spec) -> list[RemoteFile]:
        revision = quote(spec.revision, safe="")
        url = f"{_endpoint()}/api/models/{spec.repo}/tree/{revision}?recursive=true"
        files = []
        for _ in range(_MOST_PAGES):
            entries, url = await self._page(url, spec.repo, _TreeEntry)
            for entry in entries:
                digest = entry.lfs.oid if entry.lfs else entry.oid
                known = re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", digest)
                if entry.type == "file":
                    files.append(RemoteFile(entry.path, entry.size, digest if known else ""))
            if not url:
                return files
        raise InglenookError(f"{spec.repo} has too many files to list. Choose another repository.")

    async def search(self, text: str) -> list[RepositoryHit]:
        query = {"search": text, "filter": "gguf", "sort": "downloads", "limit": 40}
        # The Hub sends `gated` only if it is asked for, and then only the fields that are named.
        query["expand"] = [field for field in RepositoryHit.__struct_fields__ if field != "id"]
        url = f"{_endpoint()}/api/models?{urlencode(query, doseq=True)}"
        hits, _ = await self._page(url, "", RepositoryHit)
        return [hit for hit in hits if REPO.fullmatch(hit.id)]

    async def header(self, spec: Spec, file: RemoteFile) -> Header:
        """Reads only as much of the file's start as the header takes."""

        async def read() -> Header:
            start, enough = bytearray(), 2**16
            async with self.open(spec, file, f"0-{min(file.size, MOST_BYTES) - 1}") as response:
                async for piece in response.aiter_bytes():
                    start += piece
                    if len(start) >= enough:
                        enough = len(start) * 3 // 2
                        with contextlib.suppress(IncompleteHeader):
                            return parse_header(bytes(start), file.path)
            return parse_header(bytes(start), file.path)

        return await _with_retries(read)

    def open(
        self, spec: Spec, file: RemoteFile, span: str = ""
    ) -> contextlib.AbstractAsyncContextManager["httpx2.Response"]:
        url = f"{page_of(spec.repo)}/resolve/{quote(spec.revision, safe='')}/{quote(file.path)}"
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={span}"} if span else {})
        return self._get(url, spec.repo, headers)

    async def _page(self, url: str, repo: str, kind: type[T]) -> tuple[list[T], str]:
        async def read() -> "httpx2.Response":
            async with self._get(url, repo, {}) as response:
                await response.aread()
                return response

        response = await _with_retries(read)
        try:
            entries = [
                msgspec.convert(e, kind) for e in msgspec.json.decode(response.content, type=list)
            ]
        except msgspec.DecodeError:
            raise InglenookError(
                f"{_endpoint()} did not answer as Hugging Face does. "
                "If this network has a sign-in page, open it in a browser first."
            ) from None
        # A mirror passes on the real Hub's links, and the token must not follow them elsewhere.
        following = response.links.get("next", {}).get("url", "").partition("?")[2]
        return entries, following and f"{url.partition('?')[0]}?{following}"

    @contextlib.asynccontextmanager
    async def _get(
        self, url: str, repo: str, headers: dict[str, str]
    ) -> AsyncIterator["httpx2.Response"]:
        import httpx2
        from huggingface_hub.errors import OfflineModeIsEnabled

        try:
            async with self._client.stream("GET", url, headers=headers) as response:
                if not response.is_success:
                    raise self._refusal(response, repo)
                yield response
        except OfflineModeIsEnabled:
            raise InglenookError("HF_HUB_OFFLINE is set. Unset it to download models.") from None
        except (httpx2.UnsupportedProtocol, httpx2.InvalidURL):
            raise InglenookError(f"{_endpoint()} is no web address. Mend HF_ENDPOINT.") from None
        except httpx2.RequestError as error:
            never = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            what = "cannot be reached" if never else "stopped answering"
            raise TransientError(
                f"Hugging Face {what} "
                f"({str(error).rstrip('.') or 'timed out'}). "
                "Check the network connection, then try again."
            ) from None

    def _refusal(self, response: "httpx2.Response", repo: str) -> InglenookError:
        from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

        status, code = response.status_code, response.headers.get("X-Error-Code")
        has_token = "Authorization" in self._client.headers
        give = "give a token (in Models, or as HF_TOKEN)"
        if code == "GatedRepo":
            then = "check that your token is that account's" if has_token else give
            return NeedsTokenError(
                f"{repo} is gated. Accept its terms at {page_of(repo)}, then {then}."
            )
        if status == 401 and has_token and code != "RepoNotFound":
            return NeedsTokenError(f"Hugging Face refused the token. Make a new one, and {give}.")
        if status in (401, 403) and repo:
            return NeedsTokenError(
                f"{repo} does not exist or is private. Check its spelling, or {give}."
            )
        if status == 404 and repo:
            return NotOnHubError(
                f"Hugging Face has no {repo}, or not that file. Check the spelling."
            )
        if status == 429:
            after = response.headers.get("Retry-After", "")
            limit = parse_ratelimit_headers(response.headers)
            wait = int(after) if after.isdecimal() else limit.reset_in_seconds if limit else 0
            busy = TransientError(
                "Hugging Face has had too many requests from here. "
                f"Try again in {wait // 60 + 1} min, or {give}."
            )
            busy.wait = wait
            return busy
        if status >= 500:
            return TransientError(f"Hugging Face is in trouble (HTTP {status}). Try again later.")
        remedy = "Try again later." if repo else "Paste a model's name or link instead."
        return InglenookError(f"Hugging Face refused the request (HTTP {status}). {remedy}")


@contextlib.asynccontextmanager
async def connect() -> AsyncIterator[Hub]:
    import httpx2
    from huggingface_hub import constants, get_async_session, get_token

    token = keys.get(TOKEN, "HF_TOKEN") or get_token()
    async with with_proxies(get_async_session, "Hugging Face") as client:
        client.timeout = httpx2.Timeout(max(30, constants.HF_HUB_DOWNLOAD_TIMEOUT), connect=10)
        if token:
            client.headers["Authorization"] = f"Bearer {token}"
        yield Hub(client)


async def _with_retries(read: Callable[[], Awaitable[T]]) -> T:
    """Retry transient errors only a few times, so that an offline user is told soon."""
    for wait in WAITS[:2]:
        try:
            return await read()
        except TransientError as error:
            if error.wait > 10:
                raise
            await asyncio.sleep(max(wait, error.wait))
    return await read()


def _endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
