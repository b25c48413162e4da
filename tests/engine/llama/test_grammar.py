"""Answers held to a schema, and log-probabilities. `jsonschema` is the judge."""

import json
import math
import random
import socket
from types import SimpleNamespace

import jsonschema
import numpy as np
import pytest
from llguidance import LLTokenizer, TokenizerWrapper

from inglenook_engine import Connector, LoadOptions, Request, Sampling, Turn
from inglenook_engine.errors import RequestError
from inglenook_engine.llama.grammar import JsonGrammar, check_schema
from inglenook_engine.options import LiveSettings
from inglenook_engine.requests import ANY_OBJECT
from inglenook_engine.text.detokenizer import Detokenizer
from inglenook_engine.text.prompt import Prompt
from inglenook_engine.text.reasoning_styles import GRANITE, HARMONY, MUSE, TAGS, THINK
from tests.support.byte_vocabulary import ByteVocabulary
from tests.support.scripted import asking
from tests.support.tiny_models import tiny_model

PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 6},
        "age": {"type": "integer", "minimum": 18, "maximum": 99},
        "pets": {"type": "array", "items": {"$ref": "#/$defs/pet"}, "maxItems": 2},
        "code": {"type": "string", "pattern": "^[A-Z]{2}-[0-9]$"},
    },
    "required": ["name", "age", "pets", "code"],
    "additionalProperties": False,
    "$defs": {"pet": {"enum": ["cat", "émeu", None]}},
}
SCHEMA = json.dumps(PERSON)
BYTES = ByteVocabulary()


class Spelling(SimpleNamespace):
    def __call__(self, text):
        return list(text)


@pytest.fixture(scope="module")
def tokenizer():
    tokens = [b"\xff" * (n > 255) + BYTES.piece(n) for n in range(256 + len(BYTES.special))]
    spelling = Spelling(tokens=tokens, eos_token_id=BYTES.end, bos_token_id=None)
    return LLTokenizer(TokenizerWrapper(spelling))


def write(tokenizer, wish, prompt, request, template="", seed=0):
    """A model that writes `wish` where it may, is keen to stop, and is otherwise random."""
    grammar = JsonGrammar(tokenizer, BYTES, template, request, prompt)
    chance, wish = np.random.default_rng(seed), list(wish.encode())
    text, texts = Detokenizer(BYTES, prompt, request), []
    for _ in range(3000):
        logits = chance.random(tokenizer.vocab_size, np.float32)
        logits[BYTES.end], logits[wish[:1]] = 3, 2
        grammar.mask(logits)
        grammar.accept(token := int(logits.argmax()))
        if token == BYTES.end:
            texts += text.last_events(cut=False)
            return "".join(t.reasoning for t in texts), "".join(t.answer for t in texts)
        del wish[: wish[:1] == [token]]
        texts += text.events(token)
    pytest.fail("it never ended")


@pytest.mark.parametrize("place", ["start", "reasoning"])
@pytest.mark.parametrize("style", [*TAGS, HARMONY, MUSE, GRANITE], ids=lambda style: style.opens)
def test_reasoning_is_free_and_the_answer_is_not(tokenizer, style, place):
    wish = f"{style.opens * (place == 'start')}Not JSON at all {{.{style.closes}Sure! Here"
    request, prompt = asking("Hi", json_schema=SCHEMA), Prompt("", [], place, style)
    if style.channels and place == "reasoning":
        prompt = Prompt("", [], place, style, continues=True)
    reasoning, answer = write(tokenizer, wish, prompt, request, style.closes)
    assert reasoning == "Not JSON at all {."
    jsonschema.validate(json.loads(answer), PERSON)


@pytest.mark.parametrize(("thinking", "template"), [(False, "</think>"), (True, "plain")])
def test_a_model_that_is_not_to_reason_cannot_escape_that_way(tokenizer, thinking, template):
    request = asking("Hi", json_schema=SCHEMA, thinking=thinking)
    reasoning, answer = write(tokenizer, "<think>No", Prompt("", []), request, template)
    assert not reasoning
    jsonschema.validate(json.loads(answer), PERSON)


@pytest.mark.parametrize("blank", [" ", "\n", "\n\t"])
def test_white_space_cannot_go_on_for_ever(tokenizer, blank):
    request = asking("Hi", json_schema=SCHEMA)
    _, answer = write(tokenizer, "{" + blank * 3000, Prompt("", []), request)
    assert len(answer) < 1000


def test_a_reply_that_is_continued_completes_its_json(tokenizer):
    def continued(begun):
        request = Request(
            messages=(Turn("user", "Hi"), Turn("assistant", begun)), json_schema=SCHEMA
        )
        return begun + write(tokenizer, "", Prompt("", [], "answer", THINK, True), request)[1]

    jsonschema.validate(json.loads(continued('{"name": "Zoë", "ag')), PERSON)
    with pytest.raises(RequestError, match="cannot be continued"):
        continued("Once upon")


def test_a_schema_that_cannot_be_enforced_is_refused_and_no_reference_is_fetched():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        link = f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"
        unique = {"type": "array", "uniqueItems": True}
        for schema in (
            "",
            "{'type': 'object'}",
            json.dumps({"$ref": link}),
            json.dumps({**unique, "x-guidance": {"lenient": True}}),
            json.dumps({"type": "integer", "minimum": 2, "maximum": 1}),
            json.dumps({"description": "x" * 200_000}),
            '{"items":' * 5000 + "{}" + "}" * 5000,
        ):
            with pytest.raises(RequestError, match=r"^The JSON schema cannot be used: [^\n]+$"):
                check_schema(schema)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_longest_chain_of_references_does_not_end_the_process(tokenizer):
    def chain(length):
        links = {str(n): {"$ref": f"#/$defs/{n + 1}"} for n in range(length)}
        return json.dumps({"$ref": "#/$defs/0", "$defs": {**links, str(length): {"const": 7}}})

    check_schema(chain(1990))
    assert write(tokenizer, "", Prompt("", []), asking("Hi", json_schema=chain(1990)))[1] == "7"
    with pytest.raises(RequestError, match="limit of 4,000 keys"):
        check_schema(chain(2000))
    with pytest.raises(RequestError, match="cannot be used"):
        write(tokenizer, "", Prompt("", []), asking("Hi", json_schema='{"$ref": "#"}'))


def test_hundreds_of_optional_properties_are_followed(tokenizer):
    properties = {f"p{n}": {"type": "integer"} for n in range(600)}
    schema = json.dumps({"type": "object", "properties": properties})
    wish = '{"p1":5,"p599":6}'
    assert write(tokenizer, wish, Prompt("", []), asking("Hi", json_schema=schema))[1] == wish


async def reply(connector, request):
    generation = await connector.submit(request)
    return await generation.result(), generation.logprobs


async def test_a_model_of_random_weights_fits_the_schema_beside_a_bad_one(tmp_path):
    async with Connector.for_file(tiny_model(tmp_path / "tiny.gguf")) as connector:
        connector.configure(LiveSettings(threads=1))
        for seed in random.Random(0).sample(range(1000), 5):
            sampling = Sampling(temperature=2, top_k=0, min_p=0, seed=seed)
            good = await connector.submit(asking("Hi", sampling, json_schema=SCHEMA))
            with pytest.raises(RequestError, match="wibble"):
                await reply(connector, asking("Hi", json_schema='{"type": "wibble"}'))
            jsonschema.validate(json.loads((await good.result()).text), PERSON)


async def test_a_real_model_with_guesses_ahead_and_log_probabilities(real_model):
    # The prompt offers a draft that breaks the schema at "eight".
    text = 'Repeat this: {"name": "Ann", "age": "eight", "pets": ["cat", "cat", "cat", "cat"]}'
    request = asking(text, Sampling(temperature=0), json_schema=SCHEMA, logprobs=3)
    async with Connector.for_file(real_model, LoadOptions(context=512)) as connector:
        guessed, tokens = await reply(connector, request)
        connector.configure(LiveSettings(speculate=False))
        plain, _ = await reply(connector, request)
        greedy = Sampling(temperature=0, max_tokens=1)
        capital = Request(raw_prompt="The capital of France is", sampling=greedy, logprobs=20)
        _, (paris,) = await reply(connector, capital)
        brace, _ = await reply(connector, asking("Hi", greedy, json_schema=ANY_OBJECT))

    jsonschema.validate(json.loads(guessed.text), PERSON)
    assert guessed.text == plain.text == b"".join(token.piece for token in tokens).decode()
    # They are the model's own, so a token that the schema forced is not the likeliest.
    assert any(token.logprob < token.top[0].logprob for token in tokens)
    odds = [math.exp(other.logprob) for other in paris.top]
    assert (paris.piece, paris.top[0].piece, len(odds)) == (b" Paris", b" Paris", 20)
    assert odds == sorted(odds, reverse=True)
    assert 0.8 < sum(odds) < 1
    assert brace.text.startswith("{")
