"""MCP servers for tests: the real `mcp-server-time`, and a stand-in that misbehaves on request."""

import sys
from pathlib import Path

from inglenook.tools.config import ServerConfig

SCRIPT = str(Path(__file__).with_name("mcp_standin.py"))


def standin(*options, **settings):
    return ServerConfig(command=sys.executable, args=("-IS", SCRIPT, *options), **settings)


TIME = ServerConfig(command=sys.executable, args=("-m", "mcp_server_time", "--local-timezone=UTC"))
STANDIN = standin()
