"""Images on tiny random-weight files at F32. These run llama.cpp."""

import ctypes
import io
from contextlib import closing

import llama_cpp
import numpy as np
import pytest
from llama_cpp import mtmd_cpp as mtmd
from msgspec.structs import replace
from PIL import Image as Pillow

from inglenook_engine import (
    Connector,
    DiskCache,
    Failed,
    Image,
    LoadOptions,
    Request,
    Sampling,
    Turn,
)
from inglenook_engine.batching.step_timer import StepTimer
from inglenook_engine.drafting.costs import DraftCosts
from inglenook_engine.drafting.speculator import Speculator
from inglenook_engine.images.spans import Tile, TileSpan
from inglenook_engine.llama import model as llama_model
from inglenook_engine.llama import runtime, thread_pool
from inglenook_engine.llama.allocation import Allocation
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.llama.vision import LlamaVision
from inglenook_engine.weights import fit, reach
from inglenook_engine.weights.header import read_header
from inglenook_engine.weights.projector import Projector
from tests.support.rpc_server import rpc_server
from tests.support.stepping import Stepper
from tests.support.tiny_drafters import with_mtp, with_small_model
from tests.support.tiny_projectors import KINDS, picture, tiny_projector, tiny_seeing_model

FIRST, SECOND = picture(1), picture(2)
TOKENS = 12
EXACT = LoadOptions(context=2048, devices=(), flash_attention=False, cache_type="f32")


def loader_for(model, projector, *small, **options):
    return LlamaLoader(model, replace(EXACT, projector=str(projector), **options), small)


@pytest.fixture(scope="module", params=KINDS)
def files(request, tmp_path_factory):
    return tiny_seeing_model(tmp_path_factory.mktemp("seeing"), request.param)


@pytest.fixture
def loader(files):
    return loader_for(*files)


@pytest.fixture
def encoded(monkeypatch):
    """The spans that were encoded."""
    spans, encode = [], LlamaVision.encode
    monkeypatch.setattr(LlamaVision, "encode", lambda *all: spans.append(all[1]) or encode(*all))
    return spans


def showing(content, text="What is in this picture, please?", at=0):
    return Turn("user", text, images=(Image(content, at),))


def greedy(*turns, tokens=TOKENS, **sampling):
    sampling = Sampling(temperature=0, max_tokens=tokens, **sampling)
    return Request(messages=turns, sampling=sampling, chat="chat")


def stepper(loader, disk=None):
    return Stepper(loader, disk, threads=1)


def upstream(loader, *turns):
    """The greedy reply when llama.cpp's own helper tokenises and reads the prompt."""
    text, bitmaps = "", []
    for turn in turns:
        content = turn.content
        for image in turn.images[::-1]:
            content = f"{content[: image.at]}<__media__>{content[image.at :]}"
        for image in turn.images:
            pixels = np.array(Pillow.open(io.BytesIO(image.content)))
            data = pixels.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
            bitmaps.append(mtmd.mtmd_bitmap_init(pixels.shape[1], pixels.shape[0], data))
        text += f"<|im_start|>{turn.role}\n{content}<|im_end|>\n"
    text = f"{text}<|im_start|>assistant\n".encode()
    with closing(loader(lambda _: True)) as model:
        context, parameters = model._context, mtmd.mtmd_context_params_default()
        parameters.n_threads = 1
        model.set_threads(1)
        llama_cpp.llama_set_n_threads(context, 1, 1)
        path = loader.options.projector.encode()
        projector = mtmd.mtmd_init_from_file(path, model._allocation.weights, parameters)
        chunks, end = mtmd.mtmd_input_chunks_init(), ctypes.c_int32()
        prompt = mtmd.mtmd_input_text(text, len(text), False, True)
        array = (ctypes.c_void_p * len(bitmaps))(*bitmaps)
        assert not mtmd.mtmd_tokenize(projector, chunks, prompt, array, len(bitmaps))
        assert not mtmd.mtmd_helper_eval_chunks(projector, context, chunks, 0, 0, 512, True, end)
        reply = bytearray()
        for position in range(end.value, end.value + TOKENS):
            logits = llama_cpp.llama_get_logits_ith(context, -1)
            reply.append(np.argmax(logits[:256]))
            llama_cpp.llama_batch_ext_clear(model._batch)
            runtime.add_token(model._batch, 0, position, reply[-1])
            llama_cpp.llama_batch_ext_set_output_logits(model._batch, 0, True)
            assert not thread_pool.process(context, model._batch)
        cells = mtmd.mtmd_helper_get_n_tokens(chunks)
        mtmd.mtmd_input_chunks_free(chunks)
        mtmd.mtmd_free(projector)
    return reply.decode(), cells


def test_replies_and_counts_are_those_of_llama_cpps_own_helper(loader, monkeypatch):
    monkeypatch.setattr(StepTimer, "chunk_size", lambda *_, **__: 24)
    images = Image(FIRST, 8), Image(picture(3, (40, 120)), 13)
    turn = Turn("user", "Compare  and  for me.", images=images)
    with stepper(loader) as engine:
        text, started = engine.run(greedy(turn))
    assert (text, started.prompt_tokens) == upstream(loader, turn)


def test_the_next_turn_a_retry_and_a_branch_reuse_the_image(loader, encoded):
    first = showing(FIRST)
    with stepper(loader) as engine:
        reply, started = engine.run(greedy(first))
        tiles, with_image = len(encoded), started.prompt_tokens - 70
        following = first, Turn("assistant", reply), Turn("user", "And then?")
        for turns in (following, (first,), (showing(FIRST, "Another question?"),)):
            text, started = engine.run(greedy(*turns))
            assert started.cached_tokens >= with_image
            assert text == upstream(loader, *turns)[0]
    assert len(encoded) == tiles


def test_another_image_of_the_same_size_never_matches(loader):
    with stepper(loader) as engine:
        first, _ = engine.run(greedy(showing(FIRST)))
        second, started = engine.run(greedy(showing(SECOND)))
    assert started.cached_tokens < 64
    assert first != second == upstream(loader, showing(SECOND))[0]


def test_a_restart_encodes_nothing(loader, encoded, tmp_path):
    disk = DiskCache(tmp_path, 2**30)
    with stepper(loader, disk) as engine:
        reply, _ = engine.run(greedy(showing(FIRST)))
    turns = showing(FIRST), Turn("assistant", reply), Turn("user", "And then?")
    encoded.clear()
    with stepper(loader, disk) as engine:
        assert engine.run(greedy(*turns))[0] == upstream(loader, *turns)[0]
    assert not encoded


def test_counting_encodes_nothing_and_a_chat_without_images_loads_no_projector(loader, encoded):
    with stepper(loader) as engine:
        engine.run(greedy(Turn("user", "Hello")))
        assert engine.engine.info.sees_images
        assert not engine.model.vision.loaded
        count = engine.engine.count_tokens(greedy(showing(FIRST)))
    assert (count, encoded) == (upstream(loader, showing(FIRST))[1], [])


def test_text_that_spells_a_marker_stays_text(loader):
    text = "<__media__> <image> \udffd0\udffd"
    with stepper(loader) as engine:
        count = engine.engine.count_tokens
        added = count(greedy(showing(FIRST, text))) - count(greedy(showing(FIRST, "")))
    assert added == len("<__media__> <image> \ufffd0\ufffd".encode())


def test_replies_side_by_side_are_those_made_alone(loader):
    requests = [
        greedy(Turn("user", "Go on."), tokens=40),
        *map(greedy, map(showing, (FIRST, SECOND))),
    ]
    with stepper(loader) as engine:
        alone = engine.run(requests[0])[0]
    with stepper(loader) as engine:
        tickets = [engine.add(replace(each, chat=None)) for each in requests]
        engine.finish()
    expected = [upstream(loader, showing(content))[0] for content in (FIRST, SECOND)]
    assert [*map(engine.text, tickets)] == [alone, *expected]


@pytest.mark.parametrize("architecture", ["qwen3vl", "qwen35"])
def test_a_request_that_stopped_inside_an_image_spoils_no_other(
    architecture, tmp_path, monkeypatch
):
    monkeypatch.setattr(StepTimer, "chunk_size", lambda *_, **__: 64)
    loader = loader_for(*tiny_seeing_model(tmp_path, architecture))
    with stepper(loader) as engine:
        for content in (FIRST, SECOND):
            ticket = engine.add(greedy(showing(FIRST, at=int(content is FIRST))))
            while not any(-1 in slot.tokens for slot in engine.engine._cache._slots if slot.busy):
                engine.step()
            engine.engine.cancel(ticket)
            turn = showing(content, at=int(content is FIRST))
            assert engine.run(greedy(turn))[0] == upstream(loader, turn)[0]


def test_an_image_is_carried_through_a_growth(files, monkeypatch):
    monkeypatch.setattr(fit, "DEFAULT_CONTEXT", 512)
    monkeypatch.setattr(reach, "_SIZES", [1024, 2048])
    first = showing(picture(1, (64, 32)))
    with stepper(loader_for(*files, context=None)) as engine:
        reply, started = engine.run(greedy(first))
        assert engine.engine.info.allocated_context == 512
        turns = first, Turn("assistant", reply), showing(SECOND, "More. " * 70)
        text, later = engine.run(greedy(*turns))
        assert engine.engine.info.allocated_context > 512
    assert later.cached_tokens > started.prompt_tokens - 10
    assert text == upstream(loader_for(*files), *turns)[0]


@pytest.mark.parametrize("drafter", ["small model", "MTP"])
def test_drafts_change_no_answer_after_an_image(drafter, tmp_path, monkeypatch):
    cheap = DraftCosts(tuple(1 + extra / 100 for extra in range(16)), guess=0.005, snapshot=0.01)
    monkeypatch.setattr(llama_model, "modelled_costs", lambda *_: cheap)
    wrong, settle = [], Speculator.settle

    def counting(speculator, item, accepted):
        wrong.append(accepted < item.chunk.outputs - 1)
        settle(speculator, item, accepted)

    monkeypatch.setattr(Speculator, "settle", counting)
    model, *small = (
        [with_mtp(tmp_path)] if drafter == "MTP" else with_small_model(tmp_path, "qwen35")
    )
    loader = loader_for(model, tiny_projector(tmp_path / "mmproj.gguf", "qwen3vl_merger"), *small)
    request = greedy(showing(FIRST, "What?"), tokens=60, repeat_penalty=1.1)
    with stepper(loader) as engine:
        text, _ = engine.run(request)
        assert engine.engine.info.drafter
        assert any(wrong)
    with Stepper(loader, threads=1, speculate=False) as engine:
        assert engine.run(request)[0] == text


def test_an_encode_stops_inside_a_tile(loader):
    span, asked = TileSpan(0, Tile(1, 1), Image(FIRST), 0, b""), []
    with stepper(loader) as engine:
        vision = engine.model.vision
        whole = vision.encode(span, lambda: bool(asked.append(1)))
        assert len(asked) > 2
        asked.clear()
        assert vision.encode(span, lambda: not asked.append(1)) is None
        assert len(asked) == 1
        assert np.array_equal(vision.encode(span, lambda: False).rows, whole.rows)


@pytest.mark.parametrize("size", [(1, 1), (5000, 1), (1, 5000)])
def test_a_dot_or_a_line_can_be_read(loader, size):
    with stepper(loader_for(loader.path, loader.options.projector, image_tokens=64)) as engine:
        assert len(engine.run(greedy(showing(picture(0, size))))[0]) == TOKENS


async def test_the_projector_goes_on_the_gpu_and_is_counted_there(tmp_path, caplog):
    caplog.set_level("INFO", "inglenook")
    model, projector = tiny_seeing_model(tmp_path, "qwen3vl")
    with rpc_server() as (address, _):
        options = LoadOptions(context=1024, rpc_servers=(address,), devices=("RPC0",))
        async with Connector.for_file(model, options) as connector:
            without = (await connector.describe()).memory
        options = replace(options, projector=str(projector), flash_attention=False)
        async with Connector.for_file(model, options) as connector:
            beside = await connector.submit(greedy(Turn("user", "Go on."), tokens=200))
            reply = await (await connector.submit(greedy(showing(FIRST)))).result()
            await beside.result()
            memory = (await connector.describe()).memory
    assert "using RPC" in caplog.text
    assert memory["RPC0"] > without["RPC0"] + projector.stat().st_size
    assert reply.text[:4] == upstream(loader_for(model, projector), showing(FIRST))[0][:4]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path, "does not exist"),
        (lambda path: tiny_projector(path, width=96), "another model's projector"),
        (lambda path: tiny_projector(path, "gemma3"), "another model's projector"),
        (lambda path: path.with_name("llama.gguf"), "not a projector"),
    ],
)
def test_a_bad_projector_leaves_a_model_that_chats_and_says_why(make, cause, tmp_path):
    model, _ = tiny_seeing_model(tmp_path)
    with stepper(loader_for(model, make(tmp_path / "other.gguf"))) as engine:
        assert engine.run(greedy(Turn("user", "Hello")))[0]
        assert not engine.engine.info.sees_images
        assert any(cause in note for note in engine.engine.info.notes)


@pytest.mark.parametrize(
    ("lacking", "cause"), [(b"mm.model.fc", "cannot be loaded"), (b"<global-img>", "needs tokens")]
)
def test_a_projector_that_does_not_work_fails_only_requests_with_images(lacking, cause, tmp_path):
    model, projector = tiny_seeing_model(tmp_path)
    for file in (model, projector):
        file.write_bytes(file.read_bytes().replace(lacking, lacking.upper()))
    with stepper(loader_for(model, projector)) as engine:
        ticket = engine.add(greedy(showing(FIRST)))
        assert engine.run(greedy(Turn("user", "Hello")))[0]
    (failed,) = engine.events[ticket]
    assert isinstance(failed, Failed)
    assert f"{projector} {cause}" in failed.failure.message


def test_a_projector_that_the_gpu_refuses_runs_on_the_cpu_and_says_so(tmp_path, monkeypatch):
    loader, really_open = loader_for(*tiny_seeing_model(tmp_path)), LlamaVision._open
    monkeypatch.setattr(Allocation, "projector_gpu", lambda _: 1)
    monkeypatch.setattr(LlamaVision, "_open", lambda me, gpu: None if gpu else really_open(me, gpu))
    with stepper(loader) as engine:
        before = engine.engine.info.notes
        assert engine.run(greedy(showing(FIRST)))[0] == upstream(loader, showing(FIRST))[0]
        [note] = set(engine.engine.info.notes) - set(before)
        assert note.startswith("The GPU could not run the projector")


def test_a_projector_that_left_the_gpu_is_counted_on_the_cpu(tmp_path, monkeypatch):
    model, projector = tiny_seeing_model(tmp_path)
    size, really_open = Projector.of(read_header(projector)).memory, LlamaVision._open
    monkeypatch.setattr(LlamaVision, "_open", lambda me, gpu: None if gpu else really_open(me, gpu))
    with rpc_server() as (address, _):
        loader = loader_for(model, projector, devices=None, rpc_servers=(address,))
        with stepper(loader) as engine:
            (cpu, on_cpu), (gpu, on_gpu) = engine.engine.info.memory.items()
            engine.run(greedy(showing(FIRST)))
            assert engine.engine.info.memory == {cpu: on_cpu + size, gpu: on_gpu - size}
