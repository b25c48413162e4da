"""Reads servers from the `mcpServers` JSON that other apps and servers' manuals use."""

import json
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from platformdirs import user_config_path

from inglenook.clean_text import one_line
from inglenook.decoding import decode_text
from inglenook.models.sources import jan_data_folders, lm_studio_homes, other_apps_allowed
from inglenook.tools.config import LONGEST_SERVER_NAME, ServerConfig, check, split_command
from inglenook.tools.records import BUILT_IN
from inglenook.tools.secrets import masked
from inglenook.tools.servers import Servers
from inglenook_engine.errors import InglenookError

MOST_MB = 4
MOST_SERVERS = 200
_STRING = r'("(?:[^"\\\n]|\\.)*"?)'
_NOT_USED = {
    "autoApprove": "permissions are only given in Inglenook",
    "alwaysAllow": "permissions are only given in Inglenook",
    "envFile": "give the variables in env",
    "oauth": "signing in is not supported, so give a key in a header",
    "auth": "signing in is not supported, so give a key in a header",
}


class Found(Struct, frozen=True):
    servers: dict[str, ServerConfig] = {}
    problems: tuple[str, ...] = ()
    """Why a server was left out."""
    notes: tuple[str, ...] = ()
    """The settings that were left out of the others."""


def read_file(path: Path) -> Found:
    with path.open("rb") as file:
        content = file.read(MOST_MB * 2**20 + 1)
    _check_size(len(content))
    return read_text(decode_text(content, path.name))


def read_text(text: str) -> Found:
    _check_size(len(text))
    entries = _entries(_loose_json(text))
    if len(entries) > MOST_SERVERS:
        raise InglenookError(f"A list may have at most {MOST_SERVERS} servers.")
    servers: dict[str, ServerConfig] = {}
    problems, notes = [], []
    for title, entry in entries.items():
        name = free_name(title, list(servers))
        try:
            check(name, config := _config(entry))
        except msgspec.ValidationError as error:
            problems.append(f"{name} cannot be read: {error}.")
        except InglenookError as error:
            problems.append(str(error))
        else:
            servers[name] = config
            unused = [key for key in _NOT_USED if entry.get(key)]
            notes += [f"The {key} of {name} was left out: {_NOT_USED[key]}." for key in unused]
    return Found(servers, tuple(problems), tuple(notes))


def in_other_apps() -> dict[str, Found]:
    """What each of the other apps on this computer has configured. Their files are only read."""
    if not other_apps_allowed():
        return {}
    claude = user_config_path("Claude", appauthor=False, roaming=True)
    places = {
        "LM Studio": [home / "mcp.json" for home in lm_studio_homes()],
        "Jan": [data / "mcp_config.json" for data in jan_data_folders()],
        "Claude Desktop": [claude / "claude_desktop_config.json"],
    }
    found = {}
    for app, paths in places.items():
        try:
            if path := next(filter(Path.is_file, paths), None):
                found[app] = read_file(path)
        except (InglenookError, OSError) as error:
            found[app] = Found(problems=(f"Its list of servers cannot be read. {error}",))
    return found


def is_added(name: str, config: ServerConfig, servers: Servers) -> bool:
    """Whether the user has this server, perhaps under a numbered name. Secrets are not compared."""
    names = re.compile(rf"{re.escape(name)}(-\d+)?", re.IGNORECASE)
    return any(
        names.fullmatch(other) and masked(stored).identity == masked(config).identity
        for other, stored in servers.value.servers.items()
    )


def free_name(wanted: str, taken: list[str]) -> str:
    """`wanted`, made fit to be a name, with a number after it if it is taken."""
    name = stem = one_line(wanted)[: LONGEST_SERVER_NAME - 4].strip() or "server"
    number, used = 1, {other.casefold() for other in (*taken, *BUILT_IN)}
    while name.casefold() in used:
        number += 1
        name = f"{stem}-{number}"
    return name


async def add_found(found: Found, servers: Servers, *, need_keyring: bool = False) -> Found:
    """Add the new servers, starting none. Returns them by their names here, with what to say."""
    added, problems, notes = {}, list(found.problems), list(found.notes)
    for wanted, config in found.servers.items():
        if is_added(wanted, config, servers):
            notes.append(f"{wanted} is there already, and was not changed.")
            continue
        name = free_name(wanted, list(servers.value.servers))
        try:
            notes += filter(None, [await servers.put(name, config, need_keyring=need_keyring)])
        except InglenookError as error:
            problems.append(str(error))
        else:
            added[name] = config
    return Found(added, tuple(problems), tuple(notes))


def _check_size(size: int) -> None:
    if size > MOST_MB * 2**20:
        raise InglenookError(f"A list of servers may be at most {MOST_MB} MB.")


def _loose_json(text: str) -> Any:
    """Also takes what manuals show: a code fence, comments, last commas, and no outer braces."""
    text = re.sub(r"(?m)^[ \t]*```.*", "", text.lstrip("\ufeff").replace("\xa0", " "))
    for extra in (r"//[^\n]*|/\*.*?(?:\*/|\Z)", r",(?=\s*(?:[}\]]|\Z))"):
        text = re.sub(
            f"{_STRING}|{extra}", lambda m: m[1] or "\n" * m[0].count("\n"), text, flags=re.DOTALL
        )
    try:
        return json.loads(f"{{{text}}}" if text.lstrip().startswith('"') else text)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')}, on line {error.lineno}"
    except (ValueError, RecursionError):
        cause = "it is nested too deeply, or has too long a number"
    raise InglenookError(f"That is not valid JSON: {cause}.")


def _entries(value: Any) -> dict[str, Any]:
    def is_server(entry: Any) -> bool:
        keys = ("command", "url", "serverUrl", "httpUrl")
        return isinstance(entry, dict) and any(isinstance(entry.get(key), str) for key in keys)

    if is_server(value):
        return {"server": value}
    for key in ("mcp", "mcpServers", "servers"):
        if isinstance(value, dict) and key in value and not is_server(value[key]):
            value = value[key]
            if key != "mcp" and isinstance(value, dict):
                return value
    return value if isinstance(value, dict) and any(map(is_server, value.values())) else {}


def _config(entry: Any) -> ServerConfig:
    given = {k: v for k, v in msgspec.convert(entry, dict[str, Any]).items() if v is not None}
    given["url"] = given.get("url") or given.get("serverUrl") or given.get("httpUrl") or ""
    given["enabled"] = False not in (given.get("enabled"), given.get("active")) and not given.get(
        "disabled"
    )
    # Numbers and booleans are often written without quotes.
    for key in ("env", "headers"):
        if isinstance(given.get(key), dict):
            given[key] = {name: _text(v) for name, v in given[key].items() if v is not None}
    if isinstance(given.get("args"), list):
        given["args"] = list(map(_text, given["args"]))
    if given["url"] and given.get("type") in ("http", "sse", "streamable-http"):
        given |= {"command": "", "args": []}  # Jan keeps the fields of both kinds.
    elif given.get("type") == "stdio":
        given["url"] = ""
    command = given.get("command")
    if isinstance(command, str) and "args" not in given and re.match(r"\w+ ", command):
        given["command"], *given["args"] = split_command(command)
    return msgspec.convert(given, ServerConfig)


def _text(value: object) -> object:
    return json.dumps(value) if isinstance(value, bool | int | float) else value
