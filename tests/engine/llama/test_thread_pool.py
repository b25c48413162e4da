import os
import subprocess
import sys

import pytest

from inglenook_engine import LoadOptions, Sampling
from inglenook_engine.batching.model import Chunk
from inglenook_engine.batching.step_timer import StepTimer
from inglenook_engine.llama import thread_pool
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.thread_tuner import ThreadTuner
from tests.support.scripted import asking
from tests.support.stepping import Stepper
from tests.support.tiny_models import ARCHITECTURES, tiny_model


def logprobs(path, monkeypatch, counts, words):
    """Those of a greedy reply, while the tuner gives each step the next of `counts` in turn."""
    steps = iter(counts * 1000)
    monkeypatch.setattr(ThreadTuner, "choose", lambda *_: next(steps))
    monkeypatch.setattr(StepTimer, "chunk_size", lambda *_, **__: 256)
    request = asking("tell " * words, Sampling(temperature=0, max_tokens=6), logprobs=3)
    with Stepper(LlamaLoader(path, LoadOptions(devices=(), context=1024))) as engine:
        engine.run(request)
    found = [each for event in engine.events[0] for each in getattr(event, "logprobs", ())]
    assert found
    return found


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_tuners_choices_change_no_probability(architecture, tmp_path, monkeypatch):
    path = tiny_model(tmp_path / "m.gguf", architecture, layers=2)
    assert logprobs(path, monkeypatch, [1], 120) == logprobs(path, monkeypatch, [3, 2, 1], 120)


def test_the_number_of_threads_changes_no_probability_at_q8_0(real_model, monkeypatch):
    one = logprobs(real_model, monkeypatch, [1], 40)
    assert one == logprobs(real_model, monkeypatch, [3, 2], 40)


def test_a_reply_that_must_repeat_keeps_one_count_where_attention_is_split_among_threads(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("LLAMA_KV_ROWS_DISABLE", "1")  # As with Vulkan.
    path = tiny_model(tmp_path / "m.gguf", layers=2)
    assert logprobs(path, monkeypatch, [1], 120) == logprobs(path, monkeypatch, [3], 120)


def test_a_pool_is_freed_only_when_no_context_can_touch_it(tmp_path, monkeypatch):
    loader = LlamaLoader(tiny_model(tmp_path / "m.gguf"), LoadOptions(devices=(), context=256))
    monkeypatch.delattr(thread_pool._local, "pool", raising=False)
    with Stepper(loader) as one, Stepper(loader) as other:
        pools = []
        for position, (engine, count) in enumerate([(one, 2), (other, 2), (one, 1), (other, 1)]):
            engine.model.set_threads(count)
            assert engine.model.decode([Chunk(0, position // 2, [65], 1)]) == "done"
            pools.append(len(thread_pool._local.pool._pools))
    assert pools == [1, 1, 2, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="only the Linux builds have OpenMP")
@pytest.mark.parametrize(
    ("variables", "spins"),
    [({}, "30000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "passive"}, "0")],
)
def test_openmp_spins_briefly_unless_the_user_says_otherwise(variables, spins):
    clean = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    shown = subprocess.run(
        [sys.executable, "-c", "import inglenook_engine.llama.runtime"],
        env=clean | variables | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"GOMP_SPINCOUNT = '{spins}'" in shown.stderr
