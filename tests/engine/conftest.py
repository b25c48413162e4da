import threading

import pytest

from tests.support.scripted import Script


@pytest.fixture
def script():
    return Script()


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    assert [each.name for each in threading.enumerate() if "inglenook" in each.name] == []
