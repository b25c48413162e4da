"""What a connector and its handles promise, whatever the transport."""

import asyncio
import threading
from itertools import groupby

import pytest

from inglenook_engine import (
    CallArguments,
    CallEnded,
    CallStarted,
    Failed,
    Finished,
    PromptProgress,
    RefusedError,
    Request,
    Sampling,
    Scope,
    Text,
    Tool,
    Turn,
    UnavailableError,
)
from inglenook_engine.errors import PromptTooLongError, RequestError
from inglenook_engine.events import Started
from inglenook_engine.options import LiveSettings
from inglenook_engine.status import QueueDepth
from tests.support.scripted import Script, asking, calling
from tests.support.serving import remote_connector, serving
from tests.support.waiting import until

pytestmark = pytest.mark.both_loops


@pytest.fixture(params=["thread", "process", "remote"])
async def connector(request):
    script = Script(token_seconds=0.001)
    if request.param == "remote":
        async with serving(script) as served, remote_connector(served.address) as connector:
            yield connector
    else:
        async with script.connector(request.param) as connector:
            yield connector


async def writing(connector, text="forever", **options):
    """A request that has produced some text."""
    generation = await connector.submit(asking(text), **options)
    await until(lambda: any(isinstance(event, Text) for event in generation._events))
    return generation


async def text_of(connector, text, sampling=None):
    return (await (await connector.submit(asking(text, sampling))).result()).text


async def test_a_reply_streams_in_order_to_every_waiter(connector):
    generation = await connector.submit(asking("say:Grüß dich 🔥"))
    ended = []
    generation.add_done_callback(ended.append)
    events = [event async for event in generation]
    replies = await asyncio.gather(generation.result(), generation.result())
    generation.add_done_callback(ended.append)

    assert isinstance(events[0], Started)
    assert "".join(event.answer for event in events if isinstance(event, Text)) == "Grüß dich 🔥"
    assert [event.reason for event in events if isinstance(event, Finished)] == ["stop"]
    assert isinstance(events[-1], Finished)
    assert [reply.text for reply in replies] == ["Grüß dich 🔥"] * 2
    assert ended == [generation, generation]


async def test_a_token_limit_and_a_stop_string_end_a_reply(connector):
    limited = await (await connector.submit(asking("forever", Sampling(max_tokens=7)))).result()
    assert (limited.text, limited.finish_reason, limited.completion_tokens) == (
        "Hello t",
        "length",
        7,
    )
    assert await text_of(connector, "forever", Sampling(stop=("there",))) == "Hello "


async def test_every_way_of_leaving_cancels_the_engines_request(connector):
    seen = []

    async def read(generation):
        async for event in generation:
            seen.append(event)

    left, broken, abandoned, threaded = [await writing(connector) for _ in range(4)]
    async with left:
        pass
    async for _ in broken:
        break
    reader = asyncio.ensure_future(read(abandoned))
    await until(lambda: seen)
    reader.cancel()
    thread = threading.Thread(target=threaded.cancel)
    thread.start()
    thread.join()

    for generation in (left, broken, abandoned, threaded):
        reply = await generation.result(timeout=10)
        assert (reply.finish_reason, reply.text[0]) == ("cancelled", "H")
    assert connector.status.queue.value == QueueDepth()
    assert await text_of(connector, "say:sound") == "sound"


async def test_a_cancel_cannot_overtake_its_request(connector):
    generations = []
    for _ in range(30):
        generations.append(await connector.submit(asking("forever")))
        generations[-1].cancel()
    for generation in generations:
        assert (await generation.result(timeout=10)).finish_reason == "cancelled"


async def test_a_timeout_ends_the_wait_and_not_the_request(connector):
    async with await writing(connector) as generation:
        with pytest.raises(TimeoutError):
            await generation.result(timeout=0.01)
        seen = len(generation._events)
        await until(lambda: len(generation._events) > seen + 5)
        assert not generation.final


async def test_two_requests_with_one_id_both_end(connector):
    one = await connector.submit(asking("say:one", id="same"))
    two = await connector.submit(asking("say:two", id="same"))
    assert [(await each.result(timeout=10)).text for each in (one, two)] == ["one", "two"]


async def test_cancelling_a_parent_cancels_its_children_and_no_others(connector):
    comparison = Scope()
    child = await writing(connector, parent=comparison)
    grandchild = await writing(connector, parent=child)
    async with await writing(connector) as stranger:
        comparison.cancel()
        late = await connector.submit(asking("forever"), parent=comparison)
        for generation in (child, grandchild, late):
            assert (await generation.result(timeout=10)).finish_reason == "cancelled"
        assert not stranger.final


async def test_the_queue_gives_places_refuses_when_full_and_changes_live(connector):
    connector.configure(LiveSettings(replies_at_once=1, queue_limit=2))
    async with Scope() as scope:
        first = await writing(connector, parent=scope)
        queued = [await connector.submit(asking("forever"), scope) for _ in range(2)]
        with pytest.raises(RefusedError, match="limit is 2"):
            await connector.submit(asking("forever"))
        assert [each.position for each in (first, *queued)] == [0, 1, 2]
        await connector.count_tokens(asking("Answered once both requests have been queued."))
        seen = len(first._events)
        await until(lambda: len(first._events) > seen + 5)
        assert connector.status.queue.value == QueueDepth(waiting=2, running=1)

        connector.configure(LiveSettings(replies_at_once=3))
        await until(lambda: connector.status.queue.value == QueueDepth(running=3))
    assert connector.status.metrics.value.engine_starts == 1


async def test_an_error_touches_no_other_request(connector):
    async with await writing(connector) as bystander:
        failing = await connector.submit(asking("fail"))
        with pytest.raises(RequestError, match="the sampler failed"):
            await failing.result()
        with pytest.raises(PromptTooLongError, match="8,192"):
            await text_of(connector, "x" * 9000)
        assert [event async for event in failing][-2] == Text("e")
        assert not bystander.final
    assert await text_of(connector, "say:sound") == "sound"


async def test_stopping_wakes_readers_after_their_text_and_a_restart_works(connector):
    generation = await writing(connector)
    await connector.stop()
    events = [event async for event in generation]
    assert isinstance(events[-2], Text)
    assert isinstance(events[-1], Failed)
    with pytest.raises(UnavailableError, match="unloaded"):
        await generation.result()
    with pytest.raises(UnavailableError):
        await connector.submit(asking("hello"))

    await connector.start()
    assert await text_of(connector, "say:again") == "again"


async def test_start_and_stop_are_safe_in_any_order(connector):
    await asyncio.gather(connector.stop(), connector.stop())
    await connector.stop()
    connector.start()
    connector.stop()
    connector.start()
    connector.start()
    assert await text_of(connector, "say:alive") == "alive"
    assert connector.status.model.value.phase == "ready"


async def test_it_describes_the_model_and_counts_tokens(connector, request):
    assert (await connector.describe()).context == 8192
    if request.node.callspec.params["connector"] == "remote":
        return  # Its protocol cannot count a prompt, so it estimates.
    # Three control tokens, and a byte each for "user\n", "\n" and "assistant\n".
    assert await connector.count_tokens(asking("x" * 9000)) == 9000 + 3 + 16


async def test_metrics_count_each_kind_of_end(connector):
    await text_of(connector, "say:fine")
    async with await writing(connector) as cancelled:
        pass
    await cancelled.result()
    with pytest.raises(RequestError):
        await text_of(connector, "fail")
    metrics = connector.status.metrics.value
    assert (metrics.requests, metrics.cancellations, metrics.errors) == (3, 1, 1)
    assert len(metrics.queue_seconds) == len(metrics.first_token_seconds) == 2
    assert metrics.tokens_per_second[0] > 0


NOTE = Tool("note", "Keeps a note.", '{"properties": {"text": {"type": "string"}}}')


async def test_calls_stream_apart_from_the_text_and_their_results_go_back(connector):
    reply = f"<think>Hm.</think>Wait.{calling('note', text='Grüß 🔥')}{calling('note', text=5)}"
    generation = await connector.submit(request := asking(f"say:{reply}", tools=(NOTE,)))
    events = [event async for event in generation]
    reply = await generation.result()

    kinds = [kind for kind, _ in groupby(map(type, events)) if kind is not PromptProgress]
    assert kinds == [Started, Text, *(CallStarted, CallArguments, CallEnded) * 2, Finished]
    good, bad = (event for event in events if isinstance(event, CallEnded))
    pieces = [e.text for e in events if isinstance(e, CallArguments) and e.index == 0]
    assert "".join(pieces) == good.call.arguments == '{"text": "Grüß 🔥"}'
    assert len(pieces) > 1
    assert (bad.complete, "do not fit" in bad.problem) == (True, True)
    assert (reply.reasoning, reply.text, reply.calls) == ("Hm.", "Wait.", (good.call,))
    assert reply.finish_reason == "tool_calls"

    result = Turn("tool", "say:Kept.", call_id=good.call.id)
    turns = (*request.messages, Turn("assistant", reply.text, calls=reply.calls), result)
    answer = await (await connector.submit(Request(messages=turns, tools=(NOTE,)))).result()
    assert (answer.text, answer.calls, answer.finish_reason) == ("Kept.", (), "stop")


@pytest.mark.parametrize("reason", ["length", "cancelled"])
async def test_a_call_that_is_cut_short_ends_and_may_not_run(connector, reason):
    sampling = Sampling(max_tokens=80 if reason == "length" else None)
    text = f"say:{calling('note', text='long ' * 500)}"
    generation = await connector.submit(asking(text, sampling, tools=(NOTE,)))
    events = []
    async for event in generation:
        events.append(event)
        if isinstance(event, CallArguments) and reason == "cancelled":
            generation.cancel()
    *_, ended, finished = events
    assert (ended.complete, bool(ended.problem), finished.reason) == (False, True, reason)
    assert (await generation.result()).calls == ()
