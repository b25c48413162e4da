"""A remote model's faults. Its ordinary behaviour is in the contract tests."""

import asyncio
import socket
import threading
from contextlib import suppress

import pytest

from inglenook_engine import Failed, RefusedError, Request, Sampling, Text, Turn, UnavailableError
from inglenook_engine.errors import PromptTooLongError, RequestError
from inglenook_engine.transports import remote_http, remote_reply
from inglenook_engine.transports.remote_reply import RemoteReply
from tests.support.remote_standin import DONE, FINE, HOLD, STREAM, chunk, standing_in, status
from tests.support.scripted import asking
from tests.support.serving import remote_connector
from tests.support.waiting import until


@pytest.fixture
async def standin(monkeypatch):
    monkeypatch.setattr(remote_http, "BACK_OFF", (0.01, 0.02))
    async with standing_in() as standin:
        yield standin


@pytest.fixture
async def connector(standin):
    async with remote_connector(standin.address, "big/model", "sesame") as connector:
        yield connector


async def reply(connector, request=None):
    return await (await connector.submit(request or asking("Hi"))).result(timeout=30)


async def test_only_what_was_set_is_sent_and_the_servers_count_wins(standin, connector):
    usage = {
        "prompt_tokens": 9,
        "completion_tokens": 4,
        "prompt_tokens_details": {"cached_tokens": 3},
    }
    split = chunk(content="é\u2028!")
    cut = split.index(b"\xa9")
    standin.answers = [
        [
            STREAM,
            b": ping\n\n",
            chunk(reasoning="Hm"),
            split[:cut],
            split[cut:],
            chunk("length", usage),
        ],
        [STREAM, chunk(content="<thi"), chunk(content="nk>So</think>\n\nYes"), DONE],
    ]
    got = await reply(connector, asking("Hi", Sampling(seed=0, stop=("x",))))
    assert (got.reasoning, got.text, got.finish_reason) == ("Hm", "é\u2028!", "length")
    assert (got.prompt_tokens, got.cached_tokens, got.completion_tokens) == (9, 3, 4)
    assert "Bearer sesame" in standin.heads[-1]
    assert "sesame" not in got.prompt
    assert standin.bodies == [
        {
            "model": "big/model",
            "stream": True,
            "stream_options": {"include_usage": True},
            "seed": 0,
            "stop": ["x"],
            "messages": [{"role": "user", "content": "Hi"}],
        }
    ]
    tagged = await reply(connector)
    assert (tagged.reasoning, tagged.text) == ("So", "Yes")


async def test_a_draft_is_never_sent(standin, connector):
    draft = Request(messages=(Turn("user", "unsent " * 100),), chat="chat")
    await connector.read_ahead(draft)
    assert 175 <= await connector.count_tokens(draft) <= 350
    await connector.forget("chat")
    assert connector.status.queue.value.reading_ahead == 0
    assert [head.split()[:2] for head in standin.heads] == [["GET", "/v1/models"]]


@pytest.mark.parametrize("begun", [[], [STREAM], [STREAM, chunk(content="So")]])
async def test_stop_closes_the_request(standin, connector, begun):
    standin.answers = [[*begun, HOLD]]
    generation = await connector.submit(asking("Hi"))
    await until(lambda: standin.bodies and len(generation._events) == len(begun))
    generation.cancel()
    assert (await generation.result(timeout=10)).finish_reason == "cancelled"
    await until(lambda: standin.hang_ups == 1)


async def test_a_request_that_was_not_accepted_is_sent_again_but_not_for_ever(standin, connector):
    standin.answers = [status(429), status(503), FINE, *[status(429)] * 3]
    assert (await reply(connector)).text == "Fine"
    with pytest.raises(RefusedError, match="is busy"):
        await reply(connector)
    standin.answers = [status(429, header="Retry-After: 3600")]
    with pytest.raises(RefusedError):
        await reply(connector)
    assert len(standin.bodies) == 7


async def test_a_server_that_is_down_is_tried_again_and_named(standin, connector, monkeypatch):
    def waits():
        yield 0
        tries.append(2)
        yield 0

    tries = []
    monkeypatch.setattr(remote_http, "BACK_OFF", waits())
    standin.server.close()
    with socket.socket() as held:  # So that no other program can take the port meanwhile.
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", int(standin.host.partition(":")[2])))
        with pytest.raises(UnavailableError, match=f"{standin.host} cannot be reached"):
            await reply(connector)
    assert tries == [2]


TOO_LONG = {"error": {"message": "It is long", "type": "exceed_context_size_error"}}
CHUNKED = STREAM.replace(b"Connection: close", b"Transfer-Encoding: chunked")
HALF = chunk(content="Half")


@pytest.mark.parametrize(
    ("answer", "text", "kind", "words"),
    [
        ([], "", UnavailableError, "was lost"),
        ([STREAM, HALF], "Half", UnavailableError, "broke off"),
        ([CHUNKED, b"%x\r\n%b\r\n" % (len(HALF), HALF)], "Half", UnavailableError, "was lost"),
        ([STREAM, HALF, HOLD], "Half", UnavailableError, "silent"),
        ([STREAM, HALF, b'data: {"error": "No memory"}\n\n'], "Half", RequestError, "No memory"),
        ([STREAM, HALF, b"data: {oops\n\n"], "Half", UnavailableError, "OpenAI-compatible"),
        ([STREAM, HALF, chunk("abort"), DONE], "Half", UnavailableError, "gave the reply up"),
        (status(200, "<html>"), "", UnavailableError, "OpenAI-compatible"),
        (status(307, header="Location: /elsewhere"), "", UnavailableError, "Check its address"),
        (status(401), "", UnavailableError, "needs the right key"),
        (status(400, TOO_LONG), "", PromptTooLongError, "It is long"),
        (status(403, {"detail": "Not with\nsesame"}), "", RequestError, "Not with …"),
        (status(500), "", UnavailableError, "status 500"),
        (status(504, "<html>"), "", UnavailableError, "status 504"),
    ],
)
async def test_any_other_fault_keeps_the_text_and_is_not_retried(
    standin, connector, monkeypatch, answer, text, kind, words
):
    monkeypatch.setattr(remote_reply, "SILENCE", 0.05 if HOLD in answer else 100)
    standin.answers = [answer]
    events = [event async for event in await connector.submit(asking("Hi"))]
    assert "".join(event.answer for event in events if isinstance(event, Text)) == text
    assert isinstance(events[-1], Failed)
    error = events[-1].failure.exception()
    assert (type(error), words in str(error), standin.host in str(error)) == (kind, True, True)
    assert len(standin.bodies) == 1
    monkeypatch.setattr(remote_reply, "SILENCE", 100)
    assert (await reply(connector)).text == "Fine"


async def test_a_proxy_is_used_but_not_for_loopback(standin, monkeypatch):
    async with standing_in() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://{proxy.host}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "")
        async with remote_connector(standin.address, "big/model"):
            assert not proxy.heads
        monkeypatch.setattr(remote_http, "is_loopback", lambda _: False)
        async with remote_connector(standin.address, "big/model"):
            assert proxy.heads[0].startswith(f"GET {standin.address}/models")


async def test_a_proxy_that_cannot_be_used_is_one_line_without_its_password(standin, monkeypatch):
    monkeypatch.setenv("all_proxy", f"ftp://me:sesame@{standin.host}")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setattr(remote_http, "is_loopback", lambda _: False)
    with pytest.raises(UnavailableError, match="ALL_PROXY") as refusal:
        remote_http.RemoteClient(standin.address, None)
    assert "sesame" not in str(refusal.value)


async def test_a_model_that_has_gone_is_named(standin):
    with pytest.raises(UnavailableError, match="no longer offers small"):
        await remote_connector(standin.address, "small").start()


async def test_stop_holds_even_if_the_client_swallows_it(connector, monkeypatch):
    connecting = threading.Event()

    async def write(*_):
        with suppress(asyncio.CancelledError):
            connecting.set()
            await asyncio.sleep(3)
        await asyncio.sleep(3)
        return "length"

    monkeypatch.setattr(RemoteReply, "write", write)
    generation = await connector.submit(Request(messages=(Turn("user", "Hi"),)))
    await until(connecting.is_set)
    generation.cancel()
    assert (await generation.result(timeout=10)).finish_reason == "cancelled"
