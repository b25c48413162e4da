"""The user's MCP servers and permissions, and the file that keeps them."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from inglenook.faults import report_fault
from inglenook.salvage import salvage
from inglenook.shared_json import locked, write_json
from inglenook.tools import secrets
from inglenook.tools.config import ServerConfig, check
from inglenook.tools.records import OfferedTool
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import Watched

_INSTEAD = "To take a secret from an environment variable, write ${env:NAME} in its place."


class Stored(Struct, frozen=True):
    servers: dict[str, ServerConfig] = msgspec.field(default={}, name="mcpServers")
    allowed: dict[str, dict[str, str]] = {}
    """For each server, the tools that are always allowed, with the fingerprints they then had."""

    def named(self, name: str) -> ServerConfig:
        if name not in self.servers:
            raise InglenookError(f"There is no tool server named {name}.")
        return self.servers[name]


class Servers(Watched[Stored]):
    """Each change is made to the file's newest content, since a command may write it too."""

    def __init__(self, path: Path) -> None:
        """Reads the file, so it blocks."""
        self.path = path
        self._turn = asyncio.Lock()
        super().__init__(self._read_or_report())

    async def reload(self) -> None:
        async with self._turn:
            self.set(await asyncio.to_thread(self._read_or_report))

    async def put(
        self,
        name: str,
        config: ServerConfig,
        *,
        replacing: str | None = None,
        need_keyring: bool = False,
    ) -> str:
        """Add a server, or change the one named `replacing`. It is not started.

        With no keyring, its secrets last until exit, and a warning that says so is returned.
        A command that is about to exit passes `need_keyring`, to have it refused instead.
        """
        check(name, config)
        hidden, in_keyring = await asyncio.to_thread(secrets.hide, config)

        def change(stored: Stored) -> None:
            if need_keyring and not in_keyring:
                raise InglenookError(f"There is no keyring for the secrets of {name}. {_INSTEAD}")
            for other in stored.servers.keys() - {replacing}:
                if other.casefold() == name.casefold():
                    raise InglenookError(f"There is already a server named {other}.")
            old = stored.servers.pop(replacing or "", None)
            allowed = stored.allowed.pop(replacing or name, None)
            stored.servers[name] = hidden
            if allowed and old and old.identity == hidden.identity:
                stored.allowed[name] = allowed

        try:
            await self._change(change)
        except InglenookError:
            await asyncio.to_thread(secrets.forget, [hidden], [config])
            raise
        warning = f"There is no keyring, so the secrets of {name} last only until you quit."
        return "" if in_keyring else f"{warning} {_INSTEAD}"

    async def remove(self, name: str) -> Callable[[], Coroutine[None, None, None]]:
        """Remove a server with its secrets and permissions. Returns a function that undoes it."""
        config, allowed, values = ServerConfig(), dict[str, str](), dict[str, str]()

        def change(stored: Stored) -> None:
            nonlocal config, allowed, values
            config, allowed = stored.named(name), stored.allowed.pop(name, {})
            values = secrets.stored_values(stored.servers.pop(name))

        def restore(stored: Stored) -> None:
            if name in stored.servers:
                raise InglenookError(f"There is already a server named {name}.")
            secrets.restore(values)
            stored.servers[name], stored.allowed[name] = config, allowed

        await self._change(change)
        return lambda: self._change(restore)

    async def switch(self, name: str, enabled: bool) -> None:
        def change(stored: Stored) -> None:
            stored.servers[name] = structs.replace(stored.named(name), enabled=enabled)

        await self._change(change)

    def allows(self, tool: OfferedTool) -> bool:
        return self.value.allowed.get(tool.source, {}).get(tool.own_name) == tool.fingerprint

    async def allow(self, tool: OfferedTool) -> None:
        def change(stored: Stored) -> None:
            stored.named(tool.source)  # Raises if it has been removed meanwhile.
            stored.allowed.setdefault(tool.source, {})[tool.own_name] = tool.fingerprint

        await self._change(change)

    async def revoke(self, server: str, tool: str) -> None:
        await self._change(lambda stored: stored.allowed.get(server, {}).pop(tool, None))

    async def _change(self, change: Callable[[Stored], object]) -> None:
        async with self._turn:
            self.set(await asyncio.to_thread(self._write, change))

    def _write(self, change: Callable[[Stored], object]) -> Stored:
        with locked(self.path, "The tool servers"):
            stored, damage = self._read()
            before = list(stored.servers.values())
            change(stored)
            write_json(self.path, msgspec.json.encode(stored), was_damaged=bool(damage))
        secrets.forget(before, list(stored.servers.values()))
        return _in_order(stored)

    def _read_or_report(self) -> Stored:
        try:
            stored, damage = self._read()
        except OSError as error:
            stored, damage = Stored(), str(error.strerror)
        if damage:
            report_fault(f"The list of tool servers, {self.path}, cannot be read whole: {damage}.")
        return _in_order(stored)

    def _read(self) -> tuple[Stored, str]:
        """The sound part of the file, and what is wrong with the rest."""
        try:
            stored, lost = salvage(json.loads(self.path.read_bytes()), Stored)
        except FileNotFoundError:
            return Stored(), ""
        except (ValueError, RecursionError) as error:
            return Stored(), str(error)
        for name, config in list(stored.servers.items()):
            # A server that lost a setting, such as its arguments, must not run without it.
            if any(place.startswith(f"mcpServers.{name}.") for place in lost):
                del stored.servers[name]
                continue
            try:
                check(name, config)
            except InglenookError:
                lost.append(f"mcpServers.{name}")
                del stored.servers[name]
        return stored, f"{', '.join(lost[:5])} is not valid" if lost else ""


def _in_order(stored: Stored) -> Stored:
    by_name = sorted(stored.servers.items(), key=lambda entry: entry[0].casefold())
    return structs.replace(stored, servers=dict(by_name))
