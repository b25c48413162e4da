"""Whatever value stands anywhere in a body, it is read or refused, and never a fault of ours."""

import json
from contextlib import suppress

import pytest

from inglenook.server.completions.requests import read_chat
from inglenook.server.messages.requests import read_message
from inglenook.server.responses.requests import read_response
from inglenook_engine.errors import InglenookError

ODD = [None, "", "é\ud800", -1, 10**30, 0.5, True, [], [None], [{}], {}, {"type": "x"}]
URL, SCHEMA = "data:image/png;base64,AAAA", {"type": "object"}
FORMAT = {"type": "json_schema", "schema": SCHEMA}
FUNCTION = {"type": "function", "function": {"name": "f", "parameters": SCHEMA, "arguments": {}}}
CHAT = {
    "messages": [
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": URL}}]},
        {"role": "assistant", "reasoning": "Hm", "tool_calls": [{"id": "a", **FUNCTION}]},
        {"role": "tool", "tool_call_id": "a", "content": "1"},
    ],
    "tools": [FUNCTION],
    "tool_choice": {"type": "allowed_tools", "allowed_tools": {"tools": [FUNCTION]}},
    "logit_bias": {"1": 1},
}
RESPONSE = {
    "input": [
        {"role": "user", "content": [{"type": "input_image", "image_url": URL}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]},
        {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"},
        {"type": "custom_tool_call", "call_id": "b", "name": "g", "input": "x", "namespace": "n"},
        {"type": "function_call_output", "call_id": "a", "output": [{"type": "input_text"}]},
    ],
    "tools": [{"type": "namespace", "name": "n", "tools": [{"type": "custom", "name": "g"}]}],
    "tool_choice": {"type": "custom", "name": "g", "namespace": "n"},
    "reasoning": {"effort": "low", "summary": "auto"},
    "text": {"format": FORMAT},
    "metadata": {},
}
IMAGE = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": [IMAGE]}
MESSAGE = {
    "system": [{"type": "text", "text": "Be brief."}],
    "messages": [
        {"role": "user", "content": [{"type": "search_result", "source": "s", "content": "x"}]},
        {"role": "assistant", "content": [{"type": "tool_use", "name": "f", "input": {}}]},
        {"role": "user", "content": [RESULT]},
    ],
    "tools": [{"name": "f", "input_schema": SCHEMA}],
    "tool_choice": {"type": "tool", "name": "f"},
    "thinking": {"type": "adaptive"},
    "output_config": {"effort": "low", "format": FORMAT},
}


def with_one_odd_value(value):
    yield from ODD
    if isinstance(value, dict):
        for key in value:
            yield from ({**value, key: odd} for odd in with_one_odd_value(value[key]))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], odd, *value[at + 1 :]] for odd in with_one_odd_value(item))


@pytest.mark.parametrize(
    ("read", "body"), [(read_chat, CHAT), (read_response, RESPONSE), (read_message, MESSAGE)]
)
def test_an_odd_value_anywhere_is_read_or_refused(read, body):
    [[request]] = read(json.dumps(body).encode()).prompts
    assert [turn.role for turn in request.messages[-3:]] == ["user", "assistant", "tool"]
    for odd in with_one_odd_value(body):
        with suppress(InglenookError):  # Any other error would reach the client as a 500.
            read(json.dumps(odd).encode())
