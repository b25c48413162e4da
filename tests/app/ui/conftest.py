from functools import partial

import pytest

from inglenook.folders import Folders
from tests.support.user import launched


@pytest.fixture(autouse=True)
def empty_clipboard(qapp):
    """The offscreen platform frees what was copied after Python has ended, and crashes."""
    yield
    qapp.clipboard().clear()


@pytest.fixture
def launch(qapp, qtbot, machine):
    """`async with launch() as user` opens the window on the scripted models.

    It is not an async fixture, because pytest-qt delivers events between a test's phases, when no
    asyncio loop is running. Chats are named after their first words.
    """
    settings = '{"write_titles": false, "last_model": "first"}'
    (Folders.create().data / "settings.json").write_text(settings)
    return partial(launched, machine)
