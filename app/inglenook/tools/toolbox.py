"""The one way to tools: which there are, whether a call needs approval, and running it."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from inglenook.folders import Folders
from inglenook.tasks import Tasks
from inglenook.tools import sandbox
from inglenook.tools.config import ServerConfig
from inglenook.tools.listings import Listings, offered
from inglenook.tools.naming import with_unique_names
from inglenook.tools.records import (
    BUILT_IN,
    FILES,
    MOST_CHARACTERS,
    PYTHON,
    OfferedTool,
    ServerStatus,
    Source,
    ToolOffer,
    ToolResult,
    bounded,
)
from inglenook.tools.servers import Servers, Stored
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import Watched

if TYPE_CHECKING:
    from inglenook.tools.mcp.connection import Connection

_PYTHON = Source(PYTHON, "built-in", "A sandbox on this computer")


class Toolbox:
    def __init__(self, folders: Folders) -> None:
        """Reads two small files, so it blocks. It starts no server."""
        self.servers = Servers(folders.data / "tools.json")
        self.listings = Listings(folders.cache / "tool-listings.json")
        self.sources = Watched[tuple[Source, ...]](())
        self.statuses = Watched[dict[str, ServerStatus]]({})
        """The state of each server that has been used since its settings last changed."""
        self._connections: dict[str, Connection] = {}
        self._tasks = Tasks()
        self._follow(self.servers.value)
        self.servers.listen(self._follow)

    def known(self, names: Iterable[str]) -> ToolOffer:
        """Like `offer`, but from each server's last listing, so it starts nothing."""
        return _together(self._known(name) for name in _in_order(names))

    async def offer(self, names: Iterable[str]) -> ToolOffer:
        """The tools of the named sources. Servers are started if they are not running."""
        if set(names := _in_order(names)) - {PYTHON}:
            await self.servers.reload()
        return _together(await asyncio.gather(*map(self._offer, names)))

    async def needs_approval(self, tool: OfferedTool) -> bool:
        if tool.source in BUILT_IN:
            return False
        await self.servers.reload()
        return not self.servers.allows(tool)

    async def allow_always(self, tool: OfferedTool) -> None:
        """Allow `tool` for as long as its description and its server's settings stay the same."""
        await self.servers.allow(tool)

    async def call(
        self, tool: OfferedTool, arguments: str, most_characters: int = MOST_CHARACTERS
    ) -> ToolResult:
        """Run a call that the caller has had approved. Every fault is returned as a result."""
        try:
            values = _parsed(arguments)
            if tool.source == PYTHON:
                return bounded(await sandbox.run_python(values.get("code")), most_characters)
            await self.servers.reload()
            connection = self._connection(tool.source)
            if tool.fingerprint not in {now.fingerprint for now in await self._list(connection)}:
                raise InglenookError(
                    f"{tool.source} has changed or removed {tool.own_name} since it was offered, "
                    "so the call was not run."
                )
            return await connection.call(tool.own_name, values, most_characters)
        except InglenookError as error:
            return bounded(ToolResult(str(error), is_error=True), most_characters)

    async def stop(self, name: str) -> None:
        """End a server's program or connection. Its next use starts it again."""
        if connection := self._connections.get(name):
            await connection.stop()

    async def close(self) -> None:
        await asyncio.gather(*(c.close() for c in self._connections.values()), self._tasks.wait())

    def _known(self, name: str) -> ToolOffer:
        if name == PYTHON:
            return ToolOffer((sandbox.TOOL,))
        try:
            return ToolOffer(tuple(self.listings.of(name, self._usable(name)) or ()))
        except InglenookError as error:
            return ToolOffer(problems=(str(error),))

    async def _offer(self, name: str) -> ToolOffer:
        if name == PYTHON:
            return self._known(name)
        try:
            tools = await self._list(self._connection(name))
        except InglenookError as error:
            return ToolOffer(problems=(str(error),))
        return ToolOffer(tuple(tools), () if tools else (f"{name} has no tools.",))

    async def _list(self, connection: "Connection") -> list[OfferedTool]:
        listed = await connection.tools()
        in_use = {config.identity for config in self.servers.value.servers.values()}
        await self.listings.keep(connection.config.identity, listed, in_use)
        return offered(connection.name, connection.config, listed)

    def _usable(self, name: str) -> ServerConfig:
        config = self.servers.value.named(name)
        if not config.enabled:
            raise InglenookError(f"{name} is switched off. Switch it on in Tools.")
        return config

    def _connection(self, name: str) -> "Connection":
        from inglenook.tools.mcp.connection import Connection

        config = self._usable(name)
        if name not in self._connections:
            self._connections[name] = Connection(name, config)
            self._connections[name].status.listen(lambda _: self._publish_statuses())
        return self._connections[name]

    def _follow(self, stored: Stored) -> None:
        """End the servers that were removed, changed or switched off."""
        for name, connection in list(self._connections.items()):
            config = stored.servers.get(name)
            if config and config.enabled and config.identity == connection.config.identity:
                connection.config = config
            else:
                self._tasks.start(self._connections.pop(name).close())
        self._publish_statuses()
        self.sources.set((_PYTHON, *(c.source(name) for name, c in stored.servers.items())))

    def _publish_statuses(self) -> None:
        self.statuses.set({name: each.status.value for name, each in self._connections.items()})


def _in_order(names: Iterable[str]) -> list[str]:
    """A fixed order keeps the prompt's start the same, so that the model's cache is reused."""
    return sorted(set(names) - {FILES}, key=lambda name: (name != PYTHON, name))


def _together(offers: Iterable[ToolOffer]) -> ToolOffer:
    offers = list(offers)
    tools = with_unique_names([tool for offer in offers for tool in offer.tools])
    return ToolOffer(tools, tuple(problem for offer in offers for problem in offer.problems))


def _parsed(arguments: str) -> dict[str, object]:
    with suppress(ValueError, RecursionError):
        if isinstance(values := msgspec.json.decode(arguments.strip() or "{}"), dict):
            return values
    raise InglenookError("The call was not run, because its arguments are not a JSON object.")
