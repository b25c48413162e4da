"""The workloads that the servers are compared on.

Each is a generator that measures one server, and yields a row's name and a sample. The other
servers take their turns at every yield.
"""

import asyncio
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import count, pairwise

from benchmarks.peers.servers import CONTEXT, SYSTEM, Timing
from inglenook_engine import Connector, LoadOptions, Request, Sampling, Turn
from inglenook_engine.options import DiskCache

STORY = "Write a very long story about {}, in many paragraphs."
SUBJECTS = ["a lighthouse", "a baker", "a desert train", "a chess club", "a lost dog", "a glacier"]
TASKS = [
    "merges two sorted lists into one sorted list",
    "reads a CSV file and returns the average of each numeric column",
    "finds the shortest path between two nodes of a graph",
]
TOPICS = ["why the seasons change", "how bread rises", "the fall of the Roman Empire"]
WORDS = (
    "river stone window market letter garden winter engine forest table island doctor bridge "
    "summer castle paper mountain teacher candle village the of and to in a is was with for"
)
CODE = "".join(
    f"def {name}(items):\n    result = {start}\n    for item in items:\n"
    f"        if item.{field} is not None:\n            result = {step}\n    return result\n\n"
    for name, start, field, step in [
        ("total_price", "0", "price", "result + item.price * item.quantity"),
        ("heaviest", "0.0", "weight", "max(result, item.weight)"),
        ("all_labels", "[]", "label", "result + [item.label.strip().lower()]"),
        ("by_owner", "{}", "owner", "{**result, item.owner: item.serial_number}"),
        ("first_deadline", "LATEST", "deadline", "min(result, item.deadline)"),
    ]
)


def notes(seed, tokens):
    """Filler of one token for each word. Its start differs for each seed, so no cache helps."""
    words = random.Random(seed).choices(WORDS.split(), k=tokens)
    return f"{seed} {' '.join(words)}\n\nIgnore those words. {STORY.format(SUBJECTS[0])}"


def rate(*timings):
    tokens = sum(timing.tokens - 1 for timing in timings)
    return tokens / sum(timing.arrivals[-1] - timing.arrivals[0] for timing in timings)


def write_for(server, seconds, seeds, chat=()):
    """The rate over this many seconds of replies to new questions at the end of `chat`."""
    timings = []
    while seconds > 0:
        question = STORY.format(SUBJECTS[(seed := next(seeds)) % 6])
        timings.append(server.chat([*chat, question], 256, seconds=seconds, seed=seed))
        seconds -= timings[-1].arrivals[-1] - timings[-1].arrivals[0]
    return rate(*timings)


def writing(server, row, chat, samples):
    seeds = count()
    for _ in range(samples):
        yield row, write_for(server, 2.5, seeds, chat)


def one_reply(server):
    return writing(server, "one", [], 8)


def busy(server):
    """Writing beside a process in an endless loop, and from 2 s after that process ends."""
    seeds = count()
    for _ in range(3):
        yield "quiet", write_for(server, 2.5, seeds)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as load:
            try:
                slowed = write_for(server, 5, seeds)
            finally:
                load.kill()
        write_for(server, 2, seeds)
        recovered = write_for(server, 2.5, seeds)
        yield "busy", slowed
        yield "recovered", recovered


def drafts(server):
    """Text that repeats nothing in the chat, so that only a draft model can guess it."""
    for task, subject in zip(TASKS, TOPICS, strict=True):
        code = f"Write a Python function that {task}. Reply with the code only."
        prose = f"Explain {subject}, in a few paragraphs."
        yield "new_code", rate(server.chat([code], 96, temperature=0, seed=None))
        yield "prose", rate(server.chat([prose], 64, temperature=0, seed=None))
        yield "sampled", rate(server.chat([STORY.format(subject)], 64, seed=None))


def four_replies(server):
    stories = [[STORY.format(subject)] for subject in SUBJECTS[:4]]
    for seed in range(4):
        with ThreadPoolExecutor() as pool:
            four = list(pool.map(partial(server.chat, most=128, seed=seed), stories))
        seconds = max(each.arrivals[-1] for each in four) - min(each.sent for each in four)
        yield "four", sum(timing.tokens for timing in four) / seconds


def long_chat(server):
    for repeat in range(server.repeats):
        chat = [notes(100 + repeat, 1950)]
        first = server.chat(chat, 16)
        yield "new", first.first_token
    chat.append(first.text)

    def next_turn():
        chat.append(f"Now tell me about {SUBJECTS[len(chat) // 2 % 6]}.")
        timing = server.chat(chat, 16)
        chat.append(timing.text)
        return timing.first_token

    for _ in range(5):
        yield "next", next_turn()
    yield from writing(server, "deep", chat, 4)
    next_turn()
    for repeat in range(server.repeats):
        for other in range(5):
            server.chat([notes(10 + 5 * repeat + other, 400)], 8)
        yield None, None
        yield from writing(server, "idle", [], 2)
        yield "back", next_turn()
    with type(server)(server.program, None, server.folder / "idle") as idle:
        memory = server.peak_mib() - idle.peak_mib()
    yield "memory", memory


def restart(server):
    chat = [notes(2, 1950)]
    chat += [server.chat(chat, 16).text, "And then?"]
    yield "restart", server.restart() + server.chat(chat, 1).first_token


def ten_turns(server):
    """A reply that ends early is asked to go on, so that every server writes as many tokens."""
    chat = []
    for turn in range(10):
        question, left, began = STORY.format(SUBJECTS[turn % 6]), 275, time.monotonic()
        while left > 0:
            timing = server.chat([*chat, question], left, seed=len(chat))
            chat += [question, timing.text]
            question, left = "Go on with the story.", left - max(1, timing.tokens)
        yield "ten", time.monotonic() - began


def rewrite(server):
    for old, new in [("heaviest", "max_weight"), ("by_owner", "serials"), ("all_labels", "names")]:
        question = f"```python\n{CODE}```\n\nCopy this code exactly, renaming `{old}` to `{new}`."
        yield "code", rate(server.chat([question], 256, temperature=0))


def paste(server):
    for seed in (3, 4, 5):
        yield "paste", server.chat([notes(seed, 280)], 1).first_token


def paste_read_ahead(server):
    """Only a window knows the text before Send, so this goes through the connector."""

    async def measure():
        options, disk = LoadOptions(context=CONTEXT), DiskCache(server.folder / "ahead", 10**9)
        async with Connector.for_file(
            server.model, options, helper_process=True, disk_cache=disk
        ) as connector:
            waits = []
            for seed in (3, 4, 5):
                turns = Turn(**SYSTEM), Turn("user", notes(seed, 280))
                request = Request(messages=turns, sampling=Sampling(max_tokens=1), chat=str(seed))
                await connector.read_ahead(request)
                await asyncio.sleep(4)
                began = time.monotonic()
                await (await connector.submit(request)).result()
                waits.append(time.monotonic() - began)
            return waits

    for wait in asyncio.run(measure()):
        yield "paste", wait


def neighbours(server):
    """One chat is being written when another sends 2,000 tokens."""
    numbers = ", ".join(map(str, range(1, 30)))
    reply = Timing(time.monotonic())
    with ThreadPoolExecutor() as pool:
        chat = ["Count from 1 to 1000.", numbers, "Again, and do not stop."]
        written = pool.submit(server.chat, chat, 160, reply, temperature=0)
        while len(reply.arrivals) < 3:
            time.sleep(0.01)
        reading = server.chat([notes(6, 1950)], 1)
        written.result()
    assert reply.arrivals[-1] > reading.sent + 0.5, "the reply ended before the prompt came"
    yield "pause", max(later - earlier for earlier, later in pairwise(reply.arrivals))

    with closing(server.ask([notes(7, 1950)], 16)):
        time.sleep(0.7)
    yield "stop", server.chat(["Hello again."], 1).first_token
