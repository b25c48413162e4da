"""The size of prefill chunks, on modelled devices."""

import random

import pytest

from inglenook_engine.batching.model import Capabilities
from inglenook_engine.batching.step_timer import StepTimer


def timer_for(interruptible=False):
    return StepTimer(
        Capabilities(max_sequences=1, max_batch=512, max_outputs=16, interruptible=interruptible)
    )


def partly_offloaded(upload):
    """Small batches run the CPU's layers on the CPU. Large ones upload them to the GPU."""
    return lambda tokens: 0.07 + 0.012 * tokens if tokens < 32 else upload + 0.0006 * tokens


def read(timer, cost, tokens, while_decoding=False, seed=0):
    """Each chunk's size and time, give or take 5%."""
    noise, chunks = random.Random(seed), []
    while tokens:
        size = min(tokens, timer.chunk_size(while_decoding))
        chunks.append((size, cost(size) * noise.uniform(0.95, 1.05)))
        timer.record(*chunks[-1])
        tokens -= size
    return chunks


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("upload", [0.15, 0.4, 2.0])
def test_a_model_that_partly_fits_reads_in_full_batches(upload, seed):
    timer, cost = timer_for(), partly_offloaded(upload)
    first = read(timer, cost, 8000, seed=seed)
    assert sum(seconds for _, seconds in first) < 1.3 * cost(512) * 8000 / 512
    assert [size for size, _ in read(timer, cost, 2048, seed=seed)] == [512] * 4


def test_a_model_that_partly_fits_keeps_a_replys_pauses_short():
    timer, cost = timer_for(), partly_offloaded(0.4)
    timer.record(1, cost(1))
    read(timer, cost, 4000)
    assert max(seconds for _, seconds in read(timer, cost, 400, while_decoding=True)) < 0.3


@pytest.mark.parametrize(
    ("interruptible", "token_seconds", "longest"), [(False, 0.001, 0.3), (True, 0.008, 1.7)]
)
def test_a_slow_first_batch_is_not_taken_for_a_fixed_cost(interruptible, token_seconds, longest):
    timer = timer_for(interruptible)
    timer.record(32, 3.0)
    chunks = read(timer, lambda tokens: token_seconds * (10 + tokens), 6000)
    assert max(seconds for _, seconds in chunks) < 1.5 * longest
    assert longest / 2 < chunks[-2][1] < longest


def test_chunks_shrink_as_a_long_chat_makes_tokens_dearer():
    timer = timer_for()
    for token_seconds in (0.0004, 0.0006, 0.001, 0.0015, 0.002):
        chunks = read(timer, lambda tokens, each=token_seconds: 0.015 + each * tokens, 2048)
        assert chunks[-2][1] < 0.3
