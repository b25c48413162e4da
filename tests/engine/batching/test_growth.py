"""When the engine asks for a larger context, and how many checkpoints it keeps."""

import threading

import pytest

from inglenook_engine import Sampling
from inglenook_engine.batching import prompt_cache
from inglenook_engine.batching.model import Capabilities
from tests.support.scripted import Script, ScriptedModel, asking
from tests.support.stepping import Stepper
from tests.support.waiting import until


@pytest.fixture
def engine():
    with Stepper(Script(first_context=1000, context=100_000)) as engine:
        yield engine


def allocated(engine):
    return engine.engine.info.allocated_context


def test_idle_chats_are_evicted_and_cause_no_growth(engine):
    for letter in "abcde":
        engine.run(asking(letter * 600))
    assert allocated(engine) == 1000


def test_requests_that_would_take_turns_get_room_to_run_together(engine):
    tickets = [engine.add(asking("forever" + letter * 600)) for letter in "abc"]
    engine.step(60)
    assert all(map(engine.text, tickets))
    assert allocated(engine) > 1800


def test_a_common_prefix_is_counted_once(engine):
    for letter in "abc":
        engine.add(asking("x" * 600 + letter, Sampling(max_tokens=20)))
    engine.finish()
    assert allocated(engine) == 1000


def test_reading_ahead_grows_it_only_when_idle_and_not_past_32768(engine):
    engine.add(asking("a" * 40_000), prefill_only=True)
    writing = engine.add(asking("forever"))
    engine.add(asking("b" * 3000), prefill_only=True)
    engine.step(10)
    assert allocated(engine) == 1000
    engine.engine.cancel(writing)
    engine.finish()
    assert 3000 < allocated(engine) < 4000


def test_a_reply_goes_on_when_a_growth_loses_the_cache(engine, monkeypatch):
    grow = ScriptedModel.grow

    def grow_empty(model, cells, may_move):
        grow(model, cells, may_move)
        model.cells = {sequence: [] for sequence in model.cells}
        return False

    monkeypatch.setattr(ScriptedModel, "grow", grow_empty)
    assert len(engine.run(asking("forever", Sampling(max_tokens=1500)))[0]) == 1500


def test_checkpoints_are_thinned_and_keep_to_a_memory_limit(monkeypatch):
    capabilities = Capabilities(max_sequences=4, max_batch=512, max_outputs=16, memory="window")
    with Stepper(Script(capabilities=capabilities)) as engine:
        cache = engine.engine._cache
        slot = cache.take([], "a")
        for length in range(100, 2001, 100):
            slot.tokens = [0] * length
            cache.checkpoint(slot, lasting=True)
        kept = [point.at for point in slot.checkpoints]
        assert (len(kept), kept[0], kept[-2:]) == (8, 100, [1900, 2000])
        monkeypatch.setattr(prompt_cache, "MOST_CHECKPOINT_BYTES", 0)
        other = cache.take([], "b")
        for length in (100, 200, 300):
            other.tokens = [1] * length
            cache.checkpoint(other, lasting=True)
        assert [point.at for point in slot.checkpoints] == [2000]
        assert [point.at for point in other.checkpoints] == [200, 300]


@pytest.mark.parametrize("heard", [True, False], ids=["during", "as it begins"])
async def test_stop_does_not_wait_for_a_growth(monkeypatch, heard):
    began, may_end, grow = threading.Event(), threading.Event(), ScriptedModel.grow

    def slow_growth(*arguments):
        began.set()
        may_end.wait(60)
        return grow(*arguments)

    monkeypatch.setattr(ScriptedModel, "grow", slow_growth)
    async with Script(first_context=1000, context=100_000).connector() as connector:
        generation = await connector.submit(asking("a" * 3000))
        assert began.wait(10)  # This blocks the loop, so the connector does not yet know of it.
        if heard:
            await until(lambda: not connector._current_worker().reads_commands)
        generation.cancel()
        assert (await generation.result(timeout=30)).finish_reason == "cancelled"
        may_end.set()
        assert (await (await connector.submit(asking("say:sound"))).result()).text == "sound"
