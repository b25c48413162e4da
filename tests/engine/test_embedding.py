"""Vectors from a converted BERT, held against those that transformers gave."""

import asyncio
import json
import math
import threading
from pathlib import Path

import pytest

from inglenook_engine import Connector, InglenookError, RefusedError, UnavailableError
from inglenook_engine.llama.embedding import LlamaEmbedder
from inglenook_engine.options import LiveSettings
from inglenook_engine.status import QueueDepth
from tests.support.scripted import Script, asking
from tests.support.tiny_models import tiny_model
from tests.support.waiting import until

CASES = json.loads((Path(__file__).parents[1] / "reference" / "minilm.json").read_bytes())["cases"]


def cosine(first, second):
    product = sum(a * b for a, b in zip(first, second, strict=True))
    return product / math.hypot(*first) / math.hypot(*second)


@pytest.fixture
async def embedder(real_embedder):
    async with Connector.for_file(real_embedder) as connector:
        yield connector


@pytest.mark.parametrize("helper_process", [False, True])
async def test_vectors_match_the_reference(real_embedder, helper_process):
    async with Connector.for_file(real_embedder, helper_process=helper_process) as connector:
        found = await connector.embed([case["text"] for case in CASES])
    for case, embedding in zip(CASES, found, strict=True):
        assert embedding.tokens == len(case["tokens"])
        assert cosine(embedding.vector, case["embedding"]) >= 0.999
        assert math.hypot(*embedding.vector) == pytest.approx(1)


async def test_a_text_has_the_same_vector_in_any_company(embedder):
    texts = [f"Clause {number} " + "is long " * (number % 7) for number in range(70)]
    together = await embedder.embed(texts)
    for number in (0, 33, 69):
        [alone] = await embedder.embed([texts[number]])
        assert cosine(alone.vector, together[number].vector) > 0.9999


async def test_a_text_is_cut_at_the_trained_length(embedder):
    long, exact, empty = await embedder.embed(["word " * 50_000, "word " * 510, ""])
    assert (long.tokens, exact.tokens, empty.tokens) == (512, 512, 2)
    assert cosine(long.vector, exact.vector) > 0.9999


async def test_a_spelt_marker_is_text(embedder):
    [found] = await embedder.embed(["[SEP]"])
    assert found.tokens == len(["[CLS]", "[", "sep", "]", "[SEP]"])


async def test_a_long_job_lets_others_in_and_can_be_cancelled(embedder):
    long = asyncio.ensure_future(embedder.embed(["A short text."] * 1_000_000))
    await until(lambda: embedder.status.queue.value.running)
    assert len(await embedder.embed(["Mine"])) == 1
    long.cancel()
    await until(lambda: embedder.status.queue.value == QueueDepth())


async def test_unloading_waits_only_for_the_batch_that_is_under_way(embedder, monkeypatch):
    batches, stopping = [], threading.Event()

    def pool(_, texts):
        batches.append(texts)
        assert stopping.wait(30)
        return [[1.0]] * len(texts)

    monkeypatch.setattr(LlamaEmbedder, "pool", pool)
    job = asyncio.ensure_future(embedder.embed(["a " * 500] * 8))
    await until(lambda: batches)
    stopped = embedder.stop()
    stopping.set()
    await stopped
    with pytest.raises(UnavailableError):
        await job
    assert len(batches) == 1


async def test_callers_past_the_queues_limit_are_refused(embedder):
    embedder.configure(LiveSettings(queue_limit=1))
    found = await asyncio.gather(*(embedder.embed(["a"]) for _ in range(3)), return_exceptions=True)
    assert [type(each) for each in found] == [list, list, RefusedError]


async def test_each_kind_of_model_refuses_the_others_work(embedder):
    with pytest.raises(InglenookError, match="is an embedding model"):
        await (await embedder.submit(asking("Hello"))).result()
    async with Script().connector() as chat:
        with pytest.raises(InglenookError, match="not an embedding model"):
            await chat.embed(["Hello"])


async def test_a_decoder_that_pools_by_its_last_token_embeds_too(tmp_path):
    tiny_model(tmp_path / "tiny.gguf", "llama", metadata={"llama.pooling_type": 3})
    async with Connector.for_file(tmp_path / "tiny.gguf") as connector:
        first, other = await connector.embed(["one two", "three"])
        [again] = await connector.embed(["one two"])
    assert cosine(first.vector, again.vector) > 0.999 > cosine(first.vector, other.vector)
