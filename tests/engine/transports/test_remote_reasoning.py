"""The ways in which other servers take a reasoning effort, and send reasoning back."""

import pytest

from inglenook_engine import Request, Turn
from inglenook_engine.errors import RequestError
from tests.support.remote_standin import DONE, FINE, STREAM, chunk, standing_in, status
from tests.support.serving import remote_connector


@pytest.fixture
async def standin():
    async with standing_in() as standin:
        yield standin


@pytest.fixture
async def connector(standin):
    async with remote_connector(standin.address, "big/model", "sesame") as connector:
        yield connector


async def reply(connector, **fields):
    request = Request(messages=(Turn("user", "Hi"),), **fields)
    return await (await connector.submit(request)).result(timeout=30)


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("deltas", "reasoning", "answer"),
    [
        (
            [
                {"content": [{"type": "thinking", "thinking": [text("Hm"), text(",")]}]},
                {"content": [{"type": "thinking", "thinking": " so"}, text("Fo")]},
                {"content": []},
                {"content": "ur"},
            ],
            "Hm, so",
            "Four",
        ),
        ([{"content": [text("A "), {"type": "image_url"}]}], "", "A [image_url not shown]"),
        ([{"refusal": "I cannot."}], "", "I cannot."),
        ([{"content": "Hm.\n</thi"}, {"content": "nk>\n\nFour."}], "Hm.", "Four."),
        ([{"reasoning": "Hm."}, {"content": "a</think>b"}], "Hm.", "a</think>b"),
    ],
)
async def test_reasoning_and_answer_are_read_in_each_shape(
    standin, connector, deltas, reasoning, answer
):
    standin.answers = [[STREAM, *(chunk(**delta) for delta in deltas), DONE]]
    got = await reply(connector)
    assert (got.reasoning, got.text) == (reasoning, answer)


@pytest.mark.parametrize(
    ("fields", "refusal", "sent"),
    [
        ({"reasoning_effort": "low"}, None, ["low"]),
        ({"reasoning_effort": "max"}, None, ["high"]),
        ({"reasoning_effort": "low", "thinking": False}, None, ["none"]),
        ({"thinking": False}, "Unknown field", ["none", None]),
        ({"reasoning_effort": "medium"}, '"medium" is not one of low, high', ["medium", "high"]),
    ],
)
async def test_the_effort_is_sent_as_a_level_that_the_server_takes(
    standin, connector, fields, refusal, sent
):
    standin.answers = [status(400, {"error": refusal}), FINE] if refusal else []
    assert (await reply(connector, **fields)).text == "Fine"
    assert [body.get("reasoning_effort") for body in standin.bodies] == sent


async def test_an_effort_that_a_server_refuses_outright_is_not_dropped(standin, connector):
    standin.answers = [status(400, {"error": "It does not support thinking"})]
    with pytest.raises(RequestError, match="does not support thinking"):
        await reply(connector, reasoning_effort="high")
