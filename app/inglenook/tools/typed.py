"""A server's settings as a person types them, in the form or on the command line, and back."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from msgspec import structs

from inglenook.tools.config import ServerConfig, split_command
from inglenook.tools.secrets import masked
from inglenook_engine.errors import InglenookError


def is_url(target: str) -> bool:
    return bool(re.match(r"\s*\w+://", target))


def from_fields(old: ServerConfig, target: str, pairs: str, folder: str) -> ServerConfig:
    """`old`, with a command or URL, and lines that are its variables or its headers."""
    blank = ServerConfig(timeout_seconds=old.timeout_seconds, enabled=old.enabled)
    if is_url(target):
        return structs.replace(blank, url=target.strip(), headers=parse_pairs(pairs.splitlines()))
    words = [old.command, *old.args] if target == old.target else split_command(target)
    lines = pairs.splitlines()
    while words and re.match(r"[A-Za-z_]\w*=", words[0]):  # As in a shell: NAME=value command.
        lines.append(words.pop(0))
    command, *args = words or [""]
    return structs.replace(
        blank, command=command, args=tuple(args), env=parse_pairs(lines), cwd=folder.strip()
    )


def parse_pairs(lines: Iterable[str]) -> dict[str, str]:
    """Reads `NAME=value` and `Name: value`. A value may be in quotes."""
    pairs = {}
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not (found := re.fullmatch(r"(?:export +)?([^\s=:]+)\s*[=:](.*)", line.strip(), re.S)):
            raise InglenookError(
                f"Entry {number} must be NAME=value for a variable, or Name: value for a header."
            )
        pairs[found[1]] = _unquoted(found[2].strip())
    return pairs


def pairs_text(config: ServerConfig) -> str:
    """The lines that `parse_pairs` turns back into the server's variables or headers."""
    return "\n".join(_lines(config.headers, ": ") if config.url else _lines(config.env, "="))


def described(config: ServerConfig) -> str:
    """All that decides what runs, with no character hidden but those of secret variables."""
    lines = [config.target, *pairs_text(masked(config)).splitlines()]
    lines += [f"in {config.cwd}"] if config.cwd else []
    return "\n".join("".join(map(_visible, line)) for line in lines)


def _visible(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]


def _lines(pairs: Mapping[str, str], separator: str) -> list[str]:
    def written(value: str) -> str:
        plain = value.isprintable() and _unquoted(value.strip()) == value
        return value if plain else json.dumps(value)

    return [f"{name}{separator}{written(value)}" for name, value in pairs.items()]


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] != value[-1] or value[0] not in "\"'":
        return value
    with suppress(ValueError):
        return str(json.loads(value))
    return value[1:-1]
