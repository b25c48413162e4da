"""Compares `inglenook serve` with llama-server on the same files, and prints a Markdown table."""

import argparse
import json
import sys
import time
from pathlib import Path

from benchmarks.peers import on_cpu, on_gpu, report
from tests.support.real_models import SMALL, cached_model


def compare_on_cpu(arguments):
    saved = arguments.results
    results = json.loads(saved.read_text("utf-8")) if saved and saved.exists() else {}
    small = (arguments.model or cached_model(SMALL, "Q8_0")).resolve()
    for part in arguments.only or on_cpu.PARTS:
        model, draft = small, None
        if part == "drafts":
            large = arguments.large or cached_model("HuggingFaceTB/SmolLM2-1.7B-Instruct", "Q4_K_M")
            model, draft = large.resolve(), small
        began = time.monotonic()
        for name, rows in on_cpu.measure(part, model, draft, arguments).items():
            results.setdefault(name, {}).update(rows)
        print(f"{part} took {time.monotonic() - began:.0f} s", file=sys.stderr)
        if saved:
            saved.write_text(json.dumps(results), "utf-8")
    print(report.table(results))
    if arguments.chart:
        arguments.chart.write_text(report.chart(results), "utf-8")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--llama-server", type=Path, required=True, metavar="PROGRAM")
    add = parser.add_argument_group("with trained models, on Linux").add_argument
    add("--model", type=Path, metavar="FILE", help="SmolLM2-135M at Q8_0 by default")
    add("--large", type=Path, metavar="FILE", help="what it drafts for: SmolLM2-1.7B at Q4_K_M")
    add("--ollama", type=Path, metavar="PROGRAM")
    add("--only", choices=on_cpu.PARTS, action="extend", nargs="+", help="the parts to run")
    add("--defaults-only", action="store_true", help="leave the tuned peers out")
    add("--results", type=Path, metavar="FILE.json", help="keeps the rows that are not run again")
    add("--chart", type=Path, metavar="FILE.svg")
    add = parser.add_argument_group("with random weights, and no network").add_argument
    add("--gpu", action="store_true", help="compare on this computer's GPU, within 8 minutes")
    add("--stand-in", action="store_true", help="try --gpu with small files on an RPC device")
    arguments = parser.parse_args()
    if arguments.gpu or arguments.stand_in:
        print(on_gpu.compare(arguments.llama_server, arguments.stand_in))
    else:
        compare_on_cpu(arguments)


if __name__ == "__main__":
    main()
