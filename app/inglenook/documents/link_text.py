"""Links as people type and paste them. Nothing here uses the network."""

import re
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from inglenook.clean_text import printable
from inglenook_engine.errors import InglenookError

_LONGEST_ADDRESS = 8000
_LONGEST_NAME = 80
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)
"""A colon before nothing but digits starts a port instead."""
_IN_TEXT = re.compile(r"\bhttps?://[^\s<>\"`\ufffc，。]+", re.IGNORECASE)


class Link(Struct, frozen=True):
    address: str
    name: str
    """The attachment's name: the host and the end of the path. It has no slash or password."""


def parse_link(typed: str) -> Link:
    address = typed.strip().removeprefix("<").removesuffix(">")
    address = address if _SCHEME.match(address) else f"https://{address}"
    if not address.lower().startswith(("http://", "https://")):
        raise InglenookError("Only http and https links can be attached.")
    try:
        parts = urlsplit(address)
        host, _ = parts.hostname or "", parts.port
    except ValueError:
        host = ""
    if not host or " " in host or not address.isprintable() or len(address) > _LONGEST_ADDRESS:
        raise InglenookError("That is not a web address. Copy it from your browser.")
    last = unquote(parts.path).rstrip("/").rpartition("/")[2][-_LONGEST_NAME:]
    last = printable(last).strip()
    return Link(address, f"{last} ({host})" if last else host)


def link_in(text: str) -> Link | None:
    """The first link in running text, without the punctuation that follows it."""
    if not (found := _IN_TEXT.search(text)):
        return None
    address = found[0].rstrip(".,;:!?'’”*")
    for opening, closing in ("()", "[]"):
        if address.count(closing) > address.count(opening):
            address = address.rpartition(closing)[0]
    try:
        return parse_link(address)
    except InglenookError:
        return None
