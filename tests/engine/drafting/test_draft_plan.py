"""Which files draft, where they go, and what they are expected to cost. No weights are loaded."""

import pytest
from msgspec.structs import replace

from inglenook_engine.drafting.modelled_costs import modelled_costs
from inglenook_engine.options import Device, LoadOptions
from inglenook_engine.weights.draft_plan import (
    Candidate,
    drafts_as,
    left_by_others,
    mtp_files,
    plans_for,
)
from inglenook_engine.weights.fit import plan
from inglenook_engine.weights.header import read_model
from tests.support.tiny_drafters import with_mtp
from tests.support.tiny_models import tiny_model

GIB = 2**30
CPU = Device("CPU", "", "cpu", 64 * GIB, 64 * GIB)
OPTIONS = LoadOptions(context=4096)
LARGE = {"layers": 24, "width": 1024, "inner": 4096, "heads": 16, "kv_heads": 4, "head": 64}


@pytest.fixture
def header(tmp_path):
    def header(architecture="llama", **sizes):
        return read_model(tiny_model(tmp_path / "model.gguf", architecture, hollow=True, **sizes))

    return header


def places(model, small, devices, tmp_path):
    main = plan(model, OPTIONS, devices)
    candidate = Candidate(tmp_path, small, "small_model")
    return main, list(plans_for(candidate, model, OPTIONS, main, devices[0]))


def gpu_with(room):
    return Device("GPU0", "", "gpu", room + GIB, 24 * GIB)


def test_only_a_much_smaller_model_with_a_like_vocabulary_drafts(header):
    large = header(**LARGE)
    assert drafts_as(large, header(width=256)) == "small_model"
    assert drafts_as(large, header(vocabulary=416)) == "small_model"
    assert not drafts_as(large, header(vocabulary=4000))
    assert not drafts_as(large, header(metadata={"tokenizer.ggml.model": "llama"}))
    assert not drafts_as(large, header(**LARGE | {"layers": 8}))


def test_a_mixture_of_experts_is_as_large_as_the_experts_that_it_uses(header):
    small = header(**LARGE | {"layers": 8})
    assert not drafts_as(header("qwen3moe", experts=32, experts_used=1, **LARGE), small)
    assert drafts_as(header("qwen3moe", experts=32, experts_used=8, **LARGE), small)


def test_mtp_layers_are_used_only_where_llama_cpp_can_run_them(tmp_path, header):
    model = read_model(with_mtp(tmp_path, beside=True))
    layers = read_model(tmp_path / "mtp-large.gguf")
    assert drafts_as(model, layers) == "mtp_file"
    assert not drafts_as(header("qwen35", width=128), layers)
    assert not drafts_as(model, model, same_file=True)
    other = {key.replace("qwen35", "glm4"): value for key, value in layers.metadata.items()}
    unsupported = replace(layers, metadata=other | {"general.architecture": "glm4"})
    assert not drafts_as(unsupported, unsupported, same_file=True)


def test_the_mtp_file_named_for_the_model_comes_first(tmp_path):
    for name in ("MTP-Alpha.GGUF", "mtp-Qwen-Q4_K_M.gguf", "dflash-Qwen.gguf"):
        (tmp_path / name).touch()
    found = mtp_files(tmp_path / "Qwen-Q4_K_M-00002-of-00003.gguf")
    assert [path.name for path in found] == ["mtp-Qwen-Q4_K_M.gguf", "MTP-Alpha.GGUF"]


def test_a_draft_model_takes_only_what_the_model_leaves(header, tmp_path):
    large, small = header(**LARGE), header(width=256)
    main, (roomy,) = places(large, small, [CPU, gpu_with(20 * GIB)], tmp_path)
    needed = main.memory["GPU0"]
    assert roomy.gpu.name == "GPU0"
    assert roomy.memory["GPU0"] > 0.9 * small.size

    tight, none = places(large, small, [CPU, gpu_with(needed + small.size // 2)], tmp_path)
    assert (tight.verdict, none) == ("gpu", [])

    partly, beside = places(large, header(**LARGE | {"layers": 4}), [CPU, gpu_with(GIB)], tmp_path)
    assert (partly.verdict, [each.gpu for each in beside]) == ("partly", [None])

    short = replace(CPU, free=plan(large, OPTIONS, [CPU]).memory["CPU"] + GIB + small.size // 2)
    assert places(large, small, [short], tmp_path)[1] == []


def test_a_recurrent_model_keeps_earlier_states_only_if_they_fit(header, tmp_path):
    large, small = header("qwen35", state=128, **LARGE), header("qwen35")
    main, (best, _) = places(large, small, [CPU, gpu_with(20 * GIB)], tmp_path)
    # Three more copies, for four chats, of twelve layers' 16 heads of 128 by 128 floats.
    assert best.rollback_memory["GPU0"] == pytest.approx(3 * 4 * 12 * 16 * 128**2 * 4, rel=0.1)
    room = main.memory["GPU0"] + best.memory["GPU0"] + best.rollback_memory["GPU0"] // 2
    assert [each.rollback for each in places(large, small, [CPU, gpu_with(room)], tmp_path)[1]] == [
        0
    ]


def test_modelled_batches_cost_more_on_few_cores_and_for_a_mixture_of_experts(header):
    def of_four(model, devices, cores=8):
        return modelled_costs(model, plan(model, OPTIONS, devices), None, cores).batches[3]

    dense, sparse = header(**LARGE), header("qwen3moe", experts=16, experts_used=2, **LARGE)
    on_gpu = [CPU, gpu_with(22 * GIB)]
    assert 1 < of_four(dense, on_gpu) < of_four(dense, [CPU], cores=2)
    assert of_four(dense, [CPU]) < of_four(dense, [CPU], cores=2)
    assert of_four(sparse, on_gpu) > 2 * of_four(dense, on_gpu)


def test_a_gpu_that_reports_our_other_models_as_free_has_no_room_for_a_drafter(header, tmp_path):
    large, small = header(**LARGE), header(width=256)
    devices = [CPU, gpu_with(23 * GIB)]
    main = plan(large, OPTIONS, devices)

    def fits(held):
        left = left_by_others(main, devices, {"GPU0": held})
        return any(plans_for(Candidate(tmp_path, small, "small_model"), large, OPTIONS, *left))

    assert fits(GIB)
    assert not fits(23 * GIB - main.memory["GPU0"])
