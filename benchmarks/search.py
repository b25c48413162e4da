"""Time searches over 200,000 messages, and over a tenth as many.

python -m benchmarks.search [--messages N]
"""

import argparse
import asyncio
import statistics
import tempfile
import time

from benchmarks.history import Prose, fill, folders_at, open_history
from inglenook.chats.store.database import history_path

WORDS = Prose(0).words
SEARCHES = {
    "a rare word": WORDS[20_000],
    "the commonest word": "the",
    "three common words": "the and that",
    "a common and a rare word": f"the {WORDS[20_000]}",
    "the first three letters": WORDS[100][:3],
    "one letter": "a",
    "symbols": "C++",
    "without its accent": "cafe",
    "two Japanese characters": "東京",
    "common terms, never adjacent": "the.of.and.the.of",
    "nothing": "zzzzzz",
}


async def measure(messages):
    with tempfile.TemporaryDirectory() as home:
        fill(home, messages // 20, 20)
        size = history_path(folders_at(home)).stat().st_size
        print(f"{messages:,} messages, {size / 1e6:.0f} MB on disk")
        chats = await open_history(home)
        results = {}
        for name, text in SEARCHES.items():
            times = []
            for _ in range(5):
                started = time.perf_counter()
                hits = await chats.search(text)
                times.append(time.perf_counter() - started)
            results[name] = statistics.median(times) * 1000, len(hits)
        await chats.close()
    return results


def main():
    parser = argparse.ArgumentParser(description="Time searches over a made-up history.")
    parser.add_argument("--messages", type=int, default=200_000)
    messages = parser.parse_args().messages
    tenth, full = asyncio.run(measure(messages // 10)), asyncio.run(measure(messages))
    print(f"{'':30}{'a tenth':>10}{'all':>10}{'ratio':>7}{'hits':>6}")
    for name, (took, hits) in full.items():
        small = tenth[name][0]
        print(f"{name:30}{small:7.1f} ms{took:7.1f} ms{took / small:7.1f}{hits:6}")


if __name__ == "__main__":
    main()
