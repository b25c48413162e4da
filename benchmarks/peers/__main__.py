"""Runs `inglenook serve`, llama-server and Ollama by turns, on the same file. Linux only."""

import argparse
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from benchmarks.peers import report, work
from benchmarks.peers.servers import Inglenook, LlamaServer, Ollama, SavedSlots
from tests.support.real_models import cached_model

PARTS = ["short_replies", "long_chat", "ten_turns", "rewrite", "paste", "neighbours", "restart"]
OURS = {"paste": "paste_read_ahead"}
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
    results = {name: defaultdict(list) for name in contenders}
    folders, servers = (scratch / str(number) for number in count()), {}
    with ExitStack() as running:
        for name, (kind, flags, _) in contenders.items():
            program = arguments.ollama if kind is Ollama else arguments.llama_server
            servers[name] = running.enter_context(kind(program, model, next(folders), *flags))
        for part in (part for part in PARTS if part in (arguments.only or PARTS)):
            works = {
                name: getattr(work, OURS.get(part, part) if name == "ours" else part)(server)
                for name, server in servers.items()
                if part in contenders[name][2]
            }
            for name, (row, sample) in in_turns(works):
                if row:
                    results[name][row].append(sample)
                    print(f"{row:8}{sample:10.3f}  {name}", file=sys.stderr, flush=True)
    for name, server in servers.items():
        if name not in TUNED:
            with type(server)(server.program, None, next(folders)) as idle:
                pass
            results[name]["memory"].append(server.peak - idle.peak)
    return results


def in_turns(works):
    """Advance each generator in turn, back and forth, so that drift in speed affects all alike."""
    names = list(works)
    while names:
        for name in names.copy():
            if step := next(works[name], None):
                yield name, step
            else:
                names.remove(name)
        names.reverse()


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
