"""Runs `inglenook serve`, llama-server and Ollama in turn, on the same file. Linux only."""

import argparse
import sys
import tempfile
from itertools import count
from pathlib import Path

from benchmarks.peers import report, work
from benchmarks.peers.servers import Inglenook, LlamaServer, Ollama, SavedSlots
from tests.real_models import cached_model

PARTS = ["short_replies", "long_chat", "ten_turns", "rewrite", "paste", "neighbours", "restart"]
TUNED = {
    "tuned `-fa off`": (LlamaServer, ["-fa", "off"], ["long_chat", "ten_turns"]),
    "tuned `--spec-default`": (LlamaServer, ["--spec-default"], ["rewrite"]),
    "tuned `-b 32`": (LlamaServer, ["-b", "32", "-ub", "32"], ["neighbours"]),
    "tuned saved slots": (SavedSlots, [], ["restart"]),
}


def measure(model, arguments, scratch):
    contenders = {"ours": (Inglenook, [], PARTS), "llama-server": (LlamaServer, [], PARTS)}
    if not arguments.defaults_only:
        contenders |= TUNED
    if arguments.ollama:
        contenders["ollama"] = (Ollama, [], PARTS)
    results, folders = {}, (scratch / str(number) for number in count())
    for name, (kind, flags, parts) in contenders.items():
        program = arguments.ollama if kind is Ollama else arguments.llama_server
        rows = results[name] = {}
        with kind(program, model, next(folders), *flags) as server:
            for part in (part for part in parts if part in (arguments.only or PARTS)):
                part = "paste_read_ahead" if (kind, part) == (Inglenook, "paste") else part
                rows |= (found := getattr(work, part)(server))
                print(name, found, file=sys.stderr, flush=True)
        if parts is PARTS:
            with kind(program, None, next(folders)) as idle:
                pass
            rows["memory"] = server.peak - idle.peak
    return results


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="both SmolLM2 models by default")
    parser.add_argument("--llama-server", type=Path, required=True, metavar="PROGRAM")
    parser.add_argument("--ollama", type=Path, metavar="PROGRAM")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--defaults-only", action="store_true", help="leave the tuned peers out")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    arguments = parser.parse_args()
    models = arguments.models or [
        cached_model(f"HuggingFaceTB/SmolLM2-{size}-Instruct", "Q8_0") for size in ("135M", "360M")
    ]
    results = {}
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            results[model.stem] = measure(model.resolve(), arguments, Path(scratch))
        print(f"\n{model.stem}\n\n{report.table(results[model.stem])}", flush=True)
    if arguments.chart:
        arguments.chart.write_text(report.chart(results), "utf-8")


main()
