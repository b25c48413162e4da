"""Models on other computers. A server is called only when it is added, refreshed or used."""

import asyncio
import functools
import re
from contextlib import aclosing
from urllib.parse import urlsplit

from msgspec import Struct

from inglenook import keys
from inglenook.settings import Remote, SettingsFile
from inglenook_engine.connector import Connector
from inglenook_engine.errors import InglenookError

_ROUTE = re.compile(r"(/(chat/completions|completions|models))?/*$")


class RemoteModel(Struct, frozen=True):
    id: str
    address: str

    @property
    def server(self) -> str:
        return self.address.partition("://")[2].removesuffix("/v1")

    @property
    def name(self) -> str:
        return f"{self.id} @ {self.server}"


def base_address(text: str) -> str:
    """The address up to /v1, from any of the ways in which people paste it."""
    text = text.strip()
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        (parts.hostname or "").encode("idna")
    except ValueError:
        sound = False
    if not sound or not text.isprintable() or " " in text or parts.query or parts.fragment:
        raise InglenookError("That is not a server's address. Write it as http://host:port/v1.")
    if "@" in parts.netloc:
        raise InglenookError("An address is stored as it is, so put the password in as the key.")
    return f"{parts.scheme}://{parts.netloc.lower()}{_ROUTE.sub('', parts.path) or '/v1'}"


def key_variable(address: str) -> str:
    """The environment variable for this server's key. Each has its own, so no key goes astray."""
    return "INGLENOOK_KEY_" + re.sub(r"[^A-Z0-9]", "_", urlsplit(address).netloc.upper())


def _key(address: str) -> str | None:
    return keys.get(address, key_variable(address))


class RemoteModels:
    def __init__(self, settings: SettingsFile) -> None:
        self._settings = settings
        self._connectors: dict[tuple[RemoteModel, int | None], Connector] = {}
        """By model and context, so that a change of context lets a running reply finish."""

    @property
    def all(self) -> list[RemoteModel]:
        remotes = self._settings.value.remotes
        return [RemoteModel(model, each.address) for each in remotes for model in each.models]

    def named(self, name: str | None) -> RemoteModel | None:
        if not name or " @ " not in name:
            return None
        return next((model for model in self.all if model.name == name), None)

    async def add(self, text: str, key: str = "") -> bool:
        """List a server's models, or list them again. False if `key` lasts only until exit."""
        address, key = base_address(text), key.strip()
        models = await _list_models(address, key)
        kept = not key or await asyncio.to_thread(keys.keep, address, key)
        remotes = {remote.address: remote for remote in self._settings.value.remotes}
        await self._keep(remotes | {address: Remote(address=address, models=models)})
        # Busy connections finish their replies, unless the key has just changed.
        await self._disconnect(address, busy_too=bool(key))
        return kept

    async def remove(self, address: str) -> None:
        await self._keep(
            {r.address: r for r in self._settings.value.remotes if r.address != address}
        )
        await self._disconnect(address)
        await asyncio.to_thread(keys.keep, address, "")

    async def connect(self, model: RemoteModel) -> Connector:
        context = self._context(model)
        if (model, context) not in self._connectors:
            from inglenook_engine.transports.remote import RemoteServer

            key = functools.partial(_key, model.address)
            transport = functools.partial(RemoteServer, model.address, model.id, key, context)
            self._connectors[model, context] = Connector(transport)
        connector = self._connectors[model, context]
        connector.configure(self._settings.value.engine)
        await connector.start()
        return connector

    def ready(self, name: str) -> Connector | None:
        model = self.named(name)
        connector = self._connectors.get((model, self._context(model))) if model else None
        return connector if connector and connector.status.model.value.phase == "ready" else None

    async def close(self) -> None:
        await asyncio.gather(*(connector.stop() for connector in self._connectors.values()))

    def _context(self, model: RemoteModel) -> int | None:
        return self._settings.value.for_model(model.name).load.context

    async def _keep(self, remotes: dict[str, Remote]) -> None:
        self._settings.change(remotes=tuple(remotes.values()))
        await self._settings.keep_quietly("remotes")

    async def _disconnect(self, address: str, busy_too: bool = True) -> None:
        for (model, _), connector in list(self._connectors.items()):
            depth = connector.status.queue.value
            if model.address == address and (busy_too or not depth.running + depth.waiting):
                await connector.stop()


async def _list_models(address: str, key: str) -> tuple[str, ...]:
    from inglenook_engine.transports.remote_http import RemoteClient

    client = await asyncio.to_thread(lambda: RemoteClient(address, key or _key(address)))
    async with aclosing(client):
        models = tuple(dict.fromkeys(model.id for model in await client.list_models()))
    if not models:
        raise InglenookError(f"{client.host} offers no model. Load one there, then try again.")
    return models
