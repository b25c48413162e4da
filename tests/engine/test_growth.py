"""A context that grows, on tiny random-weight models at F32. These run llama.cpp."""

import json

import pytest
from msgspec.structs import replace

from inglenook_engine import Connector, Failed, LoadOptions, Request, Sampling, Turn
from inglenook_engine.llama import loading
from inglenook_engine.llama.allocation import Allocation, OutOfMemoryError
from inglenook_engine.llama.devices import find_devices
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.options import DiskCache
from inglenook_engine.weights import fit, reach
from inglenook_engine.weights.header import read_model
from tests.support.rpc_server import rpc_server
from tests.support.stepping import Stepper
from tests.support.tiny_models import tiny_model

STORY = "The keeper lit the lamp at dusk, and wrote the weather in her book. "
LONG = STORY * 9


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(fit, "DEFAULT_CONTEXT", 256)
    monkeypatch.setattr(reach, "_SIZES", [512, 1024, 2048])


@pytest.fixture
def path(tmp_path):
    return tiny_model(tmp_path / "tiny.gguf", context=2048)


def greedy(*texts, tokens=16, **fields):
    turns = (Turn("assistant" if at % 2 else "user", text) for at, text in enumerate(texts))
    return Request(
        messages=tuple(turns), sampling=Sampling(temperature=0, max_tokens=tokens), **fields
    )


def stepper(path, disk=None, **options):
    options = LoadOptions(**{"devices": (), "cache_type": "f32"} | options)
    return Stepper(LlamaLoader(path, options), disk, threads=1)


def fixed(path, *requests):
    """The replies in a context that never grows."""
    with stepper(path, context=2048) as engine:
        return [engine.run(request)[0] for request in requests]


def start_writing(engine, request):
    ticket = engine.add(request)
    while len(engine.text(ticket)) < 3:
        engine.step()
    return ticket


@pytest.mark.parametrize("architecture", ["llama", "gemma3", "qwen35", "deepseek2"])
def test_idle_chats_and_running_replies_are_carried_over(architecture, tmp_path):
    path = tiny_model(tmp_path / "tiny.gguf", architecture, context=2048)
    running, long = greedy("Go on.", tokens=40), greedy(LONG)
    with stepper(path) as engine:
        assert (engine.engine.info.allocated_context, engine.engine.info.context) == (256, 2048)
        following = greedy("x" + STORY, engine.run(greedy("x" + STORY))[0], "And?")
        tickets = start_writing(engine, running), engine.add(long)
        engine.finish()
        assert engine.engine.info.allocated_context == 2048
        text, started = engine.run(following)
        assert started.cached_tokens > len(STORY)
        assert [*map(engine.text, tickets), text] == fixed(path, running, long, following)


def test_a_reply_that_reaches_the_end_of_the_context_grows_it(path):
    with stepper(path) as engine:
        text, _ = engine.run(request := greedy(STORY, tokens=300))
    assert [text] == fixed(path, request)
    assert len(text) == 300


def test_a_set_context_is_a_fixed_limit(path):
    with stepper(path, context=256) as engine:
        text, started = engine.run(greedy(STORY, tokens=300))
        assert started.prompt_tokens + len(text) == engine.engine.info.context == 256
        ticket = engine.add(greedy(LONG))
        engine.finish()
        assert engine.events[ticket][-1].failure.kind == "PromptTooLongError"


def test_a_failed_growth_keeps_the_old_context_with_its_chats(path, monkeypatch):
    place = Allocation.place

    def only_small(allocation, plan, *progress):
        place(allocation, plan, *progress)
        if plan.context > 256:
            raise OutOfMemoryError
        return True

    monkeypatch.setattr(Allocation, "place", only_small)
    with stepper(path) as engine:
        running = start_writing(engine, request := greedy(STORY, tokens=300))
        refused = engine.add(greedy(LONG))
        engine.finish()
        info, text = engine.engine.info, engine.text(running)
        assert (info.allocated_context, info.context) == (256, 256)
        assert info.notes == (
            "Memory ran out, so the context could not grow past 256 tokens. "
            "To try again, close other programs and load the model again.",
        )
        assert "memory ran out" in engine.events[refused][-1].failure.message
        assert engine.events[running][-1].reason == "length"
        assert engine.events[running][0].prompt_tokens + len(text) == 256
    monkeypatch.setattr(Allocation, "place", place)
    assert fixed(path, request)[0].startswith(text)


def test_a_saved_chat_serves_a_context_of_another_size(path, tmp_path):
    disk, request = DiskCache(tmp_path / "states", 10**8), greedy(STORY, tokens=300)
    with stepper(path, disk, context=1024) as engine:
        expected, _ = engine.run(request)
    with stepper(path, disk) as engine:  # The saved chat is longer than this context starts.
        text, started = engine.run(request)
    assert (text, started.cached_tokens) == (expected, started.prompt_tokens - 1)


def test_what_other_models_hold_limits_the_reach(path):
    with stepper(path) as engine:
        engine.engine.reserve({"CPU": 2**50})
        assert engine.engine.info.context == 256
        engine.engine.reserve({})
        assert engine.engine.info.context == 2048


async def test_the_connector_reports_the_reach_and_each_growth(path):
    async with Connector.for_file(path, LoadOptions(devices=())) as connector:
        assert (await connector.describe()).context == 2048
        await (await connector.submit(greedy(LONG))).result()
        info = await connector.describe()
        assert info == connector.status.model.value.info
        assert (info.context, info.allocated_context) == (2048, 2048)


@pytest.fixture
def tight_gpu(tmp_path, monkeypatch):
    """Starts a model on an RPC device that holds all of its layers up to 512 tokens."""
    path = tiny_model(tmp_path / "wide.gguf", context=2048, width=256, inner=896, layers=6)
    with rpc_server() as (address, _):
        options = LoadOptions(rpc_servers=(address,), cache_type="f32")
        cpu, *others = find_devices([address]).items()
        gpu, pointer = next(each for each in others if each[0].description == address)
        whole = fit.plan(read_model(path), replace(options, context=512), [cpu[0], gpu])
        gpu = replace(gpu, free=whole.memory[gpu.name] + 1, total=0)
        monkeypatch.setattr(loading, "find_devices", lambda _: dict([cpu, (gpu, pointer)]))
        yield path, lambda **more: stepper(path, devices=None, rpc_servers=(address,), **more)


def test_layers_leave_the_gpu_to_make_room_and_the_user_is_told(tight_gpu):
    path, start = tight_gpu
    schema = json.dumps({"type": "string", "minLength": 30, "maxLength": 30})
    running, long = greedy("Go on.", tokens=60, json_schema=schema), greedy(LONG)
    with start() as engine:
        info = engine.engine.info
        assert (info.gpu_layers, info.context_at_full_speed, info.context) == (7, 512, 2048)
        engine.add(long, prefill_only=True)
        engine.finish()
        assert engine.engine.info is info, "reading ahead moved layers"
        engine.load_progress.clear()
        tickets = start_writing(engine, running), engine.add(long)
        engine.finish()
        assert engine.load_progress[0] < engine.load_progress[-1] == 1
        info = engine.engine.info
        assert 0 < info.gpu_layers < 7
        assert f"2,048 tokens, {7 - info.gpu_layers} of 7 layers moved off the GPU" in info.notes[0]
        texts = [*map(engine.text, tickets)]
    assert texts == fixed(path, running, long)


def test_past_the_unasked_size_layers_move_only_with_agreement(tight_gpu, monkeypatch):
    monkeypatch.setattr(reach, "UNASKED_CONTEXT", 512)
    _, start = tight_gpu
    with start() as engine:
        assert (engine.engine.info.context, engine.engine.info.context_if_agreed) == (512, 2048)
        ticket = engine.add(greedy(LONG))
        engine.finish()
        assert isinstance(engine.events[ticket][-1], Failed)
    with start(context_before_speed=True) as engine:
        assert engine.run(greedy(LONG))[0]


def test_weights_are_not_loaded_again_from_a_file_that_has_gone(tight_gpu):
    path, start = tight_gpu
    with start() as engine:
        path.rename(path.with_name("moved.gguf"))
        ticket = engine.add(greedy(LONG))
        engine.finish()
        assert isinstance(engine.events[ticket][-1], Failed)
        assert (engine.engine.info.context, engine.engine.info.gpu_layers) == (512, 7)
        assert engine.run(greedy(STORY * 5))[0]
