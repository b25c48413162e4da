"""The estimate, held against the buffers that llama.cpp says it made."""

import logging
import re
from collections import Counter
from contextlib import closing

import pytest
from msgspec.structs import replace

from inglenook_engine.llama import loading
from inglenook_engine.llama.devices import find_devices
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.options import LoadOptions
from inglenook_engine.weights.estimate import estimate
from inglenook_engine.weights.fit import plan
from inglenook_engine.weights.header import read_model
from tests.support.rpc_server import rpc_server
from tests.support.tiny_models import ARCHITECTURES, tiny_model

MB = 2**20
# Large enough to show in a log that counts megabytes, with a real model's proportions.
MIDDLING = {"width": 256, "inner": 896, "heads": 4, "kv_heads": 2, "head": 64, "state": 64}
SMOLLM2_360M = {"layers": 32, "width": 960, "inner": 2560, "heads": 15, "kv_heads": 5, "head": 64}


@pytest.fixture
def load(caplog):
    """Gives what the model says of itself, and llama.cpp's bytes by (device, purpose)."""
    caplog.set_level(logging.INFO, "inglenook.llama")

    def load(path, options):
        caplog.clear()
        with closing(LlamaLoader(path, options)(lambda _: True)) as model:
            buffers = Counter()
            # An RPC device's buffers are named by its server's address.
            names = {device.description: device.name for device in model.info.devices}
            pattern = r"(?:CPU\w*|\[(\S+)\]) +(\w+) buffer size = +([\d.]+) MiB"
            for address, purpose, size in re.findall(pattern, caplog.text):
                buffers[names[address] if address else "CPU", purpose] += float(size) * MB
            return model.info, buffers

    return load


@pytest.mark.parametrize("context", [2048, 8192])
def test_smollm2_135m_is_within_a_tenth(load, real_model, context):
    info, buffers = load(real_model, LoadOptions(context=context, devices=()))
    assert info.predicted_bytes == pytest.approx(buffers.total(), rel=0.1)


@pytest.mark.parametrize("context", [2048, 8192])
def test_the_shape_of_smollm2_360m_is_within_a_tenth_even_without_its_weights(
    load, tmp_path, context
):
    sizes = SMOLLM2_360M | {"layers": 4, "vocabulary": 4096}
    path = tiny_model(tmp_path / "shape.gguf", hollow=True, **sizes)
    info, buffers = load(path, LoadOptions(context=context, devices=()))
    weights = buffers["CPU", "model"]
    assert info.predicted_bytes - weights == pytest.approx(buffers.total() - weights, rel=0.1)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(
    "choices", [{}, {"cache_type": "q4_0"}, {"flash_attention": False}], ids=str
)
def test_every_kind_of_model_has_its_cache_exact_and_its_working_memory_near(
    load, tmp_path, architecture, choices
):
    path = tiny_model(tmp_path / "model.gguf", architecture, hollow=True, **MIDDLING)
    options = LoadOptions(context=4000, devices=(), **choices)
    info, buffers = load(path, options)
    sizes = estimate(read_model(path), options)
    cache = sum(layer.size(4000) - layer.weights for layer in sizes.layers)
    assert cache == pytest.approx(buffers["CPU", "KV"] + buffers["CPU", "RS"], abs=0.02 * MB)
    assert sizes.compute(4000) == pytest.approx(buffers["CPU", "compute"], rel=0.15)
    assert info.predicted_bytes == pytest.approx(buffers.total(), rel=0.1)


@pytest.fixture(scope="module")
def servers():
    """Two RPC servers on loopback, which llama.cpp takes for GPUs."""
    with rpc_server() as (one, _), rpc_server() as (two, _):
        yield one, two


@pytest.mark.parametrize(
    ("architecture", "rooms", "choices", "outcome"),
    [
        ("llama", (1000, 0), {}, ("gpu", 1, False)),
        ("llama", (1000, 0), {"gpu_layers": 3}, ("partly", 1, False)),
        ("qwen3moe", (130, 130), {}, ("gpu", 2, False)),
        ("llama", (40, 40), {}, ("partly", 2, False)),
        ("qwen35", (40, 0), {}, ("partly", 1, False)),
        ("qwen3moe", (100, 0), {}, ("partly", 1, True)),
    ],
)
def test_each_device_gets_what_was_planned_for_it(
    load, servers, tmp_path, monkeypatch, architecture, rooms, choices, outcome
):
    def with_less_memory(addresses):
        cpu, *others = find_devices(addresses).items()
        gpus = [(device, pointer) for device, pointer in others if device.name.startswith("RPC")]
        return dict([cpu]) | {
            replace(device, free=room * MB, total=room * MB): pointer
            for (device, pointer), room in zip(gpus, rooms, strict=True)
        }

    monkeypatch.setattr(loading, "find_devices", with_less_memory)
    path = tiny_model(tmp_path / "model.gguf", architecture, hollow=True, layers=8, **MIDDLING)
    options = LoadOptions(context=8192, rpc_servers=servers, **choices)
    made = plan(read_model(path), options, list(with_less_memory(servers)))
    assert (made.verdict, len(made.devices), 0 < made.experts_on_cpu < 8) == outcome
    info, buffers = load(path, options)
    for name, predicted in info.memory.items():
        real = sum(size for (device, _), size in buffers.items() if device == name)
        assert predicted == pytest.approx(real, rel=0.1, abs=2 * MB), name
