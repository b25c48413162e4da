"""Tokens a second through the HTTP server, over those through the connector that it uses.

Run: python -m benchmarks.http [MODEL.gguf] [--rounds N]

The client is this process too, and only drains its socket: a real client's own work is not counted.
"""

import argparse
import asyncio
import json
import os
import statistics
import tempfile
import time
from urllib.parse import urlsplit

from inglenook.folders import Folders
from inglenook.models.engine_host import EngineHost
from inglenook.models.library import Library
from inglenook.models.loaded import LoadedModels
from inglenook.server.core.served_models import ServedModels
from inglenook.server.listening import listening
from inglenook.settings import ServerSettings, SettingsFile
from inglenook_engine import Request, Sampling
from inglenook_engine.options import LiveSettings
from tests.support.real_models import SMALL, cached_model

PROMPT = "Once upon a time, in a small village by the sea, there lived"
TOKENS = 160


async def direct(connector):
    request = Request(raw_prompt=PROMPT, sampling=Sampling(temperature=0, max_tokens=TOKENS))
    return (await (await connector.submit(request)).result()).completion_tokens


async def streamed(address):
    fields = {"prompt": PROMPT, "temperature": 0, "max_tokens": TOKENS, "stream": True}
    body = json.dumps({**fields, "stream_options": {"include_usage": True}})
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    head = "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
    lines = (await reader.read()).splitlines()
    writer.close()
    last = [line for line in lines if line.startswith(b"data: {")][-1]
    return json.loads(last.removeprefix(b"data: "))["usage"]["completion_tokens"]


async def rate(ask, target, clients):
    began = time.perf_counter()
    tokens = await asyncio.gather(*(ask(target) for _ in range(clients)))
    return sum(tokens) / (time.perf_counter() - began)


async def compare(connector, address, clients, rounds):
    ways, pairs = [(direct, connector), (streamed, address)], []
    for number in range(rounds):
        # Each goes first in turn, so that a drift in the machine's speed favours neither.
        order = ways if number % 2 else ways[::-1]
        rates = {ask: await rate(ask, target, clients) for ask, target in order}
        pairs.append((rates[direct], rates[streamed]))
    ratios = sorted(http / plain for plain, http in pairs)
    print(
        f"{clients} at once: {statistics.median(plain for plain, _ in pairs):.1f} tokens a second; "
        f"HTTP over connector {statistics.median(ratios):.3f} ({ratios[0]:.3f} to {ratios[-1]:.3f})"
    )


async def main(path, rounds):
    folders = Folders.create()
    settings = SettingsFile(folders.data / "settings.json")
    settings.change(engine=LiveSettings(speculate=False))
    library = Library(folders, settings)
    name = (await library.find(path)).name
    models = LoadedModels(folders, settings, library, EngineHost())
    offered = ServedModels(settings, library, models, name)
    try:
        async with (
            listening(offered, ServerSettings(port=0), None) as address,
            models.use(name) as connector,
        ):
            await streamed(urlsplit(address))
            for clients in (1, 4):
                await compare(connector, urlsplit(address), clients, rounds)
    finally:
        await models.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--rounds", type=int, default=12)
    arguments = parser.parse_args()
    model = arguments.model or cached_model(SMALL, "Q8_0")
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"INGLENOOK_HOME": home, "INGLENOOK_OTHER_APPS": "0"}
        asyncio.run(main(model, arguments.rounds))
