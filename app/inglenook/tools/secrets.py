"""Moves the secrets in a server's settings to the keyring, leaving `${keyring:ID}` in their place.

A keyring may stop to ask for its password, so call all but `masked` on a thread.
"""

import os
import re
import uuid
from collections.abc import Callable
from urllib.parse import quote, unquote

from msgspec import structs

from inglenook import keys
from inglenook.tools.config import ServerConfig
from inglenook_engine.errors import InglenookError

MASK = "••••••"

_IN_KEYRING = re.compile(r"\$\{keyring:([0-9a-f]{12})\}")
_IN_ENVIRONMENT = re.compile(r"\$\{(?:env:)?(\w+)\}")
_MARKED_IN_ENVIRONMENT = re.compile(r"\$\{env:(\w+)\}")
"""The only form for an argument, where a bare `${NAME}` may be meant for the program itself."""
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")
_WORDS = "key|token|secret|pass(?:word|wd|phrase)?|pwd|auth(?:orization)?|cookie|[_-]pat"
_NAME = rf"[\w-]{{0,40}}(?:{_WORDS})s?"
# These two are compiled on first use, since that takes long enough to slow the launch.
_SECRET_NAME = rf"(?i){_NAME}(?:[_-]?(?:id|value|base|json))?|.*(?:headers|dsn)"
_SECRET_PART = (
    r"(?i)://[^/:@\s]*:([^/\s]+)@"  # The password in a URL.
    r"|\b(?:bearer|basic) +([^\s\"']{8,})"
    rf"|(?<![\w{{-]){_NAME}(?:=|\"?: *\"?)(?!bearer |basic |//)([^\s&;\"']+)"
    # A long run of letters and digits in both cases, or of hexadecimal digits, is a key.
    r"|(?-i:(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[a-z])(?=[\w-]*[A-Z])([\w-]{32,}))"
    r"|(?<![\w@#:])([0-9a-f]{32,})\b"  # After @, # or :, they name a version.
)


def hide(config: ServerConfig) -> tuple[ServerConfig, bool]:
    """`config` without its secrets, and False if, for lack of a keyring, they last until exit."""
    kept = []

    def store(secret: str) -> str:
        key = uuid.uuid4().hex[:12]
        kept.append(keys.keep(_entry(key), quote(secret)))
        return f"${{keyring:{key}}}"

    return _with_secrets_replaced(config, store), all(kept)


def masked(config: ServerConfig) -> ServerConfig:
    """`config` with dots for its secrets, to show to the user."""
    plain = _with_secrets_replaced(config, lambda _: MASK)
    return _with_texts_replaced(plain, lambda text: _IN_KEYRING.sub(MASK, text))


def reveal(config: ServerConfig) -> tuple[ServerConfig, list[str]]:
    """`config` as the server needs it, and the secrets that were filled in."""
    secrets = []

    def from_keyring(found: re.Match[str]) -> str:
        if not (secret := keys.get(_entry(found[1]), "")):
            raise InglenookError("one of its secrets is not in the keyring. Enter it again")
        secrets.append(unquote(secret))
        return secrets[-1]

    def from_environment(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise InglenookError(f"it needs the environment variable {found[1]}, which is not set")
        if re.fullmatch(_SECRET_NAME, found[1]):
            secrets.append(os.environ[found[1]])
        return os.environ[found[1]]

    def expanded(values: dict[str, str]) -> dict[str, str]:
        return {name: _IN_ENVIRONMENT.sub(from_environment, v) for name, v in values.items()}

    config = structs.replace(
        config,
        url=_IN_ENVIRONMENT.sub(from_environment, config.url),
        args=tuple(_MARKED_IN_ENVIRONMENT.sub(from_environment, each) for each in config.args),
        env=expanded(config.env),
        headers=expanded(config.headers),
    )
    return _with_texts_replaced(config, lambda text: _IN_KEYRING.sub(from_keyring, text)), secrets


def forget(old: list[ServerConfig], remaining: list[ServerConfig]) -> None:
    """Delete the secrets that only the `old` servers use."""
    for key in set(_IN_KEYRING.findall(repr(old))) - set(_IN_KEYRING.findall(repr(remaining))):
        keys.keep(_entry(key), "")


def stored_values(config: ServerConfig) -> dict[str, str]:
    """The keyring's entries for a server, which `restore` puts back after `forget`."""
    entries = map(_entry, _IN_KEYRING.findall(repr(config)))
    return {entry: keys.get(entry, "") or "" for entry in entries}


def restore(values: dict[str, str]) -> None:
    for entry, value in values.items():
        keys.keep(entry, value)


def _entry(key: str) -> str:
    return f"tool-server-{key}"


def _with_secrets_replaced(config: ServerConfig, replace: Callable[[str], str]) -> ServerConfig:
    def part(found: re.Match[str]) -> str:
        start, end = found.span(found.lastindex or 0)
        secret = found.string[start:end]
        if "${" in secret:  # It only refers to a secret.
            return found[0]
        return (
            found.string[found.start() : start] + replace(secret) + found.string[end : found.end()]
        )

    def value(text: str, whole: bool) -> str:
        if whole and text and not (_IN_KEYRING.search(text) or _IN_ENVIRONMENT.search(text)):
            return replace(text)
        return re.sub(_SECRET_PART, part, text)

    def follows_secret_flag(before: str, argument: str) -> bool:
        return before[:1] == "-" != argument[:1] and bool(re.fullmatch(_SECRET_NAME, before))

    return structs.replace(
        config,
        url=value(config.url, False),
        args=tuple(
            value(argument, follows_secret_flag(before, argument))
            for before, argument in zip(("", *config.args), config.args, strict=False)
        ),
        env={n: value(text, bool(re.fullmatch(_SECRET_NAME, n))) for n, text in config.env.items()},
        headers={
            name: value(text, name.lower() not in _PLAIN_HEADERS)
            for name, text in config.headers.items()
        },
    )


def _with_texts_replaced(config: ServerConfig, replace: Callable[[str], str]) -> ServerConfig:
    return structs.replace(
        config,
        url=replace(config.url),
        args=tuple(map(replace, config.args)),
        env={name: replace(text) for name, text in config.env.items()},
        headers={name: replace(text) for name, text in config.headers.items()},
    )
