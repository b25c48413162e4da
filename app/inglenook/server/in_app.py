"""Runs the server inside the app for as long as the settings say so."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from inglenook import keys
from inglenook.models.library import Library
from inglenook.models.loaded import LoadedModels
from inglenook.server.core.recent import RecentRequests
from inglenook.settings import ServerSettings, SettingsFile
from inglenook.tasks import Tasks
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import Watched

KEY_VARIABLE = "INGLENOOK_API_KEY"
_KEY_NAME = "server"


class ServerState(Struct, frozen=True):
    address: str = ""
    """Where a client on this computer connects."""
    has_key: bool = False
    problem: str = ""
    network_address: str = ""
    """Where other computers connect, if the server listens on every interface."""


def serving_at(bound: str, has_key: bool) -> ServerState:
    """0.0.0.0 and :: mean every interface to a server, and are no address for a client."""
    url = urlsplit(bound)
    if not (loopback := {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(url.hostname or "")):
        return ServerState(bound, has_key)
    here, outside = (
        url._replace(netloc=f"{host}:{url.port}").geturl()
        for host in (loopback, socket.gethostname())
    )
    return ServerState(here, has_key, network_address=outside)


class InAppServer:
    def __init__(self, settings: SettingsFile, library: Library, models: LoadedModels) -> None:
        self.state = Watched(ServerState())
        self.recent: RecentRequests = Watched(())
        self._settings, self._library, self._models = settings, library, models
        self._applied = ServerSettings()
        self._running = AsyncExitStack()
        self._turn = asyncio.Lock()
        self._tasks = Tasks()
        self._stop_listening: Callable[[], None] = lambda: None

    def start(self) -> None:
        """Start following the settings. Only the window calls this, so commands never take
        the port."""
        self._stop_listening = self._settings.listen(lambda _: self._review())
        self._review()

    async def close(self) -> None:
        self._stop_listening()
        await self._tasks.wait()
        await self._running.aclose()

    async def set_key(self, key: str) -> bool:
        """Store the API key, or remove it if empty. False if there is no keyring to keep it in."""
        kept = await asyncio.to_thread(keys.keep, _KEY_NAME, key)
        await self._restart()
        return kept

    def _review(self) -> None:
        # The fallback model is read for each request, so changing it ends no reply.
        wanted = replace(self._settings.value.server, fallback_model=None)
        if self._applied != wanted:
            self._applied = wanted
            self._tasks.start(self._restart())

    async def _restart(self) -> None:
        async with self._turn:
            await self._running.aclose()
            try:
                self.state.set(await self._listen() if self._applied.on else ServerState())
            except InglenookError as error:
                self.state.set(ServerState(problem=str(error)))

    async def _listen(self) -> ServerState:
        key = await asyncio.to_thread(self._prepare)
        from inglenook.server.core.served_models import ServedModels
        from inglenook.server.listening import listening

        served = ServedModels(
            self._settings,
            self._library,
            self._models,
            fallback=lambda: self._settings.value.server.fallback_model,
            recent=self.recent,
        )
        address = await self._running.enter_async_context(listening(served, self._applied, key))
        return serving_at(address, bool(key))

    def _prepare(self) -> str | None:
        import inglenook.server.listening  # noqa: F401  Here, it does not hold up the window.

        return keys.get(_KEY_NAME, KEY_VARIABLE)
