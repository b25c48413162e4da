import keyring
import pytest
from keyring.backend import KeyringBackend

from inglenook.folders import Folders
from inglenook.tools.toolbox import Toolbox


@pytest.fixture
async def toolbox():
    opened = Toolbox(Folders.create())
    yield opened
    await opened.close()


@pytest.fixture
def in_keyring():
    """A working keyring, as the dictionary of what it holds."""
    held = {}

    class InMemory(KeyringBackend):
        priority = 1

        def get_password(self, service, name):
            return held.get(name)

        def set_password(self, service, name, key):
            held[name] = key

        def delete_password(self, service, name):
            held.pop(name, None)

    before = keyring.get_keyring()
    keyring.set_keyring(InMemory())
    yield held
    keyring.set_keyring(before)
