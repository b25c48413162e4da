"""Tool calls on /v1/chat/completions, as the real `openai` client sees them."""

import json

import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from inglenook_engine.requests import Tool
from tests.support.adding_agent import ADD, ANSWER, adds_four_numbers, assert_history_came_back
from tests.support.scripted import calling

TOOLS = [
    {"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": ADD}},
    {"type": "function", "function": {"name": "now"}},
]


async def complete(client, messages, stream=False, **fields):
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    reply = await client.chat.completions.create(
        model="first", messages=messages, tools=TOOLS, stream=stream, **fields
    )
    if not stream:
        return ChatCompletion.model_validate(reply.to_dict()).choices[0]
    state = ChatCompletionStreamState()
    async for chunk in reply:
        state.handle_chunk(ChatCompletionChunk.model_validate(chunk.to_dict()))
    return state.current_completion_snapshot.choices[0]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_loop_of_calls_reaches_its_answer(client, served, stream):
    served.script.reply = adds_four_numbers
    messages = [{"role": "user", "content": "Add 1, 2, 3 and 4."}]
    while (choice := await complete(client, messages, stream)).finish_reason == "tool_calls":
        messages.append(choice.message.to_dict())
        for call in choice.message.tool_calls:
            total = sum(json.loads(call.function.arguments).values())
            messages.append({"role": "tool", "tool_call_id": call.id, "content": str(total)})
    assert (choice.message.content, choice.finish_reason) == (ANSWER, "stop")
    assert_history_came_back(served.script)
    assert [*json.loads(served.script.requests[0].tools[0].parameters)["properties"]] == ["b", "a"]


async def test_each_kind_of_choice_reaches_the_engine(client, served):
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": TOOLS[1:]}}
    for choice in ("none", "required", TOOLS[1], allowed):
        await complete(client, "Hi", tool_choice=choice, parallel_tool_calls=choice == "none")
    assert [
        (r.tool_choice, len(r.tools), r.parallel_tool_calls) for r in served.script.requests
    ] == [
        ("none", 2, True),
        ("required", 2, False),
        (Tool("now"), 2, False),
        ("required", 1, False),
    ]


async def test_a_named_tool_is_called_once_unless_several_calls_are_asked_for(client, served):
    await complete(client, "Hi", tool_choice=TOOLS[1])
    await complete(client, "Hi", tool_choice=TOOLS[1], parallel_tool_calls=True)
    await complete(client, "Hi", tool_choice="required")
    assert [r.parallel_tool_calls for r in served.script.requests] == [False, True, True]


async def test_a_call_that_is_cut_short_is_never_offered_as_whole(client):
    text = "say:" + calling("add", b=1, a=2)
    whole, streamed = [await complete(client, text, each, max_tokens=48) for each in (False, True)]
    assert (whole.finish_reason, streamed.finish_reason) == ("length", "length")
    assert whole.message.tool_calls is None


async def test_a_call_that_breaks_its_schema_is_left_for_the_client_to_answer(client):
    choice = await complete(client, "say:" + calling("add", b=1))
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert json.loads(choice.message.tool_calls[0].function.arguments) == {"b": 1}


@pytest.mark.parametrize(("sent", "seen"), [("", "{}"), (None, "{}"), ({"a": 1}, '{"a": 1}')])
async def test_earlier_arguments_may_be_empty_or_an_object(client, served, sent, seen):
    call = {"id": "x", "function": {"name": "now", "arguments": sent}}
    said = {"role": "assistant", "reasoning": "Hm", "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": "x", "content": [{"type": "text", "text": "Noon"}]}
    await complete(client, [{"role": "user", "content": "Hi"}, said, result])
    _, turn, answer = served.script.requests[0].messages
    assert (turn.calls[0].arguments, turn.reasoning, answer.content) == (seen, "Hm", "Noon")
