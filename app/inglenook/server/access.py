"""Who may use the server. A web page that the user happens to visit may not."""

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from inglenook.server.core.errors import ApiError
from inglenook.settings import ServerSettings
from inglenook_engine.addresses import is_loopback


def guarded(app: ASGIApp, settings: ServerSettings, key: str | None) -> ASGIApp:
    """Wrap `app` in the access checks. The key is checked inside CORS, as a preflight has none."""
    origins = [origin.strip().rstrip("/").lower() for origin in settings.origins]
    shared = CORSMiddleware(
        _NeedsKey(app, key) if key else app,
        allow_origins=origins,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=["Retry-After"],
    )
    return _HostAndOriginCheck(shared, settings, origins)


class _HostAndOriginCheck:
    """Checks Host, against DNS rebinding, and Origin, against a page's own requests."""

    def __init__(self, app: ASGIApp, settings: ServerSettings, origins: list[str]) -> None:
        self._app, self._origins = app, origins
        names = [settings.host, *settings.hosts]
        if not is_loopback(settings.host):
            names += [socket.gethostname(), f"{socket.gethostname()}.local"]
        self._hosts = {"*" if name == "*" else _host_name(name) for name in names} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        name = _host_name(host)
        app = self._app
        if not (is_loopback(name) or name == scope["server"][0] or {name, "*"} & self._hosts):
            app = _forbidden("host", host).response(scope)
        elif origin is not None and not {origin.lower(), "*"} & {*self._origins, f"http://{host}"}:
            app = _forbidden("origin", origin).response(scope)
        await app(scope, receive, send)


class _NeedsKey:
    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app, self._key = app, key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        given = [headers.get("x-api-key", ""), bearer if scheme.lower() == "bearer" else ""]
        right = any(secrets.compare_digest(k.strip().encode("latin-1"), self._key) for k in given)
        app = self._app
        if scope["path"] != "/health" and not right:
            message = (
                "The API key is missing or wrong. "
                "Send it as `Authorization: Bearer KEY`, or as `x-api-key: KEY`."
            )
            app = ApiError(message, 401, "invalid_api_key").response(scope)
        await app(scope, receive, send)


def _forbidden(what: str, value: str) -> ApiError:
    remedy = f"Allow it in Settings, or with --allow-{what}."
    return ApiError(f"The {what} {value[:200]!r} is not allowed. {remedy}", 403)


def _host_name(host: str) -> str:
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        try:
            return "" if "@" in host else urlsplit(f"//{host.strip()}").hostname or ""
        except ValueError:
            return ""
