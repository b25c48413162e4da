"""The other programs that a message can reach, and the words that warn of them."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from msgspec import Struct

from inglenook_engine.addresses import is_loopback


class Destination(Struct, frozen=True):
    address: str
    """The host, with any port and path."""
    rpc: bool = False

    @property
    def name(self) -> str:
        return f"the RPC server {self.address}" if self.rpc else self.address

    @property
    def on_this_computer(self) -> bool:
        """Even so, what it is sent may leave: it can be a tunnel, or a proxy for a cloud model."""
        try:
            return is_loopback(urlsplit(f"//{self.address}").hostname or "")
        except ValueError:
            return False


def rpc_destinations(addresses: Iterable[str]) -> list[Destination]:
    return [Destination(address, rpc=True) for address in addresses]


def label(places: Iterable[Destination]) -> str:
    """A few words for a list of models. Empty if there are no places."""
    here = {place.on_this_computer for place in places}
    return "Leaves this computer" if False in here else "Goes to another program" * bool(here)


def warning(places: Iterable[Destination]) -> str:
    """Empty if there are no places."""
    distinct, sentences = dict.fromkeys(places), []
    if far := " and ".join(place.name for place in distinct if not place.on_this_computer):
        sentences.append(f"What you send leaves this computer, for {far}.")
    if near := " and ".join(place.name for place in distinct if place.on_this_computer):
        goes = "It also goes" if far else "What you send goes"
        sentences.append(f"{goes} to {near} on this computer, which may forward it.")
    return " ".join(sentences)
