"""What can be seen only with the worker in this process."""

import asyncio
import gc
import logging
import queue
import random
import subprocess
import sys
import threading
import weakref
from types import SimpleNamespace

import pytest

from inglenook_engine import (
    Connector,
    Failed,
    Finished,
    LoadOptions,
    RefusedError,
    Request,
    Sampling,
    Text,
    Turn,
    UnavailableError,
)
from inglenook_engine.errors import ModelFileError, RequestError
from inglenook_engine.events import PromptProgress, Started
from inglenook_engine.mailbox import Mailbox
from inglenook_engine.options import LiveSettings
from inglenook_engine.requests import Priority
from inglenook_engine.status import QueueDepth, Watched
from tests.support.scripted import Script, asking
from tests.support.waiting import until

pytestmark = pytest.mark.both_loops

NEVER = 1000
"""Seconds. A test that waits this out fails by its timeout."""


async def test_cancel_interrupts_the_reading_of_a_prompt(script):
    script.read_seconds = NEVER
    async with script.connector() as connector:
        generation = await connector.submit(asking("long " * 100))
        await until(lambda: script.model.decoding)
        script.read_seconds = 0
        generation.cancel()
        assert (await generation.result(timeout=10)).finish_reason == "cancelled"
        assert (
            await (await connector.submit(asking("long " * 100))).result()
        ).text == "Hello there."


async def test_the_others_in_an_aborted_batch_are_replayed(script):
    script.token_seconds = 0.002
    async with script.connector() as connector:
        neighbour = await connector.submit(asking("say:" + "abcdefghij" * 10))
        await until(lambda: len(script.model.batches) > 8)
        script.read_seconds = NEVER
        reading = await connector.submit(asking("long " * 100))
        await until(lambda: reading.started and script.model.decoding)
        reading.cancel()
        assert (await neighbour.result(timeout=10)).text == "abcdefghij" * 10
        assert script.model.aborts == 1


async def test_background_work_is_interrupted_for_a_visible_request(script):
    script.read_seconds = NEVER
    async with script.connector() as connector:
        title = await connector.submit(asking("say:title", priority=Priority.BACKGROUND))
        await until(lambda: script.model.decoding)
        script.read_seconds = 0
        reply = await connector.submit(asking("say:reply", priority=Priority.VISIBLE))
        order = []
        for generation in (title, reply):
            generation.add_done_callback(order.append)
        assert (await title.result(timeout=10)).text == "title"
        assert order == [reply, title]


async def test_stopping_interrupts_a_step_and_frees_the_model_after_it(script):
    script.token_seconds = NEVER
    connector = script.connector()
    await connector.start()
    await connector.submit(asking("hello"))
    await until(lambda: script.model.decoding)
    await connector.stop()
    assert (script.model.closed, script.model.samplers) == (True, 0)
    assert connector.status.model.value.phase == "stopped"


async def test_stopping_gives_up_text_that_was_held_back(script):
    script.reply, script.forever, script.token_seconds = "a", True, 0.001
    async with script.connector() as connector:
        generation = await connector.submit(asking("hello", Sampling(stop=("a" * 5000,))))
        await until(lambda: len(script.model.batches) > 5)
    events = [event async for event in generation]
    assert events[-2].answer.startswith("aaa")


async def test_an_engine_failure_reaches_every_reader_with_its_traceback(script):
    script.token_seconds = 0.001
    async with script.connector() as connector:
        bystander = await connector.submit(asking("forever"))
        culprit = await connector.submit(asking("break"))
        for generation in (bystander, culprit):
            with pytest.raises(UnavailableError, match="the device was lost") as raised:
                await generation.result()
            assert "in decode" in raised.value.__notes__[0]
        assert [event.answer async for event in culprit if isinstance(event, Text)] == ["H", "e"]
        with pytest.raises(UnavailableError, match="the device was lost"):
            await connector.submit(asking("hello"))
        assert script.model.closed


async def test_a_failed_load_tells_whoever_waits(script):
    script.load_error, script.load_seconds = ModelFileError("x.gguf is empty."), 0.02
    connector = script.connector()
    started = connector.start()
    generation = await connector.submit(asking("hello"))
    for waiting in (started, generation.result()):
        with pytest.raises(ModelFileError, match="is empty"):
            await waiting
    assert connector.status.model.value.phase == "failed"


@pytest.mark.parametrize("transport", ["thread", "process"])
async def test_a_load_ends_when_nobody_wants_it(transport):
    connector = Script(load_seconds=NEVER).connector(transport)
    started = connector.start()
    generation = await connector.submit(asking("hello"))
    noticed = []  # The connector's own callback was added first.
    started.add_done_callback(noticed.append)
    started.cancel()
    await until(lambda: noticed)
    assert connector.status.model.value.phase == "loading"
    generation.cancel()
    assert (await generation.result(timeout=10)).finish_reason == "cancelled"
    await until(lambda: connector.status.model.value.phase == "stopped")


async def test_loading_and_reading_report_progress(script):
    script.load_seconds = 0.1
    connector, seen = script.connector(), []
    connector.status.model.listen(lambda state: seen.append(state.progress))
    async with connector:
        events = [event async for event in await connector.submit(asking("x" * 2000))]
        assert seen == sorted(seen)
        assert any(0 < fraction < 1 for fraction in seen)
    read = [event.done for event in events if isinstance(event, PromptProgress)]
    assert len(read) > 2
    assert read == sorted(read)


async def test_threads_change_without_a_reload(script):
    async with script.connector() as connector:
        connector.configure(LiveSettings(threads=7))
        await until(lambda: script.model.threads == 7)
    assert len(script.models) == 1


async def test_bad_requests_are_refused_before_they_queue(script):
    async with script.connector() as connector:
        with pytest.raises(RequestError, match="4 MB"):
            await connector.submit(asking("x" * 4_000_001))
        with pytest.raises(RequestError, match="temperature"):
            await connector.submit(asking("hello", Sampling(temperature=float("nan"))))
        with pytest.raises(RequestError, match="robot"):
            await connector.submit(Request(messages=(Turn("robot", "hello"),)))
        with pytest.raises(RequestError, match="generator"):
            await connector.submit(Request(messages=(turn for turn in ())))
    with pytest.raises(RequestError, match="cache_type"):
        Connector.for_file("any.gguf", LoadOptions(cache_type="q8"))


async def test_a_listener_that_raises_holds_up_no_reply(script, monkeypatch):
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, *_: errors.append(kind))
    async with script.connector() as connector:
        connector.status.metrics.listen(lambda _: 1 / 0)
        assert (await (await connector.submit(asking("say:ok"))).result(timeout=10)).text == "ok"
    assert set(errors) == {ZeroDivisionError}


def test_a_program_that_forgets_to_stop_exits_cleanly(real_model):
    program = """
import asyncio, sys
from inglenook_engine import Connector, Request
from tests.support.waiting import until

async def main():
    model = Connector.for_file(sys.argv[1])
    await model.start()
    generation = await model.submit(Request(raw_prompt="word " * 4000))
    await until(lambda: len(generation._events) > 1)  # The prefill is under way.

asyncio.run(main())
"""
    assert subprocess.run([sys.executable, "-c", program, real_model]).returncode == 0


async def test_an_idle_worker_blocks_on_its_queue_and_does_not_poll(script, monkeypatch):
    class Commands(queue.Queue):
        def get(self):  # It takes no timeout.
            return super().get()

    monkeypatch.setattr("inglenook_engine.worker.queue", SimpleNamespace(SimpleQueue=Commands))
    async with script.connector() as connector:
        await (await connector.submit(asking("hello"))).result()
        commands = connector._workers[0].transport._commands
        await until(lambda: commands.not_empty._waiters)


async def test_the_log_has_the_request_id_and_none_of_its_text(script, caplog):
    caplog.set_level(logging.INFO, "inglenook")
    async with script.connector() as connector:
        await (await connector.submit(asking("say:secret", id="request-7"))).result()
    assert "request=request-7" in caplog.text
    assert "secret" not in caplog.text


async def test_the_mailbox_keeps_order_with_one_wake_up(monkeypatch):
    received, wakes, loop = [], [], asyncio.get_running_loop()
    mailbox = Mailbox(received.append)
    wake = loop.call_soon_threadsafe
    monkeypatch.setattr(loop, "call_soon_threadsafe", lambda call: wakes.append(wake(call)))
    thread = threading.Thread(target=lambda: [mailbox.post([n]) for n in range(1000)])
    thread.start()
    thread.join()
    await until(lambda: received)
    assert (received, len(wakes)) == (list(range(1000)), 1)


async def test_watchers_get_the_newest_value_and_leak_nothing():
    watched = Watched("a")
    assert (await watched.after(0)).value == "a"
    current, leaving = (asyncio.ensure_future(watched.after(1)) for _ in range(2))
    await until(lambda: len(watched._listeners) == 2)
    assert not current.done()
    leaving.cancel()
    watched.set("b")
    watched.set("c")
    snapshot = await current
    await asyncio.wait([leaving])
    assert (snapshot.version, snapshot.value, watched._listeners) == (3, "c", [])


@pytest.mark.parametrize("seed", range(8))
async def test_every_request_ends_exactly_once_whatever_happens(seed):
    choose = random.Random(seed)
    script = Script(token_seconds=0.0002, load_seconds=0.003, context=256)
    connector = script.connector(settings=LiveSettings(queue_limit=6))
    generations, ends = [], []
    texts = ["say:abcdef", "forever", "forever " + "x" * 150, "fail", "y" * 300]
    odds = {"submit": 20, "cancel": 10, "break": 1, "stop": 1, "start": 4}
    for _ in range(200):
        (action,) = choose.choices([*odds], [*odds.values()])
        if action in ("submit", "break"):
            text = "break" if action == "break" else choose.choice(texts)
            try:
                request = asking(text, priority=choose.choice(list(Priority)))
                generations.append(await connector.submit(request))
                generations[-1].add_done_callback(lambda ended: ends.append(id(ended)))
            except (RefusedError, UnavailableError):
                pass
        elif action == "cancel" and generations:
            choose.choice(generations[-8:]).cancel()
        elif action != "cancel":
            getattr(connector, action)()
        await asyncio.sleep(choose.choice([0, 0, 0.002]))
    await connector.stop()

    assert len(generations) > 20
    assert sorted(ends) == sorted(map(id, generations))
    order = {Started: 0, PromptProgress: 1, Text: 2, Finished: 3, Failed: 3}
    for generation in generations:
        kinds = [order[type(event)] async for event in generation]
        assert kinds == sorted(kinds)
        assert (kinds.count(3), kinds.count(0) <= 1) == (1, True)
        assert "AssertionError" not in str(generation.final)
    assert all(model.closed and not model.samplers for model in script.models)
    assert connector.status.queue.value == QueueDepth()
    handles = [weakref.ref(generation) for generation in generations]
    generations.clear()
    del generation

    def all_are_freed():
        gc.collect()
        return not any(handle() for handle in handles)

    await until(all_are_freed)
