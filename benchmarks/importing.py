"""Import a made-up ChatGPT export, and one ten times its size, and compare their time and memory.

python -m benchmarks.importing            50 and 500 MB
python -m benchmarks.importing --mb 5     5 and 50 MB

It also times saving a draft beside the smaller import, as the window would.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.history import Prose
from inglenook.services import open_services
from inglenook.transfer.importing.job import ImportJob

MOST_TIME, MOST_MEMORY = 12, 1.5


def conversation(prose, when):
    mapping, parent = {}, None
    for number in range(2 * prose.random.randint(1, 15)):
        name, role = str(uuid.uuid4()), "assistant" if number % 2 else "user"
        message = {
            "id": name,
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": when + number,
            "update_time": None,
            "content": {"content_type": "text", "parts": [prose.message(role)]},
            "status": "finished_successfully",
            "end_turn": role == "assistant" or None,
            "weight": 1.0,
            "metadata": {"model_slug": "gpt-4o", "citations": []},
            "recipient": "all",
        }
        mapping[name], parent = {"id": name, "parent": parent, "message": message}, name
    return {
        "id": str(uuid.uuid4()),
        "title": prose.sentence(4),
        "create_time": when,
        "update_time": when + len(mapping),
        "current_node": parent,
        "mapping": mapping,
    }


def write_export(path, megabytes):
    """A zip that holds this much JSON. Returns how many chats that is."""
    prose, size, chats = Prose(0), 0, 0
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        while size < megabytes * 1e6:
            chat = json.dumps(conversation(prose, 1.7e9 + chats * 600))
            size += file.write((("," if chats else "[") + chat).encode())
            chats += 1
        file.write(b"]")
    return chats


def measure(export, home, chats):
    """The seconds and the peak resident bytes of `inglenook chats import`."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "inglenook", "chats", "import", export],
        env=os.environ | {"INGLENOOK_HOME": str(home)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    seconds, said = time.perf_counter() - began, process.communicate()[0].decode()
    if f"{chats:,} chats imported" not in said:
        sys.exit(f"The import went wrong: {said}")
    return seconds, peak


async def beside(export):
    async with open_services() as services:
        chat = services.chats.new()

        async def type_until(done):
            saves, stalls = [], []
            while not done():
                chat.state.set_draft(uuid.uuid4().hex)
                began = time.perf_counter()
                await services.chats.save()
                saves.append(time.perf_counter() - began)
                for _ in range(20):
                    began = time.perf_counter()
                    await asyncio.sleep(0.005)
                    stalls.append(time.perf_counter() - began - 0.005)
            return (
                f"a save takes {statistics.median(saves) * 1000:.0f} ms "
                f"(at worst {max(saves) * 1000:.0f}), "
                f"and the loop's longest stall is {max(stalls) * 1000:.0f} ms"
            )

        print("Idle:     ", await type_until(asyncio.create_task(asyncio.sleep(2)).done))
        job = asyncio.create_task(ImportJob(services.chats, [export]).run())
        print("Importing:", await type_until(job.done))
        await job


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mb", type=float, default=50, help="the size of the smaller export")
    small, results = parser.parse_args().mb, []
    with tempfile.TemporaryDirectory() as folder:
        for size in (small, small * 10):
            export = Path(folder, f"{size}.zip")
            chats = write_export(export, size)
            seconds, peak = measure(export, Path(folder, f"home-{size}"), chats)
            print(f"{size:g} MB, {chats:,} chats: {seconds:.1f} s, {peak / 1e6:.0f} MB of memory")
            results.append((seconds, peak))
        longer, larger = (big / little for little, big in zip(*results, strict=True))
        print(f"Time: {longer:.1f} times (at most {MOST_TIME})")
        print(f"Memory: {larger:.2f} times (at most {MOST_MEMORY})")
        os.environ["INGLENOOK_HOME"] = str(Path(folder, "beside"))
        asyncio.run(beside(Path(folder, f"{small}.zip")))
    sys.exit(longer > MOST_TIME or larger > MOST_MEMORY)


if __name__ == "__main__":
    main()
