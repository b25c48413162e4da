"""How faithfully tool calls are parsed: `python -m benchmarks.tool_calls [--templates FOLDER]`."""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

from canitoolcall.fixtures import load_families, load_fixtures

from benchmarks.tool_calls.cases import judge
from benchmarks.tool_calls.round_trip import round_trip, takes_tools


def report_templates(folder: Path) -> None:
    sources = {path.stem: path.read_text("utf-8") for path in sorted(folder.glob("*.jinja"))}
    results = {name: round_trip(text) for name, text in sources.items() if takes_tools(text)}
    failed = {name: result for name, result in results.items() if result[1]}
    for name, (call_format, fault) in failed.items():
        print(f"fails: {name} ({call_format}): {fault}")
    print(f"Templates that round-trip: {len(results) - len(failed)}/{len(results)}\n")


def report_cases(templates: Path | None) -> None:
    families = load_families()
    counts = defaultdict[str, Counter[str]](Counter)
    for case in load_fixtures():
        status, fault = judge(case, families[case.family], templates)
        counts[case.family][status] += 1
        if fault:
            print(f"fails: {case.id}: {fault}")
    print()
    total = sum(counts.values(), Counter[str]())
    for name, count in counts.items():
        print(f"{name:14} {count['pass'] + count['soft_pass']:3}/{count.total()}")
    print(
        f"{total['pass'] + total['soft_pass']} of {total.total()}"
        f" ({total['pass']} exactly, and {total['soft_pass']} that differ only in white space)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--templates",
        type=Path,
        help="llama.cpp's models/templates folder, to choose formats from and to round-trip",
    )
    templates = parser.parse_args().templates
    if templates:
        if not any(templates.glob("*.jinja")):
            parser.error(f"{templates} has no .jinja files")
        report_templates(templates)
    report_cases(templates)


if __name__ == "__main__":
    main()
