import pytest


@pytest.fixture
def chats(scripted_services):
    scripted_services.settings.change(write_titles=False, last_model="first")
    return scripted_services.chats


@pytest.fixture
def script(machine):
    return machine.scripts["first"]
