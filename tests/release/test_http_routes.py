"""A client written against release 27266b5's `inglenook serve` still works."""

import base64
import json
import os
import struct
import subprocess
import sys

import httpx2
import pytest

from tests.release.subset import NUMBER, assert_holds
from tests.support.tiny_models import TEMPLATE, tiny_model

ORIGIN = "https://page.invalid"
HELLO = [{"role": "user", "content": "Hello"}]
SHARED_FIELDS = {
    "model": "tiny",
    "stream": False,
    "stream_options": {"include_usage": True},
    "n": 2,
    "temperature": 0,
    "top_p": 0.9,
    "top_k": -1,
    "min_p": 0.01,
    "presence_penalty": 0.1,
    "frequency_penalty": 0.1,
    "repeat_penalty": 1.1,
    "repetition_penalty": 1.1,
    "repeat_last_n": 16,
    "seed": 1,
    "max_tokens": 9,
    "max_completion_tokens": 2,
    "stop": ["THE END"],
    "response_format": {"type": "text"},
}
CHAT_FIELDS = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "developer", "content": "Be kind."},
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        {"role": "assistant", "content": "Yes?", "reasoning_content": "Hm."},
        *HELLO,
    ],
    "logprobs": True,
    "top_logprobs": 1,
    "reasoning_effort": "none",
    "chat_template_kwargs": {"enable_thinking": False},
    "tool_choice": "none",
    "function_call": "none",
    "modalities": ["text"],
}
TEXT_FIELDS = {"prompt": ["Once"], "logprobs": 1, "best_of": 2}
ENVELOPE = {"id": str, "created": int, "model": "tiny"}
USAGE = {
    "prompt_tokens": int,
    "completion_tokens": 4,
    "total_tokens": int,
    "prompt_tokens_details": {"cached_tokens": int},
}


@pytest.fixture(scope="module")
def client(tmp_path_factory, tiny, tiny_embedder):
    home = tmp_path_factory.mktemp("served")
    opens_a_thought = {"tokenizer.chat_template": TEMPLATE + "<think>"}
    thinker = tiny_model(home / "wonders.gguf", metadata=opens_a_thought)
    settings = {"helper_process": False, "model_paths": [str(tiny_embedder), str(thinker)]}
    (home / "settings.json").write_text(json.dumps(settings))
    command = [sys.executable, "-m", "inglenook", "serve", "--model", str(tiny), "--port", "0"]
    command += ["--host", "127.0.0.1", "--context", "512", "--api-key", "sesame"]
    command += ["--allow-host", "study.invalid", "--allow-origin", ORIGIN]
    environment = os.environ | {"INGLENOOK_HOME": str(home), "INGLENOOK_OTHER_APPS": "0"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            line = server.stdout.readline()
            assert line.startswith("Serving at http://127.0.0.1:")
            address = line.split()[-1].removesuffix("/v1")
            key = {"Authorization": "Bearer sesame"}
            with httpx2.Client(base_url=address, headers=key, trust_env=False, timeout=60) as http:
                yield http
        finally:
            server.terminate()


def answer(response):
    assert response.status_code == 200, response.text
    return response.json()


def chunks(response):
    assert response.headers["Content-Type"].startswith("text/event-stream")
    *events, last = [line[6:] for line in response.text.splitlines() if line.startswith("data: ")]
    assert last == "[DONE]"
    return [*map(json.loads, events)]


def assert_error(response, status, kind="invalid_request_error", **fields):
    assert response.status_code == status, response.text
    error = {"message": str, "type": kind, "param": str | None, "code": str | None}
    assert_holds(response.json(), {"error": error | fields})


def test_health_needs_no_key(client):
    assert_holds(answer(client.get("/health", headers={"Authorization": ""})), {"status": "ok"})


def test_models_are_listed_and_described(client):
    card = {"object": "model", "created": int, "owned_by": "inglenook", "max_model_len": 512}
    cards = [card | {"id": name} for name in ("tiny", "wonders", "vectors")]
    for route in ("/v1/models", "/v1/models/"):
        assert_holds(answer(client.get(route)), {"object": "list", "data": cards})
    assert_holds(answer(client.get("/v1/models/tiny")), cards[0])


def test_a_chat_completion_takes_and_gives_every_field(client):
    token = {"token": str, "logprob": NUMBER, "bytes": [int]}
    choice = {
        "message": {"role": "assistant", "content": str},
        "logprobs": {"content": [token | {"top_logprobs": [token]}] * 2},
        "finish_reason": "length",
    }
    choices = [choice | {"index": 0}, choice | {"index": 1}]
    found = answer(client.post("/v1/chat/completions", json=SHARED_FIELDS | CHAT_FIELDS))
    assert_holds(found, {"object": "chat.completion", "choices": choices, "usage": USAGE})
    assert_holds(found, ENVELOPE)


def test_a_text_completion_takes_and_gives_every_field(client):
    logprobs = {
        "tokens": [str, str],
        "token_logprobs": [NUMBER, NUMBER],
        "top_logprobs": [dict, dict],
        "text_offset": [0, 1],
    }
    choice = {"text": str, "logprobs": logprobs, "finish_reason": "length"}
    choices = [choice | {"index": 0}, choice | {"index": 1}]
    found = answer(client.post("/v1/completions", json=SHARED_FIELDS | TEXT_FIELDS))
    assert_holds(found, {"object": "text_completion", "choices": choices, "usage": USAGE})
    assert_holds(found, ENVELOPE)


@pytest.mark.parametrize(
    ("route", "fields"),
    [("/v1/chat/completions", CHAT_FIELDS), ("/v1/completions", TEXT_FIELDS)],
    ids=["chat", "text"],
)
def test_each_field_of_a_request_is_still_read(client, route, fields):
    """Unknown fields are ignored, so a field is shown to be known by a wrong value's refusal."""
    body = SHARED_FIELDS | fields
    for name in body:
        assert client.post(route, json=body | {name: [[0]]}).status_code == 400, name


def test_completions_are_streamed(client):
    body = {"max_tokens": 4, "temperature": 0, "stop": "THE END"}
    streamed = {"stream": True, "stream_options": {"include_usage": True}}
    chat, text = body | {"messages": HELLO}, body | {"prompt": "Once"}

    *pieces, last = chunks(client.post("/v1/chat/completions", json=chat | streamed))
    assert_holds(last, ENVELOPE | {"object": "chat.completion.chunk", "usage": USAGE})
    choices = [piece["choices"][0] for piece in pieces]
    assert_holds(choices[0], {"index": 0, "delta": {"role": "assistant"}, "logprobs": None})
    assert choices[-1]["finish_reason"] == "length"
    assert len("".join(choice["delta"].get("content", "") for choice in choices)) == 4

    *pieces, last = chunks(client.post("/v1/completions", json=text | streamed))
    assert_holds(last, ENVELOPE | {"object": "text_completion", "choices": [], "usage": USAGE})
    assert pieces[-1]["choices"][0]["finish_reason"] == "length"
    assert len("".join(piece["choices"][0]["text"] for piece in pieces)) == 4


def test_reasoning_comes_in_a_field_of_its_own(client):
    body = {"model": "wonders", "messages": HELLO, "max_tokens": 4, "temperature": 0}
    [choice] = answer(client.post("/v1/chat/completions", json=body))["choices"]
    assert_holds(choice["message"], {"content": "", "reasoning_content": str})
    pieces = chunks(client.post("/v1/chat/completions", json=body | {"stream": True}))
    thought = "".join(each["choices"][0]["delta"].get("reasoning_content", "") for each in pieces)
    assert thought == choice["message"]["reasoning_content"] != ""


@pytest.mark.parametrize(
    ("wanted", "opening"),
    [
        ({"type": "json_object"}, "{"),
        ({"type": "json_object", "schema": {"const": "yes"}}, '"yes"'),
        ({"type": "json_schema", "json_schema": {"schema": {"const": "yes"}}}, '"yes"'),
    ],
)
def test_an_answer_follows_each_kind_of_response_format(client, wanted, opening):
    body = {"messages": HELLO, "max_tokens": 8, "temperature": 0, "response_format": wanted}
    [choice] = answer(client.post("/v1/chat/completions", json=body))["choices"]
    assert choice["message"]["content"].lstrip().startswith(opening)


def test_embeddings_come_as_floats_or_as_base64(client):
    body = {"model": "vectors", "input": ["One"], "encoding_format": "float", "dimensions": 64}
    found = answer(client.post("/v1/embeddings", json=body))
    vector = {"object": "embedding", "index": 0, "embedding": [NUMBER] * 64}
    usage = {"prompt_tokens": int, "total_tokens": int}
    assert_holds(found, {"object": "list", "model": "vectors", "data": [vector], "usage": usage})
    packed = client.post("/v1/embeddings", json={"input": "One", "encoding_format": "base64"})
    floats = struct.unpack("<64f", base64.b64decode(answer(packed)["data"][0]["embedding"]))
    assert floats == pytest.approx(found["data"][0]["embedding"], abs=1e-5)


def test_metrics_keep_their_names(client):
    answer(client.post("/v1/completions", json={"prompt": "A", "max_tokens": 4, "temperature": 0}))
    lines = client.get("/metrics").text.splitlines()
    series = {line.rpartition(" ")[0].removeprefix("inglenook_") for line in lines}
    counts = ["requests_total", "errors_total", "cancellations_total", "engine_starts_total"]
    counts += ["requests_waiting", "requests_running"]
    timings = ["queue_seconds", "first_token_seconds", "tokens_per_second"]
    assert series >= {
        "models_loaded",
        *(f'{name}{{model="tiny"}}' for name in counts),
        *(f'{name}{{model="tiny",quantile="{q}"}}' for name in timings for q in (0.5, 0.9, 0.99)),
    }


def test_errors_keep_their_status_shape_and_code(client):
    def chat(**fields):
        return client.post("/v1/chat/completions", json={"messages": HELLO} | fields)

    assert_error(chat(model="nothing"), 404, code="model_not_found", param="model")
    long = [{"role": "user", "content": "long " * 200}]
    assert_error(chat(messages=long), 400, code="context_length_exceeded")
    assert_error(chat(messages=[{"role": "nobody"}]), 400, param="messages")
    assert_error(client.post("/v1/completions", content=b"{"), 400)
    assert_error(client.post("/v1/embeddings", json={"input": [1]}), 400, code="unsupported")
    assert_error(client.get("/nowhere"), 404)
    assert_error(client.get("/v1/completions"), 405)
    wrong_key = client.get("/v1/models", headers={"Authorization": "Bearer wrong"})
    assert_error(wrong_key, 401, "authentication_error", code="invalid_api_key")


def test_only_the_allowed_hosts_and_origins_get_in(client):
    allowed = client.get("/health", headers={"Host": "study.invalid", "Origin": ORIGIN})
    assert (allowed.status_code, allowed.headers["Access-Control-Allow-Origin"]) == (200, ORIGIN)
    for stranger in ({"Host": "other.invalid"}, {"Origin": "https://other.invalid"}):
        assert_error(client.get("/health", headers=stranger), 403, "permission_error")
