"""Tools are sent to a remote model, and its calls are read in each way that servers stream them."""

import pytest

from inglenook_engine import CallEnded, Failed, Request, Tool, ToolCall, Turn
from tests.support.remote_standin import DONE, STREAM, chunk, standing_in
from tests.support.serving import remote_connector

ADD = Tool("add", "Adds.", '{"type": "object", "properties": {"a": {"type": "integer"}}}')
ASKING = Request(messages=(Turn("user", "Hi"),), tools=(ADD,))


def piece(index=None, call_id=None, **function):
    return chunk(tool_calls=[{"index": index, "id": call_id, "function": function}])


async def exchange(parts, request=ASKING):
    async with standing_in() as server, remote_connector(server.address, "big/model") as connector:
        server.answers.append([STREAM, *parts])
        events = [event async for event in await connector.submit(request)]
    return server.bodies[0], [e for e in events if isinstance(e, CallEnded)], events[-1]


async def test_tools_the_choice_and_earlier_calls_are_sent_in_openais_form():
    said = Turn("assistant", "", "Hm.", (ToolCall("c1", "add", '{"a":1}'),))
    turns = Turn("user", "Hi"), said, Turn("tool", "2", call_id="c1")
    request = Request(messages=turns, tools=(ADD,), tool_choice=ADD, parallel_tool_calls=False)
    body, _, _ = await exchange([DONE], request)

    schema = {"type": "object", "properties": {"a": {"type": "integer"}}}
    function = {"name": "add", "description": "Adds.", "parameters": schema}
    call = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a":1}'}}
    assert body["tools"] == [{"type": "function", "function": function}]
    assert body["tool_choice"] == {"type": "function", "function": {"name": "add"}}
    assert body["parallel_tool_calls"] is False
    assert body["messages"][1:] == [
        {"role": "assistant", "content": "", "tool_calls": [call], "reasoning_content": "Hm."},
        {"role": "tool", "content": "2", "tool_call_id": "c1"},
    ]


ONE, TWO = '{"a": 1}', '{"a": 2}'
STREAMS = {
    "in pieces": [
        piece(0, "x", name="add", arguments=""),
        piece(0, arguments=ONE[:3]),
        piece(0, arguments=ONE[3:]),
        piece(1, "y", name="add", arguments=TWO),
    ],
    "interleaved": [
        piece(0, "x", name="add", arguments=ONE[:3]),
        piece(1, "y", name="add", arguments=TWO[:3]),
        piece(0, arguments=ONE[3:]),
        piece(1, arguments=TWO[3:]),
    ],
    "one index": [
        piece(0, "x", name="add", arguments=ONE),
        piece(0, "y", name="add", arguments=TWO),
    ],
    "no ids": [piece(name="add", arguments={"a": 1}), piece(name="add", arguments={"a": 2})],
    "one id": [piece(0, "x", name="add", arguments=ONE), piece(1, "x", name="add", arguments=TWO)],
}


@pytest.mark.parametrize("way", STREAMS)
async def test_streamed_calls_come_out_whole_with_ids_of_their_own(way):
    _, ended, final = await exchange([*STREAMS[way], chunk("stop"), DONE])
    assert [(e.call.name, e.call.arguments, e.problem) for e in ended] == [
        ("add", ONE, ""),
        ("add", TWO, ""),
    ]
    assert (len({e.call.id for e in ended}), final.reason) == (2, "tool_calls")


async def test_a_remote_models_calls_are_checked_too():
    parts = [piece(0, "x", name="add", arguments='{"a": "1"}'), piece(1, "y", name="erase")]
    _, (misfit, unknown), _ = await exchange([*parts, chunk("tool_calls"), DONE])
    assert ("do not fit" in misfit.problem, "no tool named" in unknown.problem) == (True, True)


async def test_a_call_is_cut_short_if_the_stream_breaks_off():
    _, (first, second), final = await exchange(STREAMS["in pieces"])
    assert (first.problem, second.complete, type(final)) == ("", False, Failed)
