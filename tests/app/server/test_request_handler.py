"""Clients that leave, a queue that fills, and a server that closes."""

import asyncio
import gc
import json
import logging
import os
import random
import weakref
from contextlib import suppress

import httpx2
import psutil
import pytest

from inglenook_engine.generation import Generation
from inglenook_engine.options import LiveSettings
from tests.support.serving import PLAIN, serving
from tests.support.waiting import until

pytestmark = pytest.mark.both_loops
SOAK_SECONDS = float(os.environ.get("INGLENOOK_SOAK_SECONDS", "2"))


def body(text, **fields):
    return {"model": "first", "messages": [{"role": "user", "content": text}], **fields}


def post(http, text, **fields):
    return asyncio.ensure_future(http.post("chat/completions", json=body(text, **fields)))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("phase", ["loading", "reading", "writing"])
async def test_hanging_up_cancels(http, served, phase, stream):
    script = served.script
    script.token_seconds = 0.001
    script.load_seconds = 100 * (phase == "loading")
    script.read_seconds = 100 * (phase == "reading")
    request = post(http, "forever", stream=stream, n=2)
    if phase == "loading":
        await until(lambda: served.models.status.value)
        request.cancel()
        await until(lambda: not served.models.status.value)
        assert not script.models
        return
    await until(lambda: script.models and (script.model.batches or script.model.decoding))
    request.cancel()
    await until(lambda: served.idle)
    assert (served.status.metrics.value.cancellations, script.model.samplers) == (2, 0)


async def test_a_full_queue_is_a_429_and_takes_no_part_of_a_request(http, served):
    served.script.token_seconds = 0.005
    served.settings.change(engine=LiveSettings(replies_at_once=1, queue_limit=1))
    running = post(http, "forever")
    await until(lambda: served.script.requests)
    refused = await post(http, "forever", stream=True, n=2)
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert refused.json()["error"]["type"] == "rate_limit_error"
    await until(lambda: not served.status.queue.value.waiting)
    running.cancel()
    await until(lambda: served.idle)


async def test_closing_tells_every_client_and_frees_the_port():
    async with httpx2.AsyncClient(**PLAIN) as http:
        async with serving() as served:
            http.base_url, served.script.token_seconds = served.address, 0.005
            whole, streamed = post(http, "forever"), post(http, "forever", stream=True)
            await until(
                lambda: len(served.script.requests) == 2 and served.script.model.batches[5:]
            )
        assert (await whole).status_code == 503
        assert "shutting down" in (await streamed).text.split("data: ")[-1]
    listening = [c.laddr.port for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert http.base_url.port not in listening


async def converse(port, text, stream):
    """A bare socket, so that what leaks can only be the server's."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        data = json.dumps(body(text, stream=stream)).encode()
        head = "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
        writer.write(f"{head}Content-Length: {len(data)}\r\n\r\n".encode())
        await asyncio.sleep(0.001)
        writer.write(data)
        answer = (await reader.read()).decode()
    finally:
        writer.transport.abort()
    assert answer.startswith("HTTP/1.1 200"), answer
    if not stream:
        return json.loads(answer.partition("\r\n\r\n")[2])["choices"][0]["message"]["content"]
    assert "data: [DONE]" in answer
    chunks = [json.loads(line[6:]) for line in answer.splitlines() if line.startswith("data: {")]
    return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)


async def test_32_clients_that_hang_up_at_random_lose_and_leak_nothing(served, caplog, monkeypatch):
    generations, make = weakref.WeakSet(), Generation.__init__
    monkeypatch.setattr(
        Generation, "__init__", lambda self, *given: generations.add(self) or make(self, *given)
    )
    caplog.set_level(logging.WARNING)
    served.script.token_seconds, served.script.read_seconds = 0.0005, 0.00001
    port, loop = httpx2.URL(served.address).port, asyncio.get_running_loop()
    assert await converse(port, "say:warm", True) == "warm"

    def held():
        return len(psutil.Process().net_connections()), len(asyncio.all_tasks())

    async def client(seed):
        chance, whole = random.Random(seed), 0
        while loop.time() < end:
            words, stream = f"{seed} {chance.getrandbits(48)}", chance.random() < 0.5
            if chance.random() < 0.5:
                assert await converse(port, f"say:{words}", stream) == words
                whole += 1
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(chance.random() ** 3 * 0.3):
                    await converse(port, "forever " + words * chance.randrange(20), stream)
        return whole

    await until(lambda: served.idle)
    before, end = held(), loop.time() + SOAK_SECONDS
    assert sum(await asyncio.gather(*map(client, range(32)))) > 0
    await until(lambda: served.idle)
    await until(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))
    gc.collect()
    assert not generations
    metrics = served.status.metrics.value
    assert (metrics.errors, metrics.engine_starts, served.script.model.samplers) == (0, 1, 0)
    assert metrics.cancellations > 0
    assert not caplog.records
