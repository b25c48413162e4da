"""What holds whichever protocol a client speaks."""

import asyncio
import json
import urllib.error
import urllib.request

import httpx2
import pytest

from inglenook.server.core import event_stream, handler
from inglenook_engine.options import LiveSettings
from tests.support.serving import PLAIN, serving
from tests.support.waiting import until

GENERATING = ["chat/completions", "completions", "responses", "messages"]
POSTS = [*GENERATING, "messages/count_tokens", "embeddings"]


def body(route, text="Hi", **fields):
    if route.startswith(("chat", "messages")):
        return {"messages": [{"role": "user", "content": text}], **fields}
    return {"prompt" if route == "completions" else "input": text, **fields}


def post(http, route, text="Hi", headers=None, **fields):
    return http.post(route, json=body(route, text, **fields), headers=headers)


async def test_the_host_the_origin_and_the_key_are_checked():
    async with serving(key="sesame") as served, httpx2.AsyncClient(**PLAIN) as http:
        http.base_url = served.address
        for route in POSTS:
            for headers, status in [
                ({}, 401),
                ({"x-api-key": "sesam"}, 401),
                ({"x-api-key": "sesame", "host": "site.example"}, 403),
                ({"x-api-key": "sesame", "origin": "https://site.example"}, 403),
            ]:
                refusal = await post(http, route, headers=headers)
                assert refusal.status_code == status
                assert ("type" in refusal.json()) == route.startswith("messages")
        assert not served.machine.recipes
        either = {"x-api-key": "sesame", "authorization": "Bearer another"}
        allowed = await post(http, "messages", headers=either)
        assert allowed.status_code == 200


@pytest.mark.parametrize("route", GENERATING)
async def test_a_full_queue_is_a_429_and_hanging_up_cancels(http, served, route):
    served.script.token_seconds = 0.005
    served.settings.change(engine=LiveSettings(replies_at_once=1, queue_limit=1))
    held = [asyncio.ensure_future(post(http, route, "forever", stream=s)) for s in (True, False)]
    await until(lambda: served.script.requests and served.status.metrics.value.requests == 2)
    refused = await post(http, route, stream=True)
    assert (refused.status_code, refused.json()["error"]["type"]) == (429, "rate_limit_error")
    for request in held:
        request.cancel()
    await until(lambda: served.idle and len(served.recent.value) == 3)
    assert served.status.metrics.value.cancellations == 2
    assert [record.hung_up for record in served.recent.value] == [True, True, False]


@pytest.mark.both_loops
@pytest.mark.parametrize("phase", ["load_seconds", "read_seconds"])
async def test_a_stream_stays_alive_while_the_model_loads_or_reads(
    http, served, monkeypatch, phase
):
    monkeypatch.setattr(event_stream, "KEEP_ALIVE_SECONDS", 0.01)
    setattr(served.script, phase, 100)
    signs = [": keep-alive", ": keep-alive", "event: response.in_progress", "event: ping"]
    for route, sign in zip(GENERATING, signs, strict=True):
        content = json.dumps(body(route, stream=True))
        head = f"POST /v1/{route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}"
        reader, writer = await asyncio.open_connection("127.0.0.1", http.base_url.port)
        writer.write(f"{head}\r\n\r\n{content}".encode())
        assert b" 200 " in await reader.readline()
        for _ in range(3):
            await reader.readuntil(sign.encode())
        writer.close()
        await writer.wait_closed()


async def test_each_client_reads_past_the_keep_alives(client, claude, served, monkeypatch):
    monkeypatch.setattr(event_stream, "KEEP_ALIVE_SECONDS", 0.002)
    served.script.load_seconds, served.script.token_seconds = 0.05, 0.005
    asked = {"model": "first", "messages": body("chat")["messages"], "max_tokens": 50}
    async with claude.messages.stream(**asked) as stream:
        assert await stream.get_final_text() == "Hello there."
    async with client.responses.stream(model="first", input="Hi") as stream:
        assert (await stream.get_final_response()).output_text == "Hello there."
    async with client.chat.completions.stream(**asked) as stream:
        assert (await stream.get_final_completion()).choices[0].message.content == "Hello there."


async def test_a_client_that_sends_all_before_it_reads_gets_its_refusal(served, monkeypatch):
    monkeypatch.setattr(handler, "BODY_LIMIT", 2**20)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def status(route, content):
        with pytest.raises(urllib.error.HTTPError) as refusal:
            opener.open(f"{served.address}/{route}", content)
        with refusal.value as response:
            assert json.load(response)["error"]["message"]
            return response.status

    large = bytes(12 * 2**20)
    for route in POSTS:
        assert await asyncio.to_thread(status, route, large) == 413
    assert await asyncio.to_thread(status, "messages", iter([large])) == 413
    assert await asyncio.to_thread(status, "nowhere", large) == 404


async def test_the_fallback_answers_only_to_names_that_no_model_has():
    async with serving(fallback="second") as served, httpx2.AsyncClient(**PLAIN) as http:
        http.base_url = served.address
        for route in GENERATING:
            for asked, used in [("claude-haiku", "second"), ("first", "first"), (None, "first")]:
                reply = await post(http, route, model=asked)
                assert reply.json()["model"] == used
        assert (await http.get(f"{served.address}/models/gpt-5")).status_code == 404
        reply = await post(http, "embeddings", model="ada")
        assert reply.status_code == 404


async def test_a_common_mistake_is_told_its_remedy(http, served):
    root = served.address.removesuffix("/v1")
    for path, fields, remedy in [
        ("/v1/v1/messages", {}, "leave it off"),
        ("/chat/completions", {}, "End the client's address with /v1"),
        ("/api/chat", {}, "OpenAI-compatible provider"),
        ("/v1/responses/compact", {}, "stores nothing"),
        ("/v1/embeddings", {"input": [[1, 2]]}, "check_embedding_ctx_length=False"),
        ("/v1/completions", {"suffix": "x"}, "no fill-in-the-middle tokens"),
    ]:
        refusal = await http.post(root + path, json=body(path.removeprefix("/v1/"), **fields))
        assert refusal.is_client_error
        assert remedy in refusal.json()["error"]["message"]


async def test_recent_requests_have_counts_and_errors_but_no_text(http, served):
    await http.get("models")
    await post(http, "responses", "a private matter", stream=True)
    await post(http, "messages", "a private matter", model="none")
    await until(lambda: len(served.recent.value) == 2)
    refused, answered = served.recent.value
    assert (answered.route, answered.model, answered.error) == ("/v1/responses", "first", "")
    assert (answered.prompt_tokens, answered.completion_tokens) == (3 + 32, 13)
    assert "No chat model is called 'none'" in refused.error
    assert "private" not in repr(served.recent.value)
    assert "Hello" not in repr(served.recent.value)
