"""A request with a seed, or at temperature 0, repeats its reply at the shipped defaults."""

import pytest
from msgspec.structs import replace

from inglenook_engine import Connector, Sampling
from inglenook_engine.drafting.costs import CostMeter, DraftCosts
from inglenook_engine.options import DiskCache
from tests.support.scripted import Script, asking
from tests.support.stepping import Stepper

SHORT = "What is the capital of France?"
LONGER = "The keeper lit the lamp at dusk, and wrote. " * 10 + "Tell a story."
"""Long enough that llama.cpp prefills it with other kernels than it decodes with."""
REPEATABLE = pytest.mark.parametrize(
    "sampling", [Sampling(seed=7), Sampling(temperature=0)], ids=["seed", "greedy"]
)


@REPEATABLE
@pytest.mark.parametrize("question", [SHORT, LONGER], ids=["short", "longer"])
async def test_a_request_repeats_on_an_idle_engine_at_q8_0(
    real_model, question, sampling, tmp_path
):
    request = asking(question, replace(sampling, max_tokens=12), logprobs=3)
    runs, cached = [], []
    async with Connector.for_file(real_model, disk_cache=DiskCache(tmp_path, 10**9)) as model:
        for _ in range(3):
            generation = await model.submit(request)
            reply = await generation.result()
            # Equal probabilities show that the text is not the same merely by luck.
            runs.append((reply.text, generation.logprobs))
            cached.append(reply.cached_tokens)
    assert cached == [0, reply.prompt_tokens - 1, reply.prompt_tokens - 1]
    assert reply.text
    assert runs[0] == runs[1] == runs[2]


def test_measured_time_does_not_choose_a_seeded_requests_drafts(monkeypatch):
    text = "".join(f"value_{number} = {number * 7919}\n" for number in range(8))

    def batch_sizes(cost):
        measured = DraftCosts(tuple(1 + cost * extra for extra in range(32)))
        monkeypatch.setattr(CostMeter, "costs", lambda _: measured)
        with Stepper(Script(reply=text)) as engine:
            engine.run(asking(text, Sampling(seed=7)))
        return [chunk.outputs for (chunk,) in engine.model.batches if chunk.outputs]

    assert batch_sizes(0.05) == batch_sizes(0.5)
    assert max(batch_sizes(0.5)) > 1


def test_a_greedy_request_that_is_sent_again_keeps_its_drafts_though_costs_changed(monkeypatch):
    text = "".join(f"value_{number} = {number * 7919}\n" for number in range(8))

    def batch_sizes(cost, prompt):
        measured = DraftCosts(tuple(1 + cost * extra for extra in range(32)))
        monkeypatch.setattr(CostMeter, "costs", lambda _: measured)
        engine.model.batches.clear()
        engine.run(asking(prompt, Sampling(temperature=0)))
        return [chunk.outputs for (chunk,) in engine.model.batches if chunk.outputs]

    with Stepper(Script(reply=text)) as engine:
        first = batch_sizes(0.05, text)
        assert max(first) > 1
        assert set(batch_sizes(2, f"Copy: {text}")) == {1}
        assert batch_sizes(2, text) == first
