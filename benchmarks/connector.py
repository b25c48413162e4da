"""Tokens a second through the connector and the helper process, over a bare decode loop's.

Run: python -m benchmarks.connector [MODEL.gguf]
"""

import asyncio
import ctypes
import functools
import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import inglenook_engine.llama  # noqa: F401  # It sets OpenMP's variables, which llama_cpp reads.

# isort: split
import llama_cpp

from inglenook_engine import Connector, Request, Sampling
from inglenook_engine.cores import usable_cores
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.options import LiveSettings
from tests.support.real_models import SMALL, cached_model

PROMPT = "Once upon a time, in a small village by the sea, there lived"
TOKENS = 160
ROUNDS = 15
SAMPLING = Sampling(temperature=0, max_tokens=TOKENS)


@functools.cache
def loaded(path):
    model = LlamaLoader(path)(lambda _: True)
    llama_cpp.llama_set_n_threads(model._context, usable_cores(), usable_cores())
    return model


def bare_loop(path):
    """llama.cpp's calls and nothing else, on a context made just as the connector's is."""
    model = loaded(path)
    context, batch = model._context, model._batch
    sampler = llama_cpp.llama_sampler_init_greedy()
    model.rewind(0, 0)
    tokens, position, began = model.vocabulary.tokenize(PROMPT), 0, None
    for _ in range(TOKENS):
        llama_cpp.llama_batch_ext_clear(batch)
        for token in tokens:
            row = llama_cpp.llama_batch_ext_add_token(batch, 0, token)
            llama_cpp.llama_batch_ext_set_pos(batch, row, ctypes.byref(ctypes.c_int32(position)))
            position += 1
        llama_cpp.llama_batch_ext_set_output_logits(batch, row, True)
        llama_cpp.llama_process(context, llama_cpp.LLAMA_PROCESS_TYPE_DECODE, batch)
        tokens = [llama_cpp.llama_sampler_sample(sampler, context, row)]
        began = began or time.monotonic()
    llama_cpp.llama_sampler_free(sampler)
    return (TOKENS - 1) / (time.monotonic() - began)


async def through(connector):
    async with await connector.submit(Request(raw_prompt=PROMPT, sampling=SAMPLING)) as generation:
        async for _ in generation:
            pass
    assert generation.final.completion_tokens == TOKENS
    return generation.final.tokens_per_second


async def main(path, apart):
    """The bare loop runs `apart`: OpenMP slows down when two threads of a process have used it."""
    async with (
        Connector.for_file(path) as thread,
        Connector.for_file(path, helper_process=True) as helper,
    ):
        for connector in (thread, helper):
            connector.configure(LiveSettings(speculate=False))
        rounds = []
        for _ in range(ROUNDS):
            bare = await asyncio.wrap_future(apart.submit(bare_loop, path))
            rounds.append((bare, await through(thread), await through(helper)))
        info = await thread.describe()
    print(f"{path.name}, {info.gpu_layers} layers on a GPU, {usable_cores()} threads")
    print(f"bare loop: {statistics.median(each[0] for each in rounds):.1f} tokens a second")
    for name, over, under in [("connector over bare loop", 1, 0), ("helper over thread", 2, 1)]:
        print(f"{name}: {statistics.median(each[over] / each[under] for each in rounds):.3f}")


if __name__ == "__main__":
    path = Path(sys.argv[1]) if sys.argv[1:] else cached_model(SMALL, "Q8_0")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        asyncio.run(main(path, process))
