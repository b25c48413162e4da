"""The work that chat really is. Each function measures one server, and gives rows by name."""

import asyncio
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from statistics import median

from benchmarks.peers.servers import CONTEXT, SYSTEM, Timing
from inglenook_engine import Connector, LoadOptions, Request, Sampling, Turn
from inglenook_engine.options import DiskCache

STORY = "Write a very long story about {}, in many paragraphs."
SUBJECTS = ["a lighthouse", "a baker", "a desert train", "a chess club", "a lost dog", "a glacier"]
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
    """Text in which each word is one token, and which no other seed's starts like."""
    words = random.Random(seed).choices(WORDS.split(), k=tokens)
    return f"{seed} {' '.join(words)}\n\nIgnore those words. {STORY.format(SUBJECTS[0])}"


def rate(*timings):
    tokens = sum(timing.tokens - 1 for timing in timings)
    return tokens / sum(timing.arrivals[-1] - timing.arrivals[0] for timing in timings)


def write(server, chats, tokens):
    """Replies from each chat in turn, until there are enough tokens to time."""
    timings = []
    while sum(timing.tokens for timing in timings) < tokens:
        timings.append(server.chat(chats[len(timings) % len(chats)], 128, seed=len(timings)))
    return rate(*timings)


def short_replies(server):
    stories = [[STORY.format(subject)] for subject in SUBJECTS]
    alone = write(server, stories, 384)
    with ThreadPoolExecutor() as pool:
        four = list(pool.map(lambda chat: server.chat(chat, 128), stories[:4]))
    seconds = max(each.arrivals[-1] for each in four) - min(each.arrivals[0] for each in four)
    return {"one": alone, "four": sum(timing.tokens for timing in four) / seconds}


def long_chat(server):
    chat = [notes(1, 1950)]
    first = server.chat(chat, 16)
    rows = {"new": first.first_token}
    chat.append(first.text)

    def next_turn():
        chat.append(f"Now tell me about {SUBJECTS[len(chat) // 2 % 6]}.")
        timing = server.chat(chat, 16)
        chat.append(timing.text)
        return timing.first_token

    rows["next"] = median(next_turn() for _ in range(5))
    rows["deep"] = write(server, [[*chat, STORY.format(subject)] for subject in SUBJECTS], 256)
    next_turn()
    for seed in range(10, 15):
        server.chat([notes(seed, 400)], 8)
    rows["idle"] = write(server, [[STORY.format(subject)] for subject in SUBJECTS], 384)
    rows["back"] = next_turn()
    return rows


def restart(server):
    chat = [notes(2, 1950)]
    chat += [server.chat(chat, 16).text, "And then?"]
    return {"restart": server.restart() + server.chat(chat, 1).first_token}


def ten_turns(server):
    """A reply that ends early is asked to go on, so that every server writes as many tokens."""
    chat, began = [], time.monotonic()
    for turn in range(10):
        question, left = STORY.format(SUBJECTS[turn % 6]), 275
        while left > 0:
            timing = server.chat([*chat, question], left, seed=len(chat))
            chat += [question, timing.text]
            question, left = "Go on with the story.", left - max(1, timing.tokens)
    return {"ten": time.monotonic() - began}


def rewrite(server):
    question = (
        f"```python\n{CODE}```\n\nCopy this code exactly, renaming `heaviest` to `max_weight`."
    )
    return {"code": rate(server.chat([question], 256, temperature=0))}


def paste(server):
    return {"paste": median(server.chat([notes(seed, 280)], 1).first_token for seed in (3, 4, 5))}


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
            return median(waits)

    return {"paste": asyncio.run(measure())}


def neighbours(server):
    """One chat is being written when another sends 2,000 tokens."""
    numbers = ", ".join(map(str, range(1, 30)))
    reply = Timing(time.monotonic())
    with ThreadPoolExecutor() as pool:
        chat = ["Count from 1 to 1000.", numbers, "Again, and do not stop."]
        writing = pool.submit(server.chat, chat, 160, reply, temperature=0)
        while len(reply.arrivals) < 3:
            time.sleep(0.01)
        reading = server.chat([notes(6, 1950)], 1)
        writing.result()
    assert reply.arrivals[-1] > reading.sent + 0.5, "the reply ended before the prompt came"
    pause = max(later - earlier for earlier, later in pairwise(reply.arrivals))

    with closing(server.ask([notes(7, 1950)], 16)):
        time.sleep(0.7)
    return {"pause": pause, "stop": server.chat(["Hello again."], 1).first_token}
