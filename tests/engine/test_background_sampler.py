"""A request's grammar is compiled on another thread, so that it holds up no other reply."""

import threading
from types import SimpleNamespace

import pytest

from inglenook_engine import UnavailableError
from inglenook_engine.errors import RequestError
from inglenook_engine.requests import ANY_OBJECT
from tests.support.scripted import Script, asking
from tests.support.waiting import until


@pytest.fixture
async def slow():
    """A JSON request whose sampler is being made, until `gate` opens."""
    begun, gate = threading.Event(), threading.Event()

    def reply(request):
        if request.json_schema:
            begun.set()
            assert gate.wait(30)
            assert not script.model.closed
        if request.json_schema == "bad":
            raise RequestError("It is a bad schema.")
        return "{}"

    script = Script(reply)
    async with script.connector() as connector:
        generation = await connector.submit(asking("Hi", json_schema=ANY_OBJECT))
        await until(begun.is_set)
        yield SimpleNamespace(model=script.model, connector=connector, json=generation, gate=gate)
        gate.set()


async def test_other_replies_go_on_meanwhile(slow):
    bad = await slow.connector.submit(asking("Hi", json_schema="bad"))
    plain = await slow.connector.submit(asking("say:Not held up"))
    assert (await plain.result(timeout=10)).text == "Not held up"
    assert not slow.json.started
    slow.gate.set()
    assert (await slow.json.result(timeout=10)).text == "{}"
    with pytest.raises(RequestError, match="bad schema"):
        await bad.result(timeout=10)


async def test_it_is_cancelled_at_once_and_its_sampler_is_freed_later(slow):
    slow.json.cancel()
    assert (await slow.json.result(timeout=10)).finish_reason == "cancelled"
    assert slow.model.samplers == 1
    slow.gate.set()
    await until(lambda: slow.model.samplers == 0)


async def test_the_model_is_not_freed_under_it(slow):
    stopped = slow.connector.stop()
    threads = slow.connector._workers[0].transport._preparing
    await until(lambda: threads._shutdown)  # The worker now waits for the sampler.
    assert not slow.model.closed
    slow.gate.set()
    await stopped
    assert (slow.model.closed, slow.model.samplers) == (True, 0)
    with pytest.raises(UnavailableError):
        await slow.json.result()
