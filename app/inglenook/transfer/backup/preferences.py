"""What a backup carries of settings, presets and tool servers, and how they merge with these.

A value that the user has set here always stays, and nothing comes back switched on.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from inglenook.chats.kept import Presets
from inglenook.models.remote import base_address
from inglenook.settings import Remote, ServerSettings, Settings, SettingsFile
from inglenook.tools import secrets
from inglenook.tools.config import LONGEST_SERVER_NAME, ServerConfig
from inglenook.tools.records import only_built_in
from inglenook.tools.servers import Servers
from inglenook.transfer.backup.manifest import Manifest
from inglenook_engine.errors import InglenookError
from inglenook_engine.transports.rpc import rpc_address

S = TypeVar("S", bound=Struct)
_MISSING_SECRET = "${keyring:000000000000}"
"""Names no entry of the keyring, so a server that has it asks for its secret again."""


def portable(settings: Settings) -> Settings:
    """The settings without paths or permissions, and with every connection switched off."""
    rpc_servers = _valid(rpc_address, *settings.rpc_servers, *settings.rpc_servers_off)
    remotes = _valid(base_address, *(remote.address for remote in settings.remotes))
    server = settings.server
    return replace(
        settings,
        format=Settings().format,
        default_tools=only_built_in(settings.default_tools),
        rpc_servers=(),
        rpc_servers_off=tuple(dict.fromkeys(rpc_servers)),
        server=ServerSettings(port=server.port, fallback_model=server.fallback_model),
        remotes=tuple(Remote(address=address) for address in dict.fromkeys(remotes)),
        last_model=None,
        download_folder=None,
        model_paths=(),
        models={
            name: replace(own, load=replace(own.load, rpc_servers=(), devices=None, projector=None))
            for name, own in settings.models.items()
        },
    )


def without_secrets(config: ServerConfig) -> ServerConfig:
    text = msgspec.json.encode(secrets.masked(config)).decode()
    plain = msgspec.json.decode(text.replace(secrets.MASK, _MISSING_SECRET), type=ServerConfig)
    return replace(plain, enabled=False)


async def restore_preferences(
    manifest: Manifest, settings: SettingsFile, presets: Presets, servers: Servers
) -> str:
    """Merge, and return a few sentences on what came back."""
    here, notes = settings.value, []
    changes = _changes(here, portable(manifest.settings))
    settings.change(**changes)
    await settings.keep(*changes)
    off = [remote.address for remote in settings.value.remotes[len(here.remotes) :]]
    off += settings.value.rpc_servers_off[len(here.rpc_servers_off) :]
    for name, preset in manifest.presets.items():
        safe = replace(preset, tools=only_built_in(preset.tools))
        for free in _names(name):
            if presets.value.get(free) in (None, preset, safe):
                break
        try:
            if free not in presets.value:
                presets.save(free, safe)
        except InglenookError as error:
            notes.append(f"The preset {name} was skipped. {error}")
        else:
            if name == manifest.default_preset and not presets.default.value:
                presets.default.set(free)
    await servers.reload()
    for name, config in manifest.tool_servers.items():
        taken = {n.casefold(): without_secrets(c) for n, c in servers.value.servers.items()}
        safe_config = without_secrets(config)
        for free in _names(name, LONGEST_SERVER_NAME):
            if taken.get(free.casefold(), safe_config).identity == safe_config.identity:
                break
        try:
            if free.casefold() not in taken:
                await servers.put(free, safe_config)
                off.append(free)
        except InglenookError as error:
            notes.append(f"The tool server {name} was skipped. {error}")
    if off:
        notes.insert(0, f"Switched off, and without keys: {', '.join(off)}.")
    return " ".join(["Settings were merged with yours.", *notes])


def _filled(here: S, theirs: S) -> S:
    """`here`, with their value for each setting that is still at its default, at any depth."""
    usual, values = asdict(type(here)()), asdict(here)
    for name, value in asdict(theirs).items():
        if isinstance(value, Struct):
            values[name] = _filled(values[name], value)
        elif values[name] == usual[name]:
            values[name] = value
    return replace(here, **values)


def _changes(here: Settings, theirs: Settings) -> dict[str, object]:
    now, merged = asdict(here), asdict(_filled(here, theirs))
    models = {name: _filled(own, theirs.models.get(name, own)) for name, own in here.models.items()}
    remotes = {remote.address for remote in here.remotes}
    rpc_servers = {*here.rpc_servers, *here.rpc_servers_off}
    merged |= {
        "models": theirs.models | models,
        # A server that is on must not move to another port.
        "server": here.server if here.server.on else merged["server"],
        "remotes": (*here.remotes, *(r for r in theirs.remotes if r.address not in remotes)),
        "rpc_servers_off": (
            *here.rpc_servers_off,
            *(address for address in theirs.rpc_servers_off if address not in rpc_servers),
        ),
    }
    return {name: value for name, value in merged.items() if value != now[name]}


def _names(name: str, longest: int = 200) -> Iterator[str]:
    yield name
    yield from (f"{name[: longest - 8]} ({number})" for number in itertools.count(2))


def _valid(parse: Callable[[str], str], *addresses: str) -> Iterator[str]:
    for address in addresses:
        with suppress(InglenookError):
            yield parse(address)
