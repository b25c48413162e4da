import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook_engine.options import Device, LoadOptions
from inglenook_engine.weights.fit import plan, smaller
from inglenook_engine.weights.header import Header, LongArray, Tensor

MB, GB = 2**20, 2**30
CPU = Device("CPU", "", "cpu", 64 * GB, 64 * GB)


def gpu(gigabytes, name="CUDA0", kind="gpu"):
    return Device(name, "", kind, int(gigabytes * GB), int(gigabytes * GB))


def model(layer=128 * MB, experts=0, **keys):
    """Llama 3 8B's shape: 4 GB of layers, two 400 MB tables, and 1 GB of cache at 8k."""
    keys = {
        "block_count": 32,
        "context_length": 131_072,
        "embedding_length": 4096,
        "feed_forward_length": 14_336,
        "attention.head_count": 32,
        "attention.head_count_kv": 8,
    } | keys
    sizes = {"token_embd": 400 * MB, "output": 400 * MB}
    for number in range(32):
        sizes |= {f"blk.{number}.{name}": layer // 2 for name in ("attn_q", "ffn_down")}
        sizes[f"blk.{number}.ffn_up_exps"] = experts
    return Header(
        {"general.architecture": "llama"} | {f"llama.{key}": value for key, value in keys.items()},
        tuple(Tensor(f"{name}.weight", (), 0, size) for name, size in sizes.items() if size),
    )


DENSE, EXPERTS = model(), model(layer=32 * MB, experts=512 * MB)


def planned(header, *gpus, cpu=CPU, **options):
    return plan(header, LoadOptions(**options), [cpu, *gpus])


def test_with_no_gpu_all_is_on_the_cpu():
    made = planned(DENSE)
    assert (made.verdict, made.gpu_layers, made.layers, made.context) == ("cpu", 0, 33, 8192)
    assert made.memory == {"CPU": pytest.approx(5.9 * GB, rel=0.02)}


def test_the_context_is_no_longer_than_the_model_was_trained_for():
    assert planned(model(context_length=2048)).context == 2048


def test_a_model_that_fits_goes_whole_on_the_gpu_but_for_its_embedding():
    made = planned(DENSE, gpu(8))
    assert (made.verdict, made.split, made.context) == ("gpu", (33,), 8192)
    assert made.memory["CPU"] == pytest.approx(400 * MB, rel=0.1)


def test_context_is_given_up_before_layers_but_not_below_4096():
    nearly, far = planned(DENSE, gpu(5.8)), planned(DENSE, gpu(4))
    assert (nearly.verdict, nearly.context) == ("gpu", 5120)
    assert (far.verdict, far.context) == ("partly", 4096)
    assert 3.3 * GB < far.memory["CUDA0"] < 3.6 * GB


def test_a_gpu_that_holds_no_layer_is_left_out_and_costs_no_context():
    made = planned(DENSE, gpu(0.3))
    assert (made.verdict, made.devices, made.context) == ("cpu", (), 8192)


@pytest.mark.parametrize(
    ("gpus", "used"),
    [
        ([gpu(4, "a"), gpu(8, "b")], ["b"]),
        ([gpu(3, "a"), gpu(5, "b")], ["b", "a"]),
        ([gpu(32, "a", "integrated"), gpu(4, "b")], ["b"]),
        ([gpu(32, "a", "integrated")], ["a"]),
    ],
)
def test_the_fewest_and_largest_gpus_are_used_and_discrete_ones_first(gpus, used):
    assert [device.name for device in planned(DENSE, *gpus).devices] == used


def test_only_the_experts_that_must_move_go_to_the_cpu():
    made = planned(EXPERTS, gpu(12))
    assert (made.verdict, made.gpu_layers, made.context) == ("partly", 33, 8192)
    assert 11 * GB - 1.1 * GB < made.memory["CUDA0"] < 11 * GB
    kept = [t.name for t in EXPERTS.tensors if re.search(made.cpu_tensors, t.name)]
    assert kept == [f"blk.{number}.ffn_up_exps.weight" for number in range(made.experts_on_cpu)]
    assert planned(EXPERTS, gpu(24)).cpu_tensors is None


def test_the_choice_about_experts_is_kept():
    assert planned(EXPERTS, gpu(24), experts_on_cpu=True).experts_on_cpu == 32
    assert planned(DENSE, gpu(24), experts_on_cpu=True).verdict == "gpu"
    made = planned(EXPERTS, gpu(12), experts_on_cpu=False)
    assert (made.experts_on_cpu, made.gpu_layers < 33) == (0, True)


def test_a_chosen_context_is_kept_at_the_cost_of_layers():
    made = planned(DENSE, gpu(8), context=32_768)
    assert (made.context, made.verdict) == (32_768, "partly")


@pytest.mark.parametrize(
    ("room", "asked", "given", "verdict"),
    [(8, 0, 0, "cpu"), (8, 10, 10, "partly"), (8, 999, 33, "gpu"), (2, 999, 33, "too_big")],
)
def test_a_chosen_number_of_layers_is_kept(room, asked, given, verdict):
    made = planned(DENSE, gpu(room), gpu_layers=asked)
    assert (made.gpu_layers, made.verdict, bool(made.devices)) == (given, verdict, given > 0)


def test_only_the_chosen_devices_are_used():
    gpus = gpu(24), gpu(16, "Vulkan0", "integrated")
    assert planned(DENSE, *gpus, devices=("Vulkan0",)).devices == (gpus[1],)
    assert planned(DENSE, *gpus, devices=()).verdict == "cpu"
    assert planned(DENSE, *gpus, devices=("unplugged",)).verdict == "cpu"


def test_short_of_system_memory_the_context_shrinks_and_then_it_is_too_big():
    assert planned(DENSE, cpu=gpu(5.5, "CPU", "cpu")).context == 4096
    assert planned(DENSE, cpu=gpu(5.5, "CPU", "cpu")).verdict == "cpu"
    assert planned(DENSE, cpu=gpu(4, "CPU", "cpu")).verdict == "too_big"


def test_room_for_attention_scores_is_planned_only_when_flash_attention_is_turned_off():
    auto, on, off = (planned(DENSE, flash_attention=choice) for choice in (None, True, False))
    assert auto.memory == on.memory
    assert off.memory["CPU"] > auto.memory["CPU"] + 400 * MB


def test_an_integrated_gpu_adds_no_memory():
    cpu = gpu(4, "CPU", "cpu")
    assert planned(DENSE, gpu(4, kind="integrated"), cpu=cpu).verdict == "too_big"
    assert planned(DENSE, gpu(4), cpu=cpu).verdict == "partly"


def test_shared_and_sliding_layers_have_their_own_cache_sizes():
    def cache(**keys):
        plans = [planned(model(**keys), context=n) for n in (1024, 2048)]
        sizes = [each.memory["CPU"] for each in plans]
        return round((sizes[1] - sizes[0]) / MB) - 1  # the mask grows by one

    assert cache() == 128
    assert cache(**{"attention.shared_kv_layers": 8}) == 96
    assert cache(nextn_predict_layers=1) == 124
    narrow = {"attention.key_length_swa": 64, "attention.value_length_swa": 64}
    assert cache(**narrow, **{"attention.sliding_window_pattern": (True, False) * 16}) == 96


def retries(header, options, devices):
    plans = [plan(header, options, devices)]
    while less := smaller(plans[-1], header, options, devices):
        plans.append(less)
        assert len(plans) < 500
    return plans


def test_each_retry_asks_less_of_the_gpu_and_the_last_is_a_short_context_on_the_cpu():
    plans = retries(DENSE, LoadOptions(), [CPU, gpu(8)])
    asked = [made.memory["CUDA0"] for made in plans if made.devices]
    assert asked == sorted(set(asked), reverse=True)
    assert [made.context for made in plans if not made.devices] == [8192, 4096, 2048]
    assert len(plans) < 12


def test_a_retry_takes_up_a_second_gpu_before_the_cpu():
    first, second, *_ = retries(DENSE, LoadOptions(), [CPU, gpu(8), gpu(4, "CUDA1")])
    assert (len(first.devices), len(second.devices), second.verdict) == (1, 2, "gpu")


def test_retries_keep_a_chosen_context_and_never_add_layers():
    plans = retries(DENSE, LoadOptions(context=16_384, gpu_layers=10), [CPU, gpu(8), gpu(8, "b")])
    assert {made.context for made in plans} == {16_384}
    assert (max(made.gpu_layers for made in plans), plans[-1].gpu_layers) == (10, 0)


KEYS = """block_count context_length embedding_length feed_forward_length expert_used_count
    attention.head_count attention.head_count_kv attention.key_length attention.key_length_mla
    attention.sliding_window attention.sliding_window_pattern attention.shared_kv_layers
    nextn_predict_layers ssm.inner_size ssm.conv_kernel shortconv.l_cache vocab_size"""
SCALARS = st.integers(-1, 64) | st.sampled_from([2**32, 2**64 - 1, 0.5, True, "8"])
VALUES = SCALARS | st.lists(SCALARS, max_size=3).map(tuple) | st.just(LongArray(2**20))
NAMES = st.sampled_from(["output", "blk.0.ssm_in", "blk.1.ffn_up_exps", "blk.999.x", "blk.٣.x"])
TENSORS = st.builds(Tensor, NAMES, st.just(()), st.just(0), st.integers(0, 2**36))
OPTIONS = st.builds(
    LoadOptions,
    context=st.none() | st.integers(16, 2**24),
    gpu_layers=st.none() | st.integers(0, 40),
    cache_type=st.sampled_from(["f16", "q8_0", "q4_0"]),
    flash_attention=st.none() | st.booleans(),
    experts_on_cpu=st.none() | st.booleans(),
)


@settings(max_examples=150)
@given(
    base=st.sampled_from([DENSE, EXPERTS, Header({}, ())]),
    keys=st.dictionaries(st.sampled_from([f"llama.{key}" for key in KEYS.split()]), VALUES),
    tensors=st.lists(TENSORS, max_size=3),
    options=OPTIONS,
    sizes=st.lists(st.floats(0, 32), max_size=3),
)
def test_any_header_gets_sound_plans_that_end(base, keys, tensors, options, sizes):
    header = Header(base.metadata | keys, (*base.tensors, *tensors))
    gpus = [gpu(size, f"GPU{number}") for number, size in enumerate(sizes)]
    plans = retries(header, options, [CPU, *gpus])
    assert not plans[-1].devices
    for made in plans:
        assert made.context == (options.context or made.context) > 0
        assert sum(made.split) == made.gpu_layers <= made.layers
        assert len(made.split) == len(made.devices) == len(made.memory) - 1
        assert all(count > 0 for count in made.split)
        assert min(made.memory.values()) >= 0
        if options.gpu_layers is None:
            assert all(made.memory[device.name] <= device.free for device in made.devices)
