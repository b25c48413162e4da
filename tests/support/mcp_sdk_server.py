"""An MCP server made with the SDK, on a loopback port that it prints. Its argument is a folder."""

import asyncio
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server import MCPServer

STARTED, CANCELLED = Path(sys.argv[1], "started"), Path(sys.argv[1], "cancelled")
server = MCPServer("adder")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
async def wait() -> None:
    """Leaves a file when it starts, and another when it is cancelled."""
    await asyncio.to_thread(STARTED.touch)
    try:
        await asyncio.Event().wait()
    finally:
        CANCELLED.touch()  # noqa: ASYNC240 (a cancelled task cannot wait)


if __name__ == "__main__":
    app = server.streamable_http_app()
    app.router.routes.extend(server.sse_app().routes)
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
