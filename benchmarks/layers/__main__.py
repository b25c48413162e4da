"""The layers that fit cards of 8, 12 and 24 GB: Inglenook's plan beside `llama-fit-params`.

    python -m benchmarks.layers --fit-params PATH

Both get the same sparse file, context, number of sequences and bytes on the GPU. llama.cpp is
given an RPC device, with a margin that leaves those bytes, so this computer needs 24 GB of memory.
"""

import argparse
import re
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import psutil

from benchmarks.layers.shapes import MODELS, write_sparse
from inglenook_engine.options import Device, LoadOptions
from inglenook_engine.weights import estimate
from inglenook_engine.weights.fit import margin, plan
from inglenook_engine.weights.header import Header, read_model
from tests.support.rpc_server import rpc_server

MIB, GIB = 2**20, 2**30
CARDS, CONTEXTS = (8, 12, 24), (8192, 32_768)
Layers = tuple[int, int]
"""The layers on the GPU, and how many of those are whole, with all of their experts."""


def ours(header: Header, context: int, card: Device) -> Layers:
    cpu = Device("CPU", "", "cpu", 128 * GIB, 128 * GIB)
    made = plan(header, LoadOptions(context=context), [cpu, card])
    on_gpu = range(made.layers - made.gpu_layers, made.layers)
    return len(on_gpu), sum(number >= made.experts_on_cpu for number in on_gpu)


def theirs(
    program: Path, address: str, path: Path, header: Header, context: int, room: int
) -> Layers:
    sequences = estimate.WINDOW_SEQUENCES if estimate.window_cells(header) else estimate.SEQUENCES
    if header.count("ssm.state_size"):
        sequences = estimate.RECURRENT_SEQUENCES
    # The RPC server offers this CPU, and reports all of its memory as free.
    unused = (psutil.virtual_memory().total - room) // MIB
    if unused < 0:
        raise SystemExit("This computer has too little memory to stand in for that card.")
    options = {"-m": path, "--rpc": address, "-c": context, "-np": sequences, "-fitt": unused}
    command = [str(part) for pair in options.items() for part in pair]
    done = subprocess.run([program, *command], capture_output=True, text=True, check=False)
    if not (found := re.search(r"-ngl (-?\d+)", done.stdout)):
        raise SystemExit(f"{program} failed:\n{done.stderr[-2000:]}")
    layers = header.count("block_count") + 1
    count = layers if int(found[1]) < 0 else min(int(found[1]), layers)
    split = {int(number) for number in re.findall(r"blk\\\.(\d+)", done.stdout)}
    return count, len(set(range(layers - count, layers)) - split)


def shown(layers: Layers) -> str:
    return str(layers[0]) if layers[0] == layers[1] else f"{layers[0]} ({layers[1]})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit-params", type=Path, default=Path("llama-fit-params"))
    parser.add_argument("--model", action="append", choices=MODELS)
    arguments = parser.parse_args()
    cases = list(product(CARDS, CONTEXTS))
    titles = [f"{card} GB, {context // 1024}k" for card, context in cases]
    print("| Model | Layers |", " | ".join(titles), "|\n" + "|---" * (len(cases) + 2) + "|")
    misses = 0
    with tempfile.TemporaryDirectory() as folder, rpc_server() as (address, _):
        for title in arguments.model or MODELS:
            header = read_model(path := write_sparse(title, Path(folder) / "sparse.gguf"))
            cells = []
            for size, context in cases:
                card = Device("GPU", "", "gpu", size * GIB, size * GIB)
                room = card.free - margin(card)
                own = ours(header, context, card)
                peer = theirs(arguments.fit_params, address, path, header, context, room)
                misses += (missed := own[0] < peer[0] or own[1] < peer[1])
                cell = f"{shown(own)} : {shown(peer)}"
                cells.append(f"**{cell}**" if missed else cell)
            layers = header.count("block_count") + 1
            print(f"| {title} | {layers} |", " | ".join(cells), "|", flush=True)
    print(f"\nInglenook : llama-fit-params. Whole layers in brackets. Fewer in {misses} cases.")


if __name__ == "__main__":
    main()
