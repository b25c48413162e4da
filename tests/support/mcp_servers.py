"""MCP servers for tests: the real `mcp-server-time`, and a stand-in that misbehaves on request."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from inglenook.tools.config import ServerConfig

SCRIPT = str(Path(__file__).with_name("mcp_standin.py"))
SDK_SCRIPT = str(Path(__file__).with_name("mcp_sdk_server.py"))


def standin(*options, **settings):
    return ServerConfig(command=sys.executable, args=("-IS", SCRIPT, *options), **settings)


TIME = ServerConfig(command=sys.executable, args=("-m", "mcp_server_time", "--local-timezone=UTC"))
STANDIN = standin()


@contextmanager
def serving(script, *arguments):
    """Runs a script that prints its loopback port, and gives its address and its process."""
    command = [sys.executable, script, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}", process
        finally:
            process.kill()
