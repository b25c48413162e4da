import json

import pytest

from inglenook.server.completions.requests import read_chat


@pytest.mark.parametrize(
    ("fields", "thinking", "effort"),
    [
        ({}, True, None),
        ({"reasoning_effort": "High"}, True, "high"),
        ({"reasoning_effort": "none"}, False, None),
        ({"reasoning_effort": "default"}, True, None),
        ({"chat_template_kwargs": {"reasoning_effort": "low"}}, True, "low"),
        ({"chat_template_kwargs": {"reasoning_effort": 0.5}}, True, None),
        ({"chat_template_kwargs": {"thinking": False}}, False, None),
    ],
)
def test_the_effort_is_read_where_clients_put_it(fields, thinking, effort):
    body = {"messages": [{"role": "user", "content": "Hi"}], **fields}
    [[request]] = read_chat(json.dumps(body).encode()).prompts
    assert (request.thinking, request.reasoning_effort) == (thinking, effort)
