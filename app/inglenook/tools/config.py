"""How an MCP server is started or reached, and the checks on what the user gives for it."""

import hashlib
import re
import shlex
import subprocess
import sys
from typing import Annotated
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct, structs

from inglenook.clean_text import one_line
from inglenook.tools.records import BUILT_IN, Source
from inglenook_engine.addresses import is_loopback
from inglenook_engine.errors import InglenookError

LONGEST_SERVER_NAME = 64
LONGEST_TIMEOUT = 86_400


class ServerConfig(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A program, which has a `command`, or a server that is reached by its `url`."""

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    timeout_seconds: Annotated[int, Meta(ge=1, le=LONGEST_TIMEOUT)] = 120
    """How long one call may take."""
    enabled: bool = True
    """A server that is switched off is never started."""

    @property
    def identity(self) -> str:
        """A hash of all that decides what runs. Permissions last only while it is unchanged."""
        return digest(structs.replace(self, enabled=True, timeout_seconds=1))

    @property
    def target(self) -> str:
        """The address, or the command as it would be typed."""
        join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        return self.url or join([self.command, *self.args])

    @property
    def on_this_computer(self) -> bool:
        return not self.url or is_loopback(_host(self.url))

    def source(self, name: str) -> Source:
        if not self.url:
            return Source(name, "program", "A program on this computer", self.enabled)
        place = (
            "A server on this computer" if self.on_this_computer else f"Sent to {_host(self.url)}"
        )
        return Source(name, "remote", place, self.enabled)


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:32]


def split_command(line: str) -> list[str]:
    """The words of a command as it would be typed. Nothing is expanded, as no shell runs it."""
    words = shlex.shlex(line.replace("\\\n", " "), posix=True)
    words.whitespace_split, words.commenters = True, ""
    if sys.platform == "win32":
        words.escape, words.quotes = "", '"'
    try:
        return list(words)
    except ValueError as error:
        raise InglenookError(f"The command cannot be read: {str(error).lower()}.") from None


def check(name: str, config: ServerConfig) -> None:
    """Raise an error that says what is wrong with a server, if anything is."""
    if not name or name != one_line(name) or len(name) > LONGEST_SERVER_NAME:
        raise InglenookError(
            f"A server needs a name of 1 to {LONGEST_SERVER_NAME} characters, on one line."
        )
    if name.casefold() in BUILT_IN:
        raise InglenookError(f"The name {name} belongs to a built-in tool. Choose another.")
    if bool(config.command) == bool(config.url):
        raise InglenookError(f"{name} needs either a command or a URL.")
    if config.url and not (
        config.url.lower().startswith(("http:", "https:")) and _host(config.url)
    ):
        raise InglenookError(f"The URL of {name} must look like https://example.com/mcp.")
    texts = [config.target, *config.args, config.cwd, *config.env, *config.env.values()]
    if any(re.search("[\0\ud800-\udfff]", text) for text in texts):
        raise InglenookError(f"The settings of {name} hold a character that no program can take.")
    for variable in config.env:
        if not re.fullmatch(r"[^\s=]+", variable):
            raise InglenookError(f"“{variable}” cannot be the name of an environment variable.")
    for header, value in config.headers.items():
        if not re.fullmatch(r"[\w.-]+", header, re.ASCII) or not re.fullmatch("[ -~]*", value):
            raise InglenookError(f"The header “{header}” has a character that HTTP does not allow.")


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        _ = parts.port  # Raises if it is not a number.
    except ValueError:
        return ""
    return parts.hostname or ""
