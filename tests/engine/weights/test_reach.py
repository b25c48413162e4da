"""How far a context can grow on stand-in devices, and how shared memory is counted."""

from msgspec.structs import replace

from inglenook_engine.options import Device, LoadOptions
from inglenook_engine.weights.estimate import estimate
from inglenook_engine.weights.fit import beside, plan
from inglenook_engine.weights.header import Header
from inglenook_engine.weights.reach import reach
from tests.engine.weights.test_fit import CPU, DENSE, EXPERTS, GB, MB, gpu, model


def reached(header, *gpus, cpu=CPU, **options):
    options, devices = LoadOptions(**options), [cpu, *gpus]
    return reach(plan(header, options, devices), header, options, devices)


def limits(found):
    return found.most(may_move=False), found.most(), found.most_if_agreed


def test_it_grows_to_the_trained_length_or_to_what_memory_holds():
    assert limits(reached(model(context_length=40_000))) == (40_000,) * 3
    assert limits(reached(DENSE, gpu(24))) == (131_072,) * 3
    # 4.8 GB of weights and 4 GB of cache for 32k fit in 11 GB with a margin. 6 GB of cache do not.
    assert limits(reached(DENSE, cpu=gpu(11, "CPU", "cpu"))) == (32_768,) * 3


def test_layers_leave_the_gpu_up_to_32768_and_further_only_if_agreed():
    assert limits(reached(DENSE, gpu(8))) == (16_384, 32_768, 131_072)
    assert reached(DENSE, gpu(8), context_before_speed=True).most() == 131_072
    assert limits(reached(DENSE, gpu(12))) == (49_152, 49_152, 131_072)


def test_experts_move_before_layers_do():
    found = reached(EXPERTS, gpu(12))
    grown = found.choices(30_000, may_move=True)[0]
    assert (grown.gpu_layers, grown.experts_on_cpu > found.current.experts_on_cpu) == (33, True)


def test_a_second_gpu_is_taken_up_without_asking():
    assert reached(DENSE, gpu(12), gpu(12, "CUDA1")).most(may_move=False) > 49_152


def test_a_set_context_or_layer_count_is_kept():
    assert limits(reached(DENSE, gpu(24), context=4096)) == (4096,) * 3
    assert limits(reached(DENSE, gpu(8), gpu_layers=33)) == (16_384,) * 3


def test_a_growth_doubles_the_context_unless_that_alone_would_move_layers():
    def sizes(card):
        return [each.context for each in reached(DENSE, gpu(card)).choices(8200, may_move=True)]

    assert (sizes(24), sizes(7.2)) == ([16_384, 12_288], [12_288])


def test_a_macs_memory_is_counted_once():
    cpu, metal = gpu(16, "CPU", "cpu"), Device("MTL0", "Apple M2", "gpu", 11 * GB, 11 * GB, True)
    large = model(layer=540 * MB)
    assert plan(large, LoadOptions(), [cpu, metal]).verdict == "too_big"
    assert plan(large, LoadOptions(), [cpu, replace(metal, unified=False)]).verdict == "partly"
    assert reached(DENSE, metal, cpu=cpu).most_if_agreed == 65_536


def test_other_models_count_once_whether_or_not_the_driver_reports_them():
    silent, reporting = gpu(12), replace(gpu(12), free=2 * GB)
    assert beside([CPU, silent], {"CUDA0": 9 * GB})[1].free == 3 * GB
    assert beside([CPU, reporting], {"CUDA0": 9 * GB})[1].free == 2 * GB


def test_gemma_4_12b_needs_under_2_gib_of_cache_at_32k():
    slides = (True,) * 5 + (False,)
    keys = {
        "block_count": 48,
        "attention.sliding_window": 1024,
        "attention.sliding_window_pattern": slides * 8,
        "attention.head_count_kv": (8, 8, 8, 8, 8, 1) * 8,
    }
    for kind in ("key", "value"):
        keys |= {f"attention.{kind}_length": 512, f"attention.{kind}_length_swa": 256}
    metadata = {"general.architecture": "gemma4"} | {f"gemma4.{k}": v for k, v in keys.items()}
    layers = estimate(Header(metadata, ()), LoadOptions()).layers
    assert round(sum(layer.size(32_768) for layer in layers) / GB, 1) == 1.9
