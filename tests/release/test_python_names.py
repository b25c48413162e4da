"""A program written against release 27266b5's `inglenook_engine` still runs."""

import asyncio
import inspect

import pytest

import inglenook_engine
from inglenook_engine import (
    Connector,
    Failed,
    Finished,
    Generation,
    InglenookError,
    LoadOptions,
    RefusedError,
    Reply,
    Request,
    Sampling,
    Scope,
    Text,
    Turn,
    UnavailableError,
)

# The release did not export these two, though public methods take them.
from inglenook_engine.options import DiskCache, LiveSettings

NAMES = """Connector Failed Finished Generation InglenookError LoadOptions RefusedError Reply
Request Sampling Scope Text Turn UnavailableError"""
PROMPT = "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n"
SAMPLING = {
    "temperature": 0.5,
    "top_k": 7,
    "top_p": 0.9,
    "min_p": 0.02,
    "repeat_penalty": 1.1,
    "presence_penalty": 0.2,
    "frequency_penalty": 0.4,
    "penalty_window": 32,
    "seed": 11,
    "max_tokens": 4,
    "stop": ("THE END",),
}
LOAD = {
    "context": 512,
    "gpu_layers": 0,
    "devices": (),
    "cache_type": "q8_0",
    "flash_attention": True,
    "experts_on_cpu": False,
    "chat_template": "{% for m in messages %}[{{ m.content }}]{% endfor %}",
    "rpc_servers": (),
}
REQUEST = {
    "messages": (Turn("system", "Be brief."), Turn("user", "Hello")),
    "raw_prompt": None,
    "sampling": Sampling(**SAMPLING),
    "thinking": False,
    "json_schema": '{"type": "object"}',
    "logprobs": 2,
    "priority": 0,
    "chat": "a chat",
    "id": "a request",
}


def hello(max_tokens=4, **fields):
    sampling = Sampling(temperature=0, max_tokens=max_tokens)
    return Request(messages=(Turn("user", "Hello"),), sampling=sampling, **fields)


def fields_of(record, names):
    return {name: getattr(record, name) for name in names}


def test_every_name_is_still_exported():
    assert {*NAMES.split()} <= {*inglenook_engine.__all__}
    assert issubclass(RefusedError, InglenookError)
    assert issubclass(UnavailableError, InglenookError)
    assert issubclass(Generation, Scope)


@pytest.mark.parametrize(
    ("record", "values"),
    [
        (Turn, {"role": "assistant", "content": "Yes.", "reasoning": "Hm."}),
        (Text, {"answer": "Yes.", "reasoning": "Hm.", "logprobs": ()}),
        (Failed, {"failure": None}),
        (
            Finished,
            {
                "reason": "stop",
                "completion_tokens": 1,
                "queue_seconds": 2.0,
                "first_token_seconds": 3.0,
                "tokens_per_second": 4.0,
                "prompt_tokens": 5,
                "cached_tokens": 6,
            },
        ),
    ],
)
def test_records_take_their_fields_by_position_or_by_name(record, values):
    assert fields_of(record(*values.values()), values) == values
    assert record(**values) == record(*values.values())


def test_records_take_their_keywords():
    counts = {"prompt_tokens": 3, "cached_tokens": 2, "completion_tokens": 1}
    reply = {"text": "Yes.", "reasoning": "Hm.", "finish_reason": "stop", "prompt": "?", **counts}
    records = {Sampling: SAMPLING, LoadOptions: LOAD, Request: REQUEST, Reply: reply}
    for record, values in records.items():
        assert fields_of(record(**values), values) == values


def test_records_keep_their_defaults():
    assert fields_of(Sampling(), SAMPLING) == dict.fromkeys(SAMPLING) | {"stop": ()}
    assert fields_of(LoadOptions(), LOAD) == dict.fromkeys(LOAD) | {
        "cache_type": "f16",
        "rpc_servers": (),
    }
    unset = dict.fromkeys(["raw_prompt", "json_schema", "logprobs", "chat"])
    usual = {"messages": (), "sampling": Sampling(), "thinking": True, "priority": 1, **unset}
    assert fields_of(Request(), usual) == usual
    assert Request().id != Request().id
    assert Turn("user", "Hi") == Turn("user", "Hi", "")
    assert Text() == Text("", "", ())
    assert Finished("stop") == Finished("stop", 0, None, None, None, None, None)


def test_sampling_is_merged_and_checked():
    assert Sampling(seed=1).over(defaults=Sampling(seed=2, top_k=3)) == Sampling(seed=1, top_k=3)
    with pytest.raises(InglenookError):
        Sampling(top_p=2).check()


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (Connector, "transport settings"),
        (Connector.for_file, "path options helper_process disk_cache"),
        (Connector.configure, "self settings"),
        (Connector.submit, "self request parent"),
        (Connector.count_tokens, "self request"),
        (Connector.embed, "self texts"),
        (Connector.read_ahead, "self request"),
        (Connector.forget, "self chat"),
        (Scope, "parent"),
        (Generation.result, "self timeout"),
        (Generation.add_done_callback, "self callback"),
        (Generation.is_newest, "self event"),
    ],
)
def test_arguments_keep_their_names_and_order_and_new_ones_are_optional(function, names):
    names, signature = names.split(), inspect.signature(function)
    assert [name for name in signature.parameters if name in names] == names
    signature.bind(**dict.fromkeys(names))


@pytest.mark.parametrize("helper_process", [False, True])
async def test_a_reply_is_streamed(tiny, helper_process):
    options = LoadOptions(context=512)
    async with Connector.for_file(str(tiny), options, helper_process=helper_process) as connector:
        ended = []
        async with await connector.submit(hello(logprobs=2)) as generation:
            generation.add_done_callback(ended.append)
            events = [event async for event in generation]
            reply = await generation.result(60)
    assert isinstance(generation, Generation)
    assert isinstance(reply, Reply)
    assert ended == [generation]
    assert (generation.position, generation.gather_seconds) == (0, 0)
    assert generation.request.messages == (Turn("user", "Hello"),)
    assert reply.text == "".join(event.answer for event in events if isinstance(event, Text))
    assert (len(reply.text), reply.reasoning, reply.finish_reason) == (4, "", "length")
    assert (reply.prompt, reply.prompt_tokens, reply.cached_tokens) == (PROMPT, 24, 0)
    started, final = generation.started, generation.final
    assert (started.prompt, started.prompt_tokens, started.cached_tokens) == (PROMPT, 24, 0)
    assert started.sampling.max_tokens == 4
    assert isinstance(final, Finished)
    assert final is events[-1]
    assert generation.is_newest(final)
    assert (final.reason, final.completion_tokens, reply.completion_tokens) == ("length", 4, 4)
    assert 0 <= final.queue_seconds <= final.first_token_seconds
    assert b"".join(token.piece for token in generation.logprobs).decode() == reply.text
    assert all(token.logprob <= 0 and len(token.top) == 2 for token in generation.logprobs)


async def test_every_load_option_and_field_of_a_request_is_accepted(tiny):
    connector = Connector.for_file(path=tiny, options=LoadOptions(**LOAD), disk_cache=None)
    async with connector:
        reply = await (await connector.submit(request=Request(**REQUEST), parent=None)).result()
        raw = Request(raw_prompt="Once", sampling=Sampling(max_tokens=1))
        assert (await (await connector.submit(raw)).result()).prompt == "Once"
    assert reply.prompt == "[Be brief.][Hello]"
    assert reply.text.lstrip().startswith("{")


async def test_a_connector_is_started_asked_about_and_stopped(tiny):
    connector, phases = Connector.for_file(tiny, LoadOptions(context=512, gpu_layers=0)), []
    status = connector.status
    leave = status.model.listen(lambda state: phases.append(state.phase))
    version = status.model.snapshot.version
    info = await connector.start()
    try:
        assert info == await connector.describe() == (await status.model.after(version)).value.info
        assert (status.model.value.progress, status.model.value.failure) == (1, None)
        expected = {"path": tiny, "context": 512, "trained_context": 4096, "layers": 5}
        expected |= {"gpu_layers": 0, "devices": (), "can_think": False, "dimensions": 0}
        assert fields_of(info, expected) == expected
        assert isinstance(info.sampling, Sampling)
        assert isinstance(info.notes, tuple)
        assert info.predicted_bytes == sum(info.memory.values()) > 0 < info.measured_bytes
        assert await connector.count_tokens(hello()) == 24
        await connector.read_ahead(hello(chat="mine"))
        connector.stop_reading_ahead()
        await (await connector.submit(hello(chat="mine"))).result()
        await connector.forget("mine")
        queue, metrics = status.queue.value, status.metrics.value
        assert (queue.waiting, queue.running, queue.reading_ahead) == (0, 0, 0)
        counts = {"requests": 1, "errors": 0, "cancellations": 0, "engine_starts": 1}
        assert fields_of(metrics, counts) == counts
        assert len(metrics.queue_seconds) == len(metrics.first_token_seconds) == 1
        assert isinstance(metrics.tokens_per_second, tuple)
    finally:
        await connector.stop()
    leave()
    assert [*dict.fromkeys(phases)] == ["loading", "ready", "stopping", "stopped"]
    with pytest.raises(UnavailableError):
        await connector.submit(hello())


async def test_a_full_queue_refuses_and_a_scope_cancels_what_is_in_it(tiny):
    async with Connector.for_file(tiny) as connector, Scope() as outer:
        inner = Scope(outer)
        accepted = [await connector.submit(hello(None), inner) for _ in range(4 + 64)]
        with pytest.raises(RefusedError):
            await connector.submit(hello())
        with pytest.raises(TimeoutError):
            await accepted[-1].result(timeout=0)
        accepted[-1].cancel()
        assert (await accepted[-1].result()).finish_reason == "cancelled"
        outer.cancel()
        replies = await asyncio.gather(*(generation.result() for generation in accepted))
    assert {reply.finish_reason for reply in replies} == {"cancelled"}


async def test_a_connector_is_configured_and_keeps_a_disk_cache(tiny, tmp_path):
    request = Request(raw_prompt="word " * 400, sampling=Sampling(max_tokens=1), chat="mine")
    settings = LiveSettings(replies_at_once=1, queue_limit=0, threads=1, speculate=False)
    cached = []
    for _ in range(2):
        async with Connector.for_file(tiny, disk_cache=DiskCache(tmp_path, 2**30)) as connector:
            connector.configure(settings)
            generation = await connector.submit(request)
            with pytest.raises(RefusedError):
                await connector.submit(hello())
            cached.append((await generation.result()).cached_tokens)
    assert cached[0] == 0 < cached[1]


async def test_a_request_that_fails_ends_in_failed(tiny):
    async with Connector.for_file(tiny, LoadOptions(context=256)) as connector:
        generation = await connector.submit(Request(raw_prompt="long " * 200))
        [event] = [event async for event in generation]
        with pytest.raises(InglenookError) as raised:
            await generation.result()
    assert isinstance(event, Failed)
    assert (event.failure.kind, event.failure.message) == ("PromptTooLongError", str(raised.value))
    assert isinstance(event.failure.traceback, str)
    assert isinstance(event.failure.exception(), InglenookError)


async def test_texts_are_embedded(tiny_embedder):
    async with Connector.for_file(tiny_embedder) as connector:
        found = await connector.embed(["One", "And two"])
    assert [len(each.vector) for each in found] == [64, 64]
    assert found[1].tokens - found[0].tokens == 4
