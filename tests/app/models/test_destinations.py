import pytest

from inglenook.models.destinations import Destination, label, rpc_destinations, warning


@pytest.mark.parametrize("address", ["localhost:11434", "127.0.0.2", "[::1]:80/api", "LocalHost"])
def test_a_server_on_this_computer_is_not_said_to_be_elsewhere(address):
    places = [Destination(address)]
    assert label(places) == "Goes to another program"
    assert warning(places).endswith(f"goes to {address} on this computer, which may forward it.")


@pytest.mark.parametrize("address", ["box:8080", "localhost.example", "box/localhost", "[::1"])
def test_any_other_server_is_said_to_be_elsewhere(address):
    places = [Destination(address)]
    assert label(places) == "Leaves this computer"
    assert warning(places) == f"What you send leaves this computer, for {address}."


def test_each_place_is_named_once_and_the_far_ones_first():
    places = [Destination("localhost:1"), *rpc_destinations(["box:2", "box:2"])]
    assert label(places) == "Leaves this computer"
    assert warning(places) == (
        "What you send leaves this computer, for the RPC server box:2. "
        "It also goes to localhost:1 on this computer, which may forward it."
    )
    assert (label([]), warning([])) == ("", "")
