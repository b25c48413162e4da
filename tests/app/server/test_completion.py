"""The routes, as the real `openai` client sees them."""

import json

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from inglenook.folders import Folders
from inglenook_engine.errors import ModelFileError
from inglenook_engine.requests import Sampling, Turn
from tests.support.scripted_app import add_scripted_models

HELLO = [{"role": "user", "content": "Hi"}]
# Three control tokens, and a byte each for "user\n", "Hi", "\n" and "assistant\n".
HELLO_TOKENS = 3 + 18


def chat(client, text="Hi", **options):
    options.setdefault("messages", [{"role": "user", "content": text}])
    return client.chat.completions.create(**{"model": "first", **options})


async def test_the_library_is_listed_with_what_arrived_since(client, http):
    assert (await http.get("models/")).json()["object"] == "list"
    assert [model.id async for model in client.models.list()] == ["first", "second"]
    add_scripted_models("third")
    assert (await chat(client, model="THIRD")).model == "third"
    assert (await client.models.retrieve("third")).max_model_len == 8192  # As it was loaded.


async def test_no_turn_is_added_to_a_chat_that_opens_with_a_reply(client):
    greeted = await chat(client, messages=[{"role": "assistant", "content": "Yo"}, *HELLO])
    assert greeted.usage.prompt_tokens == HELLO_TOKENS + 2 + len("assistant\nYo\n")


@pytest.mark.both_loops
async def test_a_whole_reply_has_its_usage_and_a_second_one_is_cached(client):
    first, second = await chat(client), await chat(client)
    ChatCompletion.model_validate(first.to_dict())
    choice = first.choices[0]
    assert (choice.message.content, choice.finish_reason) == ("Hello there.", "stop")
    assert (first.usage.prompt_tokens, first.usage.completion_tokens) == (HELLO_TOKENS, 13)
    cached = [reply.usage.prompt_tokens_details.cached_tokens for reply in (first, second)]
    assert cached == [0, HELLO_TOKENS - 1]


@pytest.mark.both_loops
async def test_a_stream_has_the_role_then_reasoning_then_text_then_usage(client):
    text = "say:<think>Hm</think>Grüß\u2028\n\ndata: 🔥"
    stream = await chat(client, text, stream=True, stream_options={"include_usage": True})
    *chunks, last = [ChatCompletionChunk.model_validate(each.to_dict()) async for each in stream]
    deltas = [chunk.choices[0].delta for chunk in chunks]
    assert deltas[0].role == "assistant"
    assert "".join(delta.content or "" for delta in deltas) == "Grüß\u2028\n\ndata: 🔥"
    assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == "Hm"
    assert [c.choices[0].finish_reason for c in chunks] == [None] * (len(chunks) - 1) + ["stop"]
    assert (last.choices, last.usage.completion_tokens) == ([], len(text.encode()) - 4 + 1)
    assert len({chunk.id for chunk in (*chunks, last)}) == 1


async def test_parts_roles_and_settings_reach_the_engine(client, served):
    parts = [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]
    reply = await chat(
        client,
        messages=[{"role": "developer", "content": "Be brief"}, {"role": "user", "content": parts}],
        stop="there",
        seed=2**32 + 6,
        temperature=0.5,
        presence_penalty=1,
        frequency_penalty=-1,
        max_tokens=1,
        max_completion_tokens=50,
        reasoning_effort="none",
        response_format={"type": "json_object"},
        extra_body={"top_k": -1, "repetition_penalty": 1.1},
    )
    (request,) = served.script.requests
    assert reply.choices[0].message.content == "Hello "
    assert request.messages == (Turn("system", "Be brief"), Turn("user", "One\nTwo"))
    assert (request.thinking, json.loads(request.json_schema)) == (False, {"type": "object"})
    assert request.sampling == Sampling(
        temperature=0.5,
        top_k=0,
        repeat_penalty=1.1,
        presence_penalty=1,
        frequency_penalty=-1,
        seed=7,
        max_tokens=50,
        stop=("there",),
    )


async def test_null_and_unknown_fields_are_tolerated(http):
    names = "model stream stream_options n temperature top_p seed max_tokens stop tools tool_choice"
    names += " logprobs top_logprobs response_format logit_bias user modalities"
    parts = [{"type": None, "text": "Hi", "cache_control": {}}]
    message = {"role": "user", "content": parts, "name": None, "tool_calls": None}
    body = {**dict.fromkeys(names.split()), "new": {"a": 1}, "functions": [], "messages": [message]}
    reply = (await http.post("chat/completions", json=body)).json()
    assert (reply["model"], reply["choices"][0]["message"]["content"]) == ("first", "Hello there.")


@pytest.mark.parametrize("stream", [False, True])
async def test_each_of_several_choices_has_its_own_seed(client, served, stream):
    served.script.reply = lambda request: f"seed {request.sampling.seed}"
    reply = await chat(client, n=6, seed=10, stream=stream)
    texts = [""] * 6
    if stream:
        async for chunk in reply:
            texts[chunk.choices[0].index] += chunk.choices[0].delta.content or ""
    else:
        texts = [choice.message.content for choice in reply.choices]
        assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (HELLO_TOKENS, 6 * 8)
    assert texts == [f"seed {seed}" for seed in range(10, 16)]


async def test_log_probabilities_are_the_answers_alone(client):
    reply = await chat(client, "say:<think>t</think>\n\nté!x", stop="!x", top_logprobs=2)
    tokens = reply.choices[0].logprobs.content
    assert reply.choices[0].message.reasoning_content == "t"
    assert bytes(byte for token in tokens for byte in token.bytes) == "té".encode()
    assert [top.logprob for top in tokens[0].top_logprobs] == [-1, -2]
    assert (await chat(client)).choices[0].logprobs is None


@pytest.mark.filterwarnings("ignore:deprecated")  # Said by the client, of this route.
async def test_text_completions_take_several_prompts_and_stream(client, served):
    create = client.completions.create
    reply = await create(model="first", prompt=["say:éa", "say:two"], max_tokens=3, logprobs=1)
    assert [(c.text, c.finish_reason) for c in reply.choices] == [
        ("éa", "length"),
        ("two", "length"),
    ]
    assert reply.choices[0].logprobs.text_offset == [0, 1, 1]
    assert served.script.requests[0].raw_prompt.startswith("say:")
    stream = await create(model="first", prompt="say: as <think> is", stream=True)
    assert "".join([chunk.choices[0].text async for chunk in stream]) == " as <think> is"


def schema(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}


REFUSED = [
    ({"tools": [{"type": "web_search"}]}, "'web_search' is not supported"),
    ({"tools": [{"type": "function", "name": "f"}]}, "`function` is missing"),
    ({"tools": [{"function": {"name": "two words"}}]}, "cannot be named"),
    ({"tools": [{"function": {"name": f"f{n}"}} for n in range(513)]}, "limit is 512"),
    ({"tool_choice": "required"}, "there are no tools"),
    ({"tool_choice": {"function": {"name": "f"}}}, "not among the tools"),
    ({"functions": [{"name": "f"}]}, "Send `tools`"),
    ({"suffix": "x"}, "/v1/completions"),
    ({"function_call": {"name": "f"}}, "`function_call` is not supported"),
    ({"json_schema": {"const": 1}}, "`json_schema` is not supported"),
    ({"guided_choice": ["a"]}, "`guided_choice` is not supported"),
    ({"messages": [{"role": "user", "content": [{"image_url": {}}]}]}, "not text"),
    ({"messages": [{"role": "user", "content": "See", "images": ["AAAA"]}]}, "An image"),
    ({"response_format": {"json_schema": {"schema": {"type": "wobble"}}}}, "wobble"),
    ({"repeat_last_n": -1}, "repeat_last_n"),
    ({"logit_bias": {"1": 500}}, "logit_bias"),
    ({"modalities": ["text", "audio"]}, "other than text"),
    ({"web_search_options": {}}, "Searching the web"),
    ({"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}, "'input_audio'"),
    ({"messages": [{"role": "tool", "content": "4"}]}, "`tool_call_id`"),
    ({"messages": [{"role": "tool", "content": "4", "tool_call_id": "a"}]}, "which is no call"),
    ({"messages": [{"role": "wizard", "content": "4"}]}, "no role 'wizard'"),
    ({"messages": []}, "messages"),
    ({"messages": [{"role": "user", "content": "x" * 4_000_001}]}, "limit of 4 MB"),
    ({"messages": [{"role": "user", "content": "x" * 9000}]}, "8,192"),
    ({"temperature": "hot"}, "temperature"),
    ({"top_p": 2}, "top_p"),
    ({"max_tokens": 0}, "max_tokens"),
    ({"max_tokens": 10**30, "n": 33}, "Expected"),
    ({"top_logprobs": 21}, "top_logprobs"),
    ({"response_format": {"type": "yaml"}}, "yaml"),
    ({"response_format": {"type": "json_schema"}}, "schema` is missing"),
    (schema({"type": "wibble"}), "wibble"),
    (schema({"type": "array", "uniqueItems": True}), "uniqueItems"),
    (schema([1]), "schema cannot be used"),
]


@pytest.mark.parametrize("stream", [False, True])
async def test_what_cannot_be_done_is_a_400_that_says_why(http, served, stream):
    for fields, words in REFUSED:
        body = {"messages": HELLO, "stream": stream, **fields}
        response = await http.post("chat/completions", json=body)
        error = response.json()["error"]
        assert (response.status_code, error["type"]) == (400, "invalid_request_error"), words
        assert words in error["message"]
    for fields in ({"echo": True}, {"best_of": 2}, {"prompt": [1, 2]}):
        response = await http.post("completions", json={"prompt": "x", **fields})
        assert response.json()["error"]["param"] in fields
    assert not served.script.requests


async def test_a_body_that_is_not_json_or_is_too_large_is_refused(http):
    async def in_pieces():
        for _ in range(65):
            yield b" " * 2**20

    deep = b'{"x":' + b"[" * 100_000
    bodies = [b"", b"[]", b"{", b'{"model": "\xff"}', deep, b" " * (64 * 2**20 + 1), in_pieces()]
    responses = [await http.post("chat/completions", content=body) for body in bodies]
    assert [response.status_code for response in responses] == [400] * 5 + [413] * 2
    assert "64 MB" in responses[-1].json()["error"]["message"]


async def test_a_request_never_names_a_path(client, served, tmp_path):
    listed = Folders.create().data / "models/first.gguf"
    (elsewhere := tmp_path / "elsewhere.gguf").write_bytes(listed.read_bytes())
    for name in (str(listed), str(elsewhere), "../models/first.gguf", "gpt-4"):
        with pytest.raises(openai.NotFoundError) as refusal:
            await chat(client, model=name)
        assert refusal.value.code == "model_not_found"
    assert not served.machine.recipes


async def test_failures_have_openais_shape_and_a_stream_keeps_its_text(client, http, served):
    with pytest.raises(openai.InternalServerError, match="the sampler failed"):
        await chat(client, "fail")
    text = ""
    with pytest.raises(openai.APIError, match="the device was lost"):  # noqa: PT012
        async for chunk in await chat(client, "break", stream=True):
            text += chunk.choices[0].delta.content
    assert text == "He"
    assert (await chat(client)).choices[0].message.content == "Hello there."

    served.machine.scripts["second"].load_error = ModelFileError("It is cut short.")
    with pytest.raises(openai.InternalServerError, match="It is cut short"):
        await chat(client, model="second")
    for response, status in ((await http.get("wat"), 404), (await http.get("completions"), 405)):
        assert (response.status_code, len(response.json()["error"])) == (status, 4)


async def test_health_and_metrics(client, http, served):
    root = served.address.removesuffix("/v1")
    assert (await http.get(f"{root}/health")).json() == {"status": "ok"}
    await chat(client, n=2)
    response = await http.get(f"{root}/metrics")
    values = dict(line.split() for line in response.text.splitlines() if line[0] != "#")
    assert response.headers["content-type"].startswith("text/plain; version=0.0.4")
    assert values['inglenook_requests_total{model="first"}'] == "2"
    assert values['inglenook_requests_running{model="first"}'] == "0"
    assert float(values['inglenook_tokens_per_second{model="first",quantile="0.5"}']) > 0
