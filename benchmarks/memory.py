"""Predicted memory, beside llama.cpp's own buffers and what the process really gains.

python -m benchmarks.memory                   both SmolLM2 models, at 2k and 8k of context
python -m benchmarks.memory MODEL.gguf ...    these files

Each row is a fresh process that loads the model on the CPU and fills its whole context.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil

from inglenook_engine.batching.model import Chunk
from inglenook_engine.llama import runtime
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.options import LoadOptions

MB = 2**20


def read(model, count):
    for start in range(0, count, model.capabilities.max_batch):
        tokens = [
            32 + n % 95 for n in range(start, min(start + model.capabilities.max_batch, count))
        ]
        if (outcome := model.decode([Chunk(0, start, tokens, 1)])) != "done":
            raise RuntimeError(f"reading token {start} of {count} gave {outcome!r}")


def measure(path, context):
    runtime.start()
    process = psutil.Process()
    before = process.memory_info().rss
    with closing(
        LlamaLoader(path, LoadOptions(context=context, devices=()))(lambda _: True)
    ) as model:
        model.set_threads(psutil.cpu_count(logical=False) or 1)
        read(model, context)
        gained = process.memory_info().rss - before
        return model.info.predicted_bytes, model.info.measured_bytes, gained


def smollm2():
    from tests.support.real_models import cached_model

    return [cached_model(f"HuggingFaceTB/SmolLM2-{n}-Instruct", "Q8_0") for n in ("135M", "360M")]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--context", type=int, action="append")
    arguments = parser.parse_args()
    print("| Model | Context | Predicted MiB | Buffers MiB | Ratio | Resident MiB | Ratio |")
    print("|---|---|---|---|---|---|---|")
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
        for path in arguments.models or smollm2():
            for context in arguments.context or (2048, 8192):
                predicted, buffers, gained = pool.submit(measure, path, context).result()
                print(
                    f"| {path.stem} | {context:,} | {predicted / MB:.1f} "
                    f"| {buffers / MB:.1f} | {predicted / buffers:.3f} "
                    f"| {gained / MB:.1f} | {predicted / gained:.3f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
