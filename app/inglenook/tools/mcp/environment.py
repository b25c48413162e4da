"""The environment of a server's program: what it would have in a terminal, without the secrets."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from inglenook.tools.config import ServerConfig

SHELL_SECONDS = 5

_PASSED_ON = re.compile(
    r"LANG|LC_\w+|TZ|TMPDIR|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|DBUS_SESSION_BUS_ADDRESS|XDG_\w+"
    r"|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|DOCKER_HOST",
    re.IGNORECASE,
)
"""The SDK adds HOME, USER and the like. The rest may hold keys that are not the server's."""
_USUAL_FOLDERS = (
    "~/.local/bin",
    "~/.cargo/bin",
    "~/.bun/bin",
    "~/.deno/bin",
    "~/.volta/bin",
    "/opt/homebrew/bin",
    "/usr/local/bin",
)


def environment_for(config: ServerConfig) -> dict[str, str]:
    if config.url:
        return {}
    inherited = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
    return inherited | {"PATH": _search_path(config.command)} | config.env


def _search_path(command: str) -> str:
    program = Path(command).expanduser()
    # A script such as `npx` looks on the PATH for the `node` that stands beside it.
    beside = [program.parent] if program.is_absolute() else []
    usual = [Path(folder).expanduser() for folder in _USUAL_FOLDERS]
    folders = [
        *_shell_path().split(os.pathsep),
        *os.get_exec_path(),
        *(str(folder) for folder in (*beside, *usual) if folder.is_dir()),
    ]
    return os.pathsep.join(dict.fromkeys(filter(None, folders)))


def _shell_path() -> str:
    """The PATH that the user's shell sets up, which an app started from an icon does not get."""
    from_terminal = os.environ.get("TERM", "") not in ("", "dumb", "linux")
    if sys.platform == "win32" or from_terminal:
        return ""
    # A file, since a pipe would stay open while any program that the shell started is running.
    with tempfile.TemporaryFile() as output:
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                [os.environ.get("SHELL") or "/bin/sh", "-i", "-l", "-c", "echo; /usr/bin/env"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                timeout=SHELL_SECONDS,
            )
        output.seek(0)
        found = re.findall(rb"^PATH=(.*)", output.read(), re.MULTILINE)
    return os.fsdecode(found[-1]) if found else ""
