"""Fill a home with made-up chats, and time listing them and opening a long one.

python -m benchmarks.history                      the timings
python -m benchmarks.history --fill 10000 4       that many chats and messages in each,
                                                  added to the home that INGLENOOK_HOME names
"""

import argparse
import asyncio
import os
import random
import statistics
import tempfile
import time
import uuid
from contextlib import closing
from itertools import accumulate
from pathlib import Path

from inglenook.chats.chats import Chats
from inglenook.chats.records import Chat, Message, ReplyReport, plain_steps
from inglenook.chats.store.archive import Archive, save_archive
from inglenook.chats.store.database import history_path, open_database, transaction
from inglenook.folders import Folders
from inglenook.services import open_services
from inglenook.settings import Settings
from inglenook_engine.status import Watched

COMMON = "the of and to a in is that it for you with this as are on be can or there".split()  # noqa: SIM905
RARE = ("C++", "café", "東京に行きます", '"quoted"', "snake_case()")


class Prose:
    """Seeded text whose 30,000 words are as unevenly common as a real language's."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        syllables = [a + b for a in "bcdfghklmnprstvw" for b in "aeiou"]
        made = ("".join(self.random.choices(syllables, k=2 + n % 3)) for n in range(30_000))
        self.words = [*COMMON, *made]
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self.words) + 1)))

    def sentence(self, length):
        words = self.random.choices(self.words, cum_weights=self._weights, k=length)
        if self.random.random() < 0.005:
            words[length // 2] = self.random.choice(RARE)
        return " ".join(words) + "."

    def message(self, role):
        sentences = self.random.randint(1, 2) if role == "user" else self.random.randint(2, 12)
        return "".join(
            self.sentence(14) + ("\n\n" if n % 3 == 2 else " ") for n in range(sentences)
        ).strip()


def folders_at(home):
    return Folders(Path(home), Path(home) / "cache", Path(home) / "logs")


def fill(home, chats, messages, seed=0):
    """Add `chats` chats of `messages` messages each to a home. Returns their ids, newest last."""
    Path(home).mkdir(parents=True, exist_ok=True)
    prose, ids, now = Prose(seed), [], time.time()
    with closing(open_database(history_path(folders_at(home)))) as db, transaction(db):
        for age in reversed(range(chats)):
            when, written, parent = now - age * 3600, [], None
            for number in range(messages):
                role = "assistant" if number % 2 else "user"
                report = ReplyReport(
                    prompt_tokens=500, completion_tokens=120, tokens_per_second=40.0
                )
                message = Message(
                    id=uuid.uuid4().hex,
                    parent=parent,
                    role=role,
                    steps=plain_steps(prose.message(role)),
                    created=when,
                    report=report if number % 2 else None,
                )
                written.append(message)
                parent = message.id
            title = prose.sentence(4)[:-1]
            chat = Chat(id=uuid.uuid4().hex, title=title, created=when, updated=when, leaf=parent)
            save_archive(db, Archive(chat, written, []))
            ids.append(chat.id)
    return ids


async def open_history(home):
    """The chats service with no models, which is enough to list and search."""
    chats = Chats(folders_at(home), Watched(Settings()), None, None)
    await chats.open()
    return chats


async def time_listing(home, count):
    started = time.perf_counter()
    chats = await open_history(home)
    first = time.perf_counter() - started
    while len(chats.all.value) < count:
        await chats.all.after(chats.all.snapshot.version)
    whole = time.perf_counter() - started
    await chats.close()
    return first, whole


async def time_opening(home, chat):
    os.environ.update(INGLENOOK_HOME=str(home), INGLENOOK_OTHER_APPS="0")
    async with open_services() as services:
        started = time.perf_counter()
        conversation = await services.chats.open_chat(chat)
        first = time.perf_counter() - started
        await conversation.state.loaded()
        return first, time.perf_counter() - started


def report(name, runs, base):
    first, whole = (statistics.median(times) * 1000 for times in zip(*runs, strict=True))
    print(f"{name:28} first {first:6.1f} ms ({first / (base or first):.2f}x), all {whole:6.1f} ms")
    return base or first


async def measure(folder):
    base = None
    for count in (100, 1000, 10_000):
        home = Path(folder, f"list-{count}")
        fill(home, count, 2)
        runs = [await time_listing(home, count) for _ in range(9)]
        base = report(f"List {count:,} chats", runs, base)
    base, home = None, Path(folder, "open")
    for count, [chat] in [(count, fill(home, 1, count)) for count in (50, 500, 5000)]:
        runs = [await time_opening(home, chat) for _ in range(15)]
        base = report(f"Open {count:,} messages", runs, base)


def main():
    parser = argparse.ArgumentParser(description="Time the history, or fill a home with chats.")
    parser.add_argument("--fill", nargs=2, type=int, metavar=("CHATS", "MESSAGES"))
    if size := parser.parse_args().fill:
        if not os.environ.get("INGLENOOK_HOME"):
            parser.error("set INGLENOOK_HOME, so that your own history is not filled")
        fill(Folders.create().data, *size)
    else:
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(measure(folder))


if __name__ == "__main__":
    main()
