"""The memory of an app and its helper over 1,000 requests, half of them cancelled at random.

Run: python -m benchmarks.soak [MODEL.gguf]
"""

import asyncio
import random
import sys
import tempfile
from pathlib import Path

import psutil

from benchmarks.peers.work import notes
from inglenook_engine import Connector, Request, Sampling, Turn
from inglenook_engine.options import DiskCache
from tests.support.real_models import SMALL, cached_model

choose = random.Random(0)


async def one(connector, number):
    turns = (Turn("system", "Be brief."), Turn("user", notes(number, choose.randrange(12))[:40]))
    request = Request(messages=turns, sampling=Sampling(max_tokens=4), chat=str(number))
    async with await connector.submit(request) as generation:
        await (asyncio.sleep(choose.random() / 4) if number % 2 else generation.result())
    await generation.result()


async def main(path, scratch):
    disk = DiskCache(scratch, 10**8)
    async with Connector.for_file(path, helper_process=True, disk_cache=disk) as connector:
        family = [psutil.Process(), *psutil.Process().children()]
        sizes = []
        for done in range(4, 1001, 4):
            await asyncio.gather(*(one(connector, done - back) for back in range(4)))
            if done % 200 == 0:
                sizes.append(sum(each.memory_info().rss for each in family) / 2**20)
                print(f"{done} requests: {sizes[-1]:.1f} MiB", flush=True)
        print(f"{connector.status.metrics.value.cancellations} cancelled")
        print(f"last over first: {sizes[-1] / sizes[0]:.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        model = Path(sys.argv[1]) if sys.argv[1:] else cached_model(SMALL, "Q8_0")
        asyncio.run(main(model, Path(folder)))
