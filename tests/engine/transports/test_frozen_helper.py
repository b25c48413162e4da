import psutil
import pytest

from inglenook_engine.errors import CrashError, UnavailableError
from inglenook_engine.transports import process
from tests.support.scripted import asking


@pytest.fixture
async def frozen(script):
    """A connector whose helper is suspended, and a request too long for the pipe between them."""
    before = set(psutil.Process().children())
    async with script.connector("process") as connector:
        (helper,) = set(psutil.Process().children()) - before
        helper.suspend()
        yield connector, await connector.submit(asking("x" * 200_000))
    assert not helper.is_running()


async def test_a_frozen_helper_is_stopped(frozen, monkeypatch):
    monkeypatch.setattr(process, "STOP_SECONDS", 0.1)
    connector, generation = frozen
    await connector.stop()
    with pytest.raises(UnavailableError, match="unloaded"):
        await generation.result()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(process, "STUCK_SECONDS", 1)


async def test_a_frozen_helper_fails_its_request_and_can_be_started_again(impatient, frozen):
    connector, generation = frozen
    with pytest.raises(CrashError, match="stopped responding"):
        await generation.result()
    await connector.start()
    assert (await (await connector.submit(asking("say:back"))).result()).text == "back"
