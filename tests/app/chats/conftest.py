import pytest

from tests.scripted_app import machine, scripted_services  # noqa: F401


@pytest.fixture
def chats(scripted_services):  # noqa: F811
    scripted_services.settings.change(write_titles=False, last_model="first")
    return scripted_services.chats


@pytest.fixture
def script(machine):  # noqa: F811
    return machine.scripts["first"]
