"""Calls are read from a reply's text, wherever the stream is cut."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook_engine import CallArguments, CallEnded, CallStarted, Request, Text, Tool, ToolCall
from inglenook_engine.text.reasoning import ReasoningSplitter
from inglenook_engine.text.reasoning_styles import HARMONY, KIMI_K3, THINK
from inglenook_engine.text.tool_calls.formats import BY_NAME
from inglenook_engine.text.tool_calls.reader import CallReader
from inglenook_engine.text.tool_calls.writer import write_calls

SCHEMA = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "count": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "extra": {"type": "object"},
        "label": {"type": ["string", "number", "null"]},
        "free": {},
    },
    "required": ["text"],
}
TOOLS = (Tool("note", parameters=json.dumps(SCHEMA)), Tool("note.all"))
STYLES = {"gpt-oss": HARMONY, "kimi-k3": KIMI_K3}


def events_of(name, pieces, cut, **fields):
    splitter = ReasoningSplitter("start", STYLES.get(name, THINK), False)
    reader = CallReader(BY_NAME[name], Request(tools=TOOLS, **fields), splitter)
    return [event for piece in pieces for event in reader.feed(piece)] + reader.flush(cut)


def summary(events):
    texts = [event for event in events if isinstance(event, Text)]
    ended = [event for event in events if isinstance(event, CallEnded)]
    started = [event for event in events if isinstance(event, CallStarted)]
    assert [(e.index, e.id) for e in started] == [(e.index, e.call.id) for e in ended]
    for end in ended:
        pieces = (e.text for e in events if isinstance(e, CallArguments) and e.index == end.index)
        assert "".join(pieces) == end.call.arguments
    calls = [e.problem or (e.call.name, json.loads(e.call.arguments)) for e in ended]
    return "".join(t.reasoning for t in texts), "".join(t.answer for t in texts), calls


def read(name, text, cut=False, **fields):
    """The reasoning, the answer, and each call or its problem."""
    whole = summary(events_of(name, [text], cut, **fields))
    assert summary(events_of(name, text, cut, **fields)) == whole
    return whole


def qwen(inside):
    return f"<tool_call>\n{inside}\n</tool_call>"


def xml(*arguments):
    return qwen("<function=note>\n" + "".join(arguments) + "</function>")


def parameter(key, value):
    return f"<parameter={key}>\n{value}\n</parameter>\n"


HI = '{"name": "note", "arguments": {"text": "Hi"}}'
CALL = ("note", {"text": "Hi"})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("general", f"<tool_call>[{HI}]</tool_call>"),
        ("qwen-json", qwen(HI)),
        ("qwen-xml", xml(parameter("text", "Hi"))),
        ("glm", "<tool_call>note<arg_key>text</arg_key><arg_value>Hi</arg_value></tool_call>"),
        ("gpt-oss", '<|channel|>commentary to=functions.note json<|message|>{"text":"Hi"}'),
        ("gemma-4", '<|tool_call>call:note{text:<|"|>Hi<|"|>}<tool_call|>'),
        ("mistral", '[TOOL_CALLS]note[ARGS]{"text": "Hi"}'),
        ("mistral-list", f"[TOOL_CALLS] [{HI}]"),
        ("granite-3", f"<|tool_call|>[{HI}]"),
        ("lfm2", "<|tool_call_start|>[note(text='Hi')]<|tool_call_end|>"),
        ("llama-3", '{"name": "note", "parameters": {"text": "Hi"}}'),
        ("llama-4", '[note(text="Hi")]'),
        ("minicpm", '<function name="note"><param name="text"><![CDATA[Hi]]></param></function>'),
    ],
)
def test_a_family_is_read_as_it_writes(name, text):
    assert read(name, text) == ("", "", [CALL])


TEXTS = st.lists(
    st.sampled_from([*"a \n\"'\\{}[](),:=<>é😀", "</tool_call>.", "<think>", "[TOOL_CALLS]", "12"])
).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(-1.5e-7) | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


@pytest.mark.parametrize("name", BY_NAME)
@settings(max_examples=8, derandomize=True, deadline=None)
@given(text=TEXTS, value=VALUES)
def test_any_arguments_survive_each_format(name, text, value):
    arguments = {"text": text, "count": 3, "extra": {"k": value}}
    calls = [ToolCall("abcdefghi", "note", json.dumps(arguments)), ToolCall("b", "note.all")]
    written = write_calls(BY_NAME[name], calls)
    assert read(name, written) == ("", "", [("note", arguments), ("note.all", {})])


@pytest.mark.parametrize("name", BY_NAME)
def test_a_call_that_is_cut_short_never_runs(name):
    text = write_calls(BY_NAME[name], [ToolCall("a", "note", '{"text": "Hi", "count": 12}')])
    for end in range(text.index("12") + 3):
        events = events_of(name, [text[:end]], cut=True)
        summary(events)
        assert not any(e.complete or not e.problem for e in events if isinstance(e, CallEnded))


def test_arguments_stream_before_the_call_ends():
    splitter = ReasoningSplitter("start", THINK, False)
    reader = CallReader(BY_NAME["qwen-xml"], Request(tools=TOOLS), splitter)
    started, arguments = reader.feed('<tool_call>\n<function=note>\n<parameter=text>\nA "long')
    assert (started.name, arguments.text) == ("note", '{"text": "A \\"long')


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("qwen-json", f"<tool_call>\n{HI}"),
        ("qwen-json", f"<tool_call>{HI}</tool_"),
        ("qwen-json", qwen(HI[:-1])),
        ("qwen-json", qwen("{'name': 'note', 'arguments': {text: 'Hi',},}")),
        ("qwen-json", qwen('{"arguments": {"text": "Hi"}, "name": "note"}')),
        ("qwen-json", qwen(json.dumps({"name": "note", "arguments": '{"text": "Hi"}'}))),
        ("qwen-xml", qwen("<function=note>\n<parameter=text>\nHi\n</function>")),
        ("qwen-xml", xml(parameter("text", "Hi")).removeprefix("<tool_call>\n")),
        ("general", qwen(HI)),
    ],
)
def test_a_slip_with_one_reading_is_repaired(name, text):
    assert read(name, text) == ("", "", [CALL])


@pytest.mark.parametrize(
    ("inside", "problem"),
    [
        ('{"name": "note", "arguments": {"text": "Hi" "count": 1}}', "not well formed"),
        ('{"name": "note", "arguments": {"text": "Hi"}, "count": 1}', "not well formed"),
        ('{"name": "note", "arguments": {"text": NaN}}', "not well formed"),
        ('{"name": "note", "arguments": {"extra": ' + "[" * 500, "not well formed"),
        ('{"name": "note", "arguments": {"text": "a", "text": "b"}}', "given twice"),
        ('{"name": "note", "arguments": {"text": 5}}', "at text, 5 is not of type 'string'"),
        ('{"name": "note", "arguments": {}}', "'text' is a required property"),
        ('{"name": "note", "arguments": [1]}', "not a JSON object"),
        ('{"name": "note.all", "args": {"text": "Hi"}}', "not well formed"),
        ('{"name": "note.all", "text": "Hi"}', "not well formed"),
        ('{"name": "erase", "arguments": {}}', "no tool named 'erase'"),
    ],
    ids=lambda text: text[:50],
)
def test_a_bad_call_says_why_and_costs_no_other(inside, problem):
    _, answer, (bad, good) = read("qwen-json", qwen(inside) + "\n" + qwen(HI))
    assert (problem in bad, good, answer) == (True, CALL, "")


def test_the_choice_and_the_limit_of_one_call_are_checked():
    assert "Only one" in read("qwen-json", qwen(HI) * 2, parallel_tool_calls=False)[2][1]
    assert "no tool named" in read("qwen-json", qwen(HI), tool_choice=TOOLS[1])[2][0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("qwen-xml", "Write\n<parameter=free> for it."),
        ("seed", "Write <parameter=free> for it."),
        ("minimax-m2", 'Write <parameter name="free"> for it.'),
    ],
)
def test_a_value_may_mention_another_arguments_tag(name, text):
    written = write_calls(BY_NAME[name], [ToolCall("a", "note", json.dumps({"text": text}))])
    assert read(name, written)[2] == [("note", {"text": text})]


@pytest.mark.parametrize("name", ["qwen-xml", "seed", "glm", "minimax-m2", "minicpm"])
def test_the_next_argument_ends_a_value_whose_closing_tag_was_forgotten(name):
    tags, call = BY_NAME[name].arguments, ToolCall("a", "note", '{"text": "Hi", "count": 1}')
    written = write_calls(BY_NAME[name], [call]).replace(tags.margin + tags.closes, "", 1)
    [(_, arguments)] = read(name, written)[2]
    assert (arguments["text"].rstrip(), arguments["count"]) == ("Hi", 1)


def test_the_schema_gives_a_bare_value_its_type():
    text = xml(parameter("text", "12"), parameter("count", "12"), parameter("extra", "{'a': True}"))
    assert read("qwen-xml", text)[2] == [
        ("note", {"text": "12", "count": 12, "extra": {"a": True}})
    ]


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("label", "none", "none"),
        ("label", "NULL", "NULL"),
        ("label", "1.10", "1.10"),
        ("label", "+1.5", "+1.5"),
        ("label", "12345e10", "12345e10"),
        ("label", "null", None),
        ("label", "None", None),
        ("label", "1.5", 1.5),
        ("free", "(1)", "(1)"),
        ("free", "1.", "1."),
        ("free", "1.50", 1.5),
        ("free", "[1]", [1]),
        ("count", "none", None),
    ],
)
def test_a_bare_value_that_may_be_a_string_is_not_repaired_into_another_type(key, text, value):
    call = xml(parameter("text", "Hi"), parameter(key, text))
    assert read("qwen-xml", call)[2] == [("note", {"text": "Hi", key: value})]


@pytest.mark.parametrize(
    "before",
    ["```ls```\n", "```py\nprint(1)```\n", "1. ```sh\n   ls\n   ```\n", "``a`b`` ", "It`s so. "],
)
def test_a_call_after_code_that_has_ended_is_a_call(before):
    assert read("qwen-json", before + qwen(HI)) == ("", before.rstrip(), [CALL])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("qwen-json", f"Write `{qwen(HI)}`."),
        ("qwen-json", f"请写`{qwen(HI)}`"),
        ("qwen-json", f"Write ``{qwen(HI)}``."),
        ("qwen-json", f"~~~\n{qwen(HI)}\n~~~"),
        ("qwen-json", f"````md\n```\n{qwen(HI)}\n```\n````"),
        ("qwen-json", f"- ```xml\n  {qwen(HI)}\n  ```"),
        ("qwen-json", f"Like so:\n```xml\n{qwen(HI)}\n```"),
        ("qwen-json", "The <tool_call> tag opens one. "),
        ("qwen-json", "It ends in <tool_"),
        ("llama-3", '{"name": "Ada", "parameters": {}}'),
        ("llama-3", '{"name": "note"}'),
        ("llama-3", f"Such as {HI}"),
        ("llama-4", "[note this] and [print(1)]"),
        ("llama-4", "[]"),
    ],
)
def test_text_that_is_no_call_is_shown_whole(name, text):
    assert read(name, text) == ("", text, [])


def test_text_and_reasoning_are_kept_apart_from_calls():
    text = f"<think>Hm.</think>\n\nOne moment.\n\n{qwen(HI)}\n{qwen(HI)}\n"
    assert read("qwen-json", text) == ("Hm.", "One moment.", [CALL, CALL])


def test_whether_reasoning_holds_a_call_depends_on_the_family():
    call = xml(parameter("text", "Hi"))
    assert read("qwen-json", f"<think>{qwen(HI)}</think>No.") == (qwen(HI), "No.", [])
    assert read("qwen-xml", f"<think>Hm.\n{call}") == ("Hm.", "", [CALL])
    assert read("qwen-xml", "<think>A <tool_call>.</think>No.") == ("A <tool_call>.", "No.", [])
    words = '<|channel|>final<|message|>Use to=functions.note<|message|>{"text": "Hi"}'
    assert read("gpt-oss", words)[2] == []
