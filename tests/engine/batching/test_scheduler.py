import pytest

from inglenook_engine import Sampling
from inglenook_engine.batching.model import Capabilities
from inglenook_engine.batching.step_timer import StepTimer
from inglenook_engine.protocol import Submit
from inglenook_engine.requests import Priority
from tests.support.scripted import Script, asking
from tests.support.stepping import Stepper


def test_requests_join_and_leave_one_batch(script):
    with Stepper(script) as engine:
        long = engine.add(asking("say:0123456789"))
        engine.step(3)
        short = engine.add(asking("say:ab"))
        engine.finish()
        assert (engine.text(long), engine.text(short)) == ("0123456789", "ab")
        sizes = [len(batch) for batch in script.model.batches]
        assert (sizes[0], max(sizes), sizes[-1]) == (1, 2, 1)


def test_a_reply_gets_a_token_at_every_step_while_a_prompt_is_read(script):
    with Stepper(script) as engine:
        reply = engine.add(asking("forever"))
        engine.step(3)
        written = len(engine.text(reply))
        reading = engine.add(asking("x" * 7000))
        engine.step(10)
        assert (len(engine.text(reply)), engine.text(reading)) == (written + 10, "")


def test_a_short_prompt_does_not_wait_for_a_long_one(script):
    with Stepper(script) as engine:
        long = engine.add(asking("x" * 7000))
        engine.step()
        short = engine.add(asking("say:quick"))
        engine.step(6)
        assert (engine.text(short), engine.text(long)) == ("quick", "")


def test_the_queue_is_served_by_priority(script):
    with Stepper(script, replies_at_once=1) as engine:
        for priority in reversed(Priority):
            engine.add(asking("hello", priority=priority))
        engine.finish()
    assert [request.priority for request in script.requests] == list(Priority)


@pytest.mark.parametrize(("context", "seats"), [(8192, 2), (420, 4)], ids=["no seat", "no room"])
def test_the_visible_chat_does_not_wait_for_other_replies_to_end(context, seats):
    with Stepper(Script(context=context), replies_at_once=seats, speculate=False) as engine:
        limit = Sampling(max_tokens=48)
        others = [engine.add(asking(f"forever{letter * 120}", limit)) for letter in "ab"]
        engine.step(6)
        visible = engine.add(asking("x" * 150 + "say:now", priority=Priority.VISIBLE))
        engine.step(8)
        assert engine.text(visible) == "now"
        engine.finish()
        assert [engine.text(other) for other in others] == ["Hello there." * 4] * 2


@pytest.mark.timeout(20)
def test_a_request_that_waits_for_a_shared_prompt_pushes_nobody_out(script):
    with Stepper(script, replies_at_once=2) as engine:
        tickets = []
        for _ in range(2):
            tickets.append(engine.add(asking("hello")))
            tickets.append(engine.add(asking("x" * 200, priority=Priority.VISIBLE)))
            engine.engine.admit()
        engine.finish()
        assert [engine.text(ticket) for ticket in tickets] == ["Hello there."] * 4


def test_background_work_yields_to_a_request_that_came_between_steps(script):
    with Stepper(script) as engine:
        engine.add(asking("x" * 500, chat="a"), prefill_only=True)
        engine.engine.interrupts.notice(Submit(99, asking("hello", chat="b"), 0.0))
        engine.step()
        assert script.model.aborts == 1


def test_a_reply_ends_with_length_at_the_end_of_the_context():
    with Stepper(Script(context=100)) as engine:
        text, started = engine.run(asking("forever"))
        assert (len(text), engine.events[0][-1].reason) == (100 - started.prompt_tokens, "length")


@pytest.mark.parametrize("memory", ["plain", "recurrent"])
def test_a_full_cache_delays_requests_and_fails_none(memory):
    capabilities = Capabilities(max_sequences=4, max_batch=64, max_outputs=8, memory=memory)
    with Stepper(Script(context=200, capabilities=capabilities)) as engine:
        limit = Sampling(max_tokens=144)
        tickets = [engine.add(asking(f"forever {number}", limit)) for number in range(6)]
        engine.finish()
        assert [engine.text(ticket) for ticket in tickets] == ["Hello there." * 12] * 6


@pytest.mark.parametrize(
    ("token_seconds", "interruptible", "alone", "beside"),
    [(0.003, True, 448, 40), (0.1, True, 64, 8), (0.001, False, 192, 64), (1e-5, False, 512, 512)],
)
def test_chunks_are_sized_by_measured_time(token_seconds, interruptible, alone, beside):
    timer = StepTimer(
        Capabilities(max_sequences=1, max_batch=512, max_outputs=1, interruptible=interruptible)
    )
    timer.record(128, 128 * token_seconds)
    assert (timer.chunk_size(while_decoding=False), timer.chunk_size(while_decoding=True)) == (
        alone,
        beside,
    )


def test_speculation_saves_steps_and_changes_nothing():
    code = "".join(f"value_{number} = {number * 7919}\n" for number in range(40))
    edited = code.replace("value_20", "renamed")
    steps = {}
    for speculate in (False, True):
        script = Script(reply=edited, token_seconds=0.0005)
        with Stepper(script, speculate=speculate) as engine:
            assert engine.run(asking(code))[0] == edited
        steps[speculate] = len(script.model.batches)
    assert steps[True] < steps[False] / 2
