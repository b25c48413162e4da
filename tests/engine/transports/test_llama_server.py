"""A remote model on llama.cpp's own server, if `llama-server` is on the PATH."""

import json
import shutil
import subprocess
import time

import httpx2
import psutil
import pytest

from inglenook_engine import Request, Sampling, Text, Turn, UnavailableError
from inglenook_engine.errors import PromptTooLongError
from tests.support.scripted import asking
from tests.support.serving import remote_connector

pytestmark = pytest.mark.skipif(not shutil.which("llama-server"), reason="no llama-server on PATH")
GREEDY = Sampling(temperature=0, max_tokens=7)
QUESTION = "What is the capital of France?"


@pytest.fixture(scope="module")
def server(real_model):
    options = "--host 127.0.0.1 --port 0 -c 512 -np 1 -t 1 --alias small --api-key sesame --offline"
    command = ["llama-server", "-m", real_model, *options.split()]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not (ports := [c.laddr.port for c in process.net_connections()]):
                assert process.poll() is None, "llama-server did not start"
                time.sleep(0.05)
            root = f"http://127.0.0.1:{ports[0]}"
            while httpx2.get(f"{root}/health", trust_env=False, timeout=60).status_code != 200:
                time.sleep(0.05)
            yield f"{root}/v1", process
        finally:
            process.kill()


@pytest.fixture
async def connector(server):
    async with remote_connector(server[0], "small", "sesame") as connector:
        yield connector


async def reply(connector, request):
    return await (await connector.submit(request)).result()


async def test_a_reply_has_its_counts_and_log_probabilities(connector):
    await reply(connector, asking(QUESTION, GREEDY))
    generation = await connector.submit(asking(QUESTION, GREEDY, logprobs=2))
    got = await generation.result()
    assert (got.text, got.finish_reason) == ("The capital of France is Paris.", "length")
    assert (got.prompt_tokens, got.cached_tokens, got.completion_tokens) == (37, 36, 7)
    assert b"".join(token.piece for token in generation.logprobs).decode() == got.text
    assert (await connector.describe()).context == 512


async def test_a_reply_is_continued_and_not_repeated(connector):
    turns = Turn("user", QUESTION), Turn("assistant", "The capital of France")
    got = await reply(
        connector, Request(messages=turns, sampling=Sampling(temperature=0, max_tokens=3))
    )
    assert got.text == " is Paris."
    raw = await reply(connector, Request(raw_prompt="The capital of France is", sampling=GREEDY))
    assert raw.text.startswith(" Paris")


async def test_a_schema_is_passed_on(connector):
    schema = {"properties": {"city": {"const": "Lyon"}}, "required": ["city"]}
    schema |= {"type": "object", "additionalProperties": False}
    request = asking(
        QUESTION, Sampling(temperature=0), json_schema=json.dumps(schema), thinking=False
    )
    assert json.loads((await reply(connector, request)).text) == {"city": "Lyon"}


async def test_its_refusals_are_understood(server, connector):
    with pytest.raises(PromptTooLongError):
        await reply(connector, asking("word " * 600))
    with pytest.raises(UnavailableError, match="needs the right key"):
        async with remote_connector(server[0], "small", "wrong") as stranger:
            await reply(stranger, asking("Hi", GREEDY))


async def test_stop_frees_its_one_slot_and_its_death_keeps_the_text(server, connector):
    endless = Request(raw_prompt="1, 2, 3, 4, 5, 6,", sampling=Sampling(temperature=0))
    async for event in (stopped := await connector.submit(endless)):
        if isinstance(event, Text):
            stopped.cancel()
    assert stopped.final.reason == "cancelled"
    text = ""
    async for event in (cut := await connector.submit(endless)):
        if isinstance(event, Text) and (text := text + event.answer) == " 7":
            server[1].kill()
    assert text.startswith(" 7")
    with pytest.raises(UnavailableError, match="was lost"):
        await cut.result()
