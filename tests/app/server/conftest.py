import anthropic
import httpx2
import openai
import pytest

from tests.support.serving import PLAIN, serving


@pytest.fixture
async def served():
    async with serving() as served:
        yield served


@pytest.fixture
async def http(served):
    async with httpx2.AsyncClient(base_url=served.address, **PLAIN) as http:
        yield http


@pytest.fixture
def client(served, http):
    return openai.AsyncOpenAI(base_url=served.address, api_key="-", max_retries=0, http_client=http)


@pytest.fixture
def claude(served, http):
    root = served.address.removesuffix("/v1")
    return anthropic.AsyncAnthropic(base_url=root, api_key="-", max_retries=0, http_client=http)
