"""Calls are held to the offered names and their schemas. `jsonschema` is the judge."""

import json
import re
from functools import cache

import jsonschema
import numpy as np
import pytest
from llguidance import LLTokenizer, TokenizerWrapper

from inglenook_engine import CallEnded, Connector, Request, Sampling, Text, Tool, ToolCall, Turn
from inglenook_engine.llama.call_grammar import call_grammar
from inglenook_engine.llama.grammar import allowed_tokens, make_matcher
from inglenook_engine.text.prompt import Prompt
from inglenook_engine.text.reasoning_styles import HARMONY, KIMI_K3, MUSE, THINK
from inglenook_engine.text.tool_calls.call_format import triggers
from inglenook_engine.text.tool_calls.detokenizer import CallDetokenizer
from inglenook_engine.text.tool_calls.formats import BY_NAME
from inglenook_engine.text.tool_calls.writer import write_calls
from tests.support.byte_vocabulary import ByteVocabulary

ORDER = {
    "type": "object",
    "properties": {
        "size": {"enum": ["s", "small", "x l"]},
        "count": {"type": "integer", "minimum": 2, "maximum": 9},
        "gift": {"type": ["boolean", "null"]},
        "items": {"type": "array", "items": {"$ref": "#/$defs/item"}, "maxItems": 2},
    },
    "required": ["size", "count", "items"],
    "$defs": {
        "item": {
            "type": "object",
            "properties": {"kind": {"const": "tea"}, "with": {"$ref": "#/$defs/item"}},
            "required": ["kind"],
        }
    },
}
NOTE = {"properties": {"text": {"type": "string"}, "to": {"type": "string"}}, "required": ["text"]}
TOOLS = (Tool("order", "", json.dumps(ORDER)), Tool("order_note", "", json.dumps(NOTE)))
STYLES = {"gpt-oss": HARMONY, "kimi-k3": KIMI_K3, "muse": MUSE}
MARKER = re.compile(r"<[|｜][^<>\s]*>|<tool_call\|>|</?(?:tool_call|arg_\w+)>|\[[A-Z_]+\]|｜DSML｜")


@cache
def tokens_for(name, special):
    """A vocabulary of bytes, with the format's markers as control tokens if `special`."""
    markup = BY_NAME[name].markup + BY_NAME[name].lead + STYLES.get(name, THINK).closing()
    vocabulary = ByteVocabulary(control=sorted(set(MARKER.findall(markup))) if special else ())

    class Spelling:
        tokens = tuple(b"\xff" * (n > 255) + vocabulary.piece(n) for n in range(vocabulary.size))
        eos_token_id, bos_token_id = vocabulary.end, None

        def __call__(self, text):
            return list(text)

    return vocabulary, LLTokenizer(TokenizerWrapper(Spelling()))


def write(name, wish, special=True, seed=0, tools=TOOLS, **fields):
    """The answer and calls of a model that writes `wish` where it may, and is otherwise random."""
    vocabulary, tokenizer = tokens_for(name, special)
    request = Request(tools=tools, **fields)
    prompt = Prompt("", [], "start", STYLES.get(name, THINK), call_format=BY_NAME[name])
    grammar = call_grammar(tokenizer, vocabulary, "</think>", request, prompt)
    chance, wish = np.random.default_rng(seed), vocabulary.tokenize(wish)
    reply, events = CallDetokenizer(vocabulary, prompt, request), []
    for _ in range(3000):
        logits = chance.random(vocabulary.size, np.float32)
        logits[vocabulary.end], logits[wish[:1]] = 2, 3
        grammar.mask(logits)
        grammar.accept(token := int(logits.argmax()))
        if token == vocabulary.end:
            events += reply.last_events(cut=False)
            ended = [event for event in events if isinstance(event, CallEnded)]
            calls = [e.problem or (e.call.name, json.loads(e.call.arguments)) for e in ended]
            return "".join(e.answer for e in events if isinstance(e, Text)), calls
        wish = wish[1:] if wish[:1] == [token] else []
        events += reply.events(token)
    pytest.fail("it never ended")


@pytest.mark.parametrize("special", [True, False])
@pytest.mark.parametrize("name", BY_NAME)
def test_a_random_model_is_made_to_call_the_chosen_tool(name, special):
    fields = {"tool_choice": TOOLS[0], "parallel_tool_calls": False, "thinking": False}
    answer, [(called, arguments)] = write(name, "", special, **fields)
    assert (answer, called) == ("", "order")
    jsonschema.validate(arguments, ORDER)


@pytest.mark.parametrize("special", [True, False])
@pytest.mark.parametrize("name", BY_NAME)
def test_right_calls_pass_in_any_order_of_keys_and_nothing_follows_them(name, special):
    order = {"items": [{"with": {"kind": "tea"}, "kind": "tea"}], "count": 2, "size": "x l"}
    wanted = [("order_note", {"to": "", "text": 'a "b" <c> \\\n\n é'}), ("order", order)]
    calls = [ToolCall("abcdefghi", n, json.dumps(a, ensure_ascii=False)) for n, a in wanted]
    assert write(name, write_calls(BY_NAME[name], calls) + "Done!", special) == ("", wanted)


@pytest.mark.parametrize("name", BY_NAME)
def test_an_open_call_cannot_take_another_name_or_break_its_schema(name):
    # A format with no marker is known for a call only by its name.
    called = "order" if "" in triggers(BY_NAME[name]) else "erase"
    wish = write_calls(BY_NAME[name], [ToolCall("a", called, '{"count": 100}')])
    _, [(called, arguments)] = write(name, wish, tools=TOOLS[:1], parallel_tool_calls=False)
    assert called == "order"
    jsonschema.validate(arguments, ORDER)


def test_the_models_own_split_of_a_fixed_text_is_allowed():
    """With the other split, `"` and `}}`, SmolLM2 ends its list after the first call."""
    pieces = [*(bytes([n]) for n in range(256)), b"}}", b'"}', b"},", b'"]', b"\xff<end>"]

    class Spelling:
        tokens, eos_token_id, bos_token_id = pieces, 260, None

        def __call__(self, text):
            return [pieces.index(piece) for piece in re.findall(rb"(?s)}}|.", text)]

    tokenizer = LLTokenizer(TokenizerWrapper(Spelling()))
    matcher = make_matcher(tokenizer, r"""start: ("c" | "f") "\"}}" ("," | "]")""")
    matcher.consume_token(ord("c"))

    def allowed_if_best(piece):
        logits = np.float32([each == piece for each in pieces])
        return {pieces[n] for n in np.flatnonzero(allowed_tokens(matcher, logits))}

    assert allowed_if_best(b'"]') == {b'"'}
    assert allowed_if_best(b'"}') == {b'"', b'"}'}


def test_an_answer_is_free_even_if_it_quotes_a_marker():
    assert write("qwen-json", "Use `<tool_call>` so.") == ("Use `<tool_call>` so.", [])


@pytest.mark.parametrize("name", ["qwen-xml", "gpt-oss", "kimi-k3"])
def test_a_required_call_comes_after_free_reasoning(name):
    style = STYLES.get(name, THINK)
    wish = f"{style.opens}No tool, I think.{style.closing()}I refuse."
    answer, [(called, _), *_] = write(name, wish, tools=TOOLS[:1], tool_choice="required")
    assert (answer, called) == ("", "order")


def test_with_a_schema_the_reply_is_either_calls_or_an_answer_that_fits():
    schema = '{"enum": ["yes"]}'
    call = write_calls(BY_NAME["qwen-json"], [ToolCall("a", "order_note", '{"text": "Hi"}')])
    assert write("qwen-json", '"no"', json_schema=schema) == ('"yes"', [])
    assert write("qwen-json", call, json_schema=schema) == ("", [("order_note", {"text": "Hi"})])


def test_with_the_choice_of_none_a_call_cannot_open():
    assert write("qwen-json", "Hm<tool_call>", tool_choice="none") == ("Hm", [])


@pytest.mark.parametrize(
    ("template", "written", "allowed"),
    [("", b"", False), ("", b"\n", False), ("", b"1 ", True), ("</think>", b"", True)],
)
def test_with_the_choice_of_none_a_spelled_marker_cannot_start_the_reply(
    template, written, allowed
):
    vocabulary, tokenizer = tokens_for("qwen-json", False)
    prompt = Prompt("", [], "start", THINK, call_format=BY_NAME["qwen-json"])
    request = Request(tools=TOOLS, tool_choice="none")
    grammar = call_grammar(tokenizer, vocabulary, template, request, prompt)
    for token in written:
        grammar.accept(token)
    grammar.mask(logits := np.zeros(vocabulary.size, np.float32))
    assert list(np.flatnonzero(logits)) == ([] if allowed else [ord("<")])


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "pattern": "^(?!root)"},
        {"not": {"const": "root"}},
        {"allOf": [{"type": "string"}, {"maxLength": 3}]},
    ],
)
def test_a_schema_that_cannot_be_enforced_is_offered_and_checked_afterwards(schema):
    tools = (Tool("su", "", json.dumps({"properties": {"user": schema}})),)

    def calls_as(user):
        call = ToolCall("a", "su", json.dumps({"user": user}))
        return write("qwen-json", write_calls(BY_NAME["qwen-json"], [call]), tools=tools)[1]

    assert calls_as("ada") == [("su", {"user": "ada"})]
    assert "do not fit the schema" in calls_as("root")[0]


def test_the_last_of_512_tools_is_held_to_its_schema():
    tools = tuple(Tool(f"tool_{n}", "", json.dumps(ORDER)) for n in range(512))
    wish = '<tool_call>\n{"name": "tool_511", "arguments": {"size": "huge"'
    _, [(called, arguments)] = write("qwen-json", wish, tools=tools, parallel_tool_calls=False)
    assert called == "tool_511"
    jsonschema.validate(arguments, ORDER)


async def test_a_small_real_model_makes_a_forced_call_and_then_reads_only_the_result(real_model):
    schema = {"properties": {"unit": {"enum": ["c", "f"]}}, "required": ["unit"]}
    tool = Tool("get_temperature", "The temperature outside.", json.dumps(schema))
    turns = (Turn("user", "How warm is it?"),)
    fields = {"tools": (tool,), "sampling": Sampling(temperature=0, max_tokens=60)}
    async with Connector.for_file(real_model) as connector:
        assert not (await connector.describe()).native_tools
        forced = Request(messages=turns, tool_choice=tool, parallel_tool_calls=False, **fields)
        first = await (await connector.submit(forced)).result()
        [call] = first.calls
        turns += Turn("assistant", "", calls=first.calls), Turn("tool", "21", call_id=call.id)
        fields["sampling"] = Sampling(max_tokens=1)
        second = await (await connector.submit(Request(messages=turns, **fields))).result()

    assert (first.finish_reason, first.text, call.name) == ("tool_calls", "", tool.name)
    jsonschema.validate(json.loads(call.arguments), schema)
    # The token that ended the first reply was sampled, but never read.
    assert second.cached_tokens == first.prompt_tokens + first.completion_tokens - 1
