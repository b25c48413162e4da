"""The check of a call's arguments is bounded, whatever the schema."""

import json
import socket

import pytest

from inglenook_engine import Tool
from inglenook_engine.text.tool_calls import schemas


def problem(value, schema, **root):
    tool = Tool("f", parameters=json.dumps({"properties": {"x": schema}, **root}))
    return schemas.problem_with(json.dumps({"x": value}), tool)


def test_a_keyword_that_no_grammar_enforces_is_checked():
    schema = {"type": "string", "pattern": "^(?!root)"}
    assert problem("ada", schema) == ""
    assert "does not match" in problem("root", schema)
    assert "non-unique" in problem([1, 1], {"uniqueItems": True})


DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
SLOW, STRING = r"^(a|aa|\w)+(?=b)\1$", "a" * 60


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (STRING, {"pattern": SLOW}),
        ({STRING: 1}, {"patternProperties": {SLOW: {}}}),
        (1, {"$ref": "#/$defs/d0"}),
    ],
)
def test_a_schema_that_would_take_for_ever_is_given_up(monkeypatch, value, schema):
    monkeypatch.setattr(schemas, "_SECONDS", 0.02)
    assert "too long" in problem(value, schema, **{"$defs": DOUBLING | {"d40": {}}})


def test_a_faulty_schema_leaves_the_tool_to_judge_and_fetches_nothing():
    assert problem(1, {"type": "whole"}) == ""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        assert problem(1, {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/s"}) == ""
        with pytest.raises(BlockingIOError):
            server.accept()
