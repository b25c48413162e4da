"""Runs the server on the event loop that is already running, which may be Qt's."""

import asyncio
import errno
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from inglenook.server.access import guarded
from inglenook.server.core.recent import recorded
from inglenook.server.core.served_models import ServedModels
from inglenook.server.core.unread_body import draining
from inglenook.server.routes import application
from inglenook.settings import ServerSettings
from inglenook_engine.addresses import is_loopback
from inglenook_engine.errors import InglenookError

_PATIENCE = 2
"""Seconds that a client which has stopped reading may hold up a shutdown."""

# Keep uvicorn's warnings off standard error. Our own errors are logged where they occur.
logging.getLogger("uvicorn").addHandler(logging.NullHandler())


@asynccontextmanager
async def listening(
    served: ServedModels, settings: ServerSettings, key: str | None
) -> AsyncIterator[str]:
    """Serve during the block, and yield the address. On exit, running replies end with an error."""
    if not key and not is_loopback(settings.host):
        raise InglenookError(
            f"Other computers could reach {settings.host or 'that address'}, so it needs an API "
            "key. Give one, or listen on 127.0.0.1."
        )
    closing = asyncio.Event()
    app = guarded(application(served, closing), settings, key)
    config = uvicorn.Config(
        draining(recorded(app, served.recent)),
        interface="asgi3",
        http=H11Protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_PATIENCE,
    )
    config.load()
    # Avoid uvicorn's `serve`, which takes over the signals and wakes ten times a second.
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    with await asyncio.to_thread(_bind, settings.host, settings.port) as listener:
        host, port = listener.getsockname()[:2]
        await server.startup([listener])
        try:
            yield f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"
        finally:
            closing.set()
            await server.shutdown()
            for connection in list(server.server_state.connections):
                connection.transport.abort()


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InglenookError(f"Port {port} is in use. Choose another port.") from None
        raise InglenookError(
            f"The server cannot listen on {host}, port {port}: {error}. Choose another address."
        ) from None
    # Connections inherit TCP_NODELAY. Without it, a token may wait for the previous one's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
