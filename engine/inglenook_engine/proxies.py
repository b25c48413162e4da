"""Makes HTTP clients that follow the proxy variables, as desktops really set them."""

import os
import re
from collections.abc import Callable
from typing import TypeVar

from inglenook_engine.errors import UnavailableError

T = TypeVar("T")
_VARIABLES = ("all_proxy", "http_proxy", "https_proxy")


def for_httpx(proxy: str) -> str:
    """GNOME writes a SOCKS proxy's address as socks://, which httpx does not know."""
    return re.sub(r"(?i)^socks://", "socks5h://", proxy)


def with_proxies(make_client: Callable[[], T], host: str) -> T:
    """Call `make_client`, which reads the variables. `host` names the far end in an error."""
    import httpx2

    # With one address that it does not know, httpx makes no client at all, even for requests that
    # another proxy would carry. The environment is its only way to be told.
    for name, value in list(os.environ.items()):
        if name.lower() in _VARIABLES:
            os.environ[name] = for_httpx(value)
    try:
        return make_client()
    except (ValueError, httpx2.InvalidURL):
        # The library's message is dropped, since it may quote the proxy's password.
        raise UnavailableError(
            f"{host} cannot be reached through the proxy that is set. Make ALL_PROXY, "
            "HTTP_PROXY and HTTPS_PROXY http:// or socks5:// addresses, or unset them."
        ) from None
