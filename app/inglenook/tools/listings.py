"""Each server's tools as it last listed them, so that they can be shown without starting it."""

import asyncio
from contextlib import suppress
from pathlib import Path

import msgspec

from inglenook.atomic_write import write_atomically
from inglenook.tools.config import ServerConfig, digest
from inglenook.tools.mcp.messages import ListedTool
from inglenook.tools.naming import name_for_model
from inglenook.tools.records import OfferedTool
from inglenook_engine.status import Watched

_ByIdentity = dict[str, tuple[ListedTool, ...]]


class Listings(Watched[_ByIdentity]):
    """A cache, so a file that cannot be read or written costs only a new listing."""

    def __init__(self, path: Path) -> None:
        """Reads the file, so it blocks."""
        super().__init__({})
        self._path = path
        with suppress(OSError, ValueError):
            self.set(msgspec.json.decode(path.read_bytes(), type=_ByIdentity))

    def of(self, server: str, config: ServerConfig) -> list[OfferedTool] | None:
        """A server's tools, or None if it has not run with these settings."""
        listed = self.value.get(config.identity)
        return None if listed is None else offered(server, config, listed)

    async def keep(self, identity: str, tools: tuple[ListedTool, ...], in_use: set[str]) -> None:
        if self.value.get(identity) != tools:
            self.set(
                {key: old for key, old in self.value.items() if key in in_use} | {identity: tools}
            )
            with suppress(OSError):
                await asyncio.to_thread(
                    write_atomically, self._path, msgspec.json.encode(self.value)
                )


def offered(server: str, config: ServerConfig, listed: tuple[ListedTool, ...]) -> list[OfferedTool]:
    identity = config.identity
    return [
        OfferedTool(
            name=name_for_model(server, tool.name),
            source=server,
            own_name=tool.name,
            description=tool.description,
            parameters=tool.parameters,
            fingerprint=digest([identity, tool.digest]),
        )
        for tool in listed
    ]
