"""/v1/embeddings, through OpenAI's own client."""

import asyncio

import openai
import pytest

from inglenook.models.engine_host import EngineHost
from inglenook_engine.status import QueueDepth
from tests.engine.test_embedding import CASES, cosine
from tests.support.waiting import until


@pytest.fixture
async def name(served, real_embedder):
    served.settings.change(helper_process=False)
    served.machine.connect = EngineHost().connect
    [model] = await served.models.library.add(real_embedder)
    return model.name


@pytest.mark.parametrize("encoding", [openai.omit, "float"])
async def test_vectors_match_the_reference_as_base64_and_as_floats(client, name, encoding):
    texts = [case["text"] for case in CASES]
    found = await client.embeddings.create(model=name, input=texts, encoding_format=encoding)
    assert [each.index for each in found.data] == [0, 1, 2]
    for each, case in zip(found.data, CASES, strict=True):
        assert cosine(each.embedding, case["embedding"]) >= 0.999
    assert found.usage.prompt_tokens == sum(len(case["tokens"]) for case in CASES)


async def test_embedding_models_are_listed_last_and_the_kinds_are_not_mixed(client, name):
    assert [card.id async for card in client.models.list()] == ["first", "second", name]
    with pytest.raises(openai.NotFoundError, match="No embedding model is called 'first'"):
        await client.embeddings.create(model="first", input="Hello")
    with pytest.raises(openai.NotFoundError, match="No chat model"):
        await client.chat.completions.create(model=name, messages=[{"role": "user", "content": ""}])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"input": []}, "from 1 to 2,048"),
        ({"input": ["a"] * 2049}, "from 1 to 2,048"),
        ({"input": [[1, 2]]}, "token numbers"),
        ({"input": "a", "dimensions": 8}, "384 dimensions"),
        ({"input": "a", "encoding_format": "int8"}, "encoding_format"),
    ],
)
async def test_what_cannot_be_done_is_refused_with_its_cause(client, name, fields, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        await client.embeddings.create(model=name, **fields)


async def test_hanging_up_ends_the_work(client, served, name):
    asking = asyncio.ensure_future(client.embeddings.create(model=name, input=["a " * 500] * 2048))
    await until(lambda: served.models.ready(name))
    queue = served.models.ready(name).status.queue
    await until(lambda: queue.value.running)
    asking.cancel()
    await until(lambda: queue.value == QueueDepth(), timeout=10)
