"""/v1/messages, as the real `anthropic` client sees it."""

import json

import anthropic
import pytest
from anthropic.types import Message, ModelInfo, RawMessageStreamEvent
from pydantic import TypeAdapter

from inglenook_engine.requests import Tool, Turn
from tests.support.adding_agent import ADD, ANSWER, adds_four_numbers, assert_history_came_back
from tests.support.scripted import calling

TOOLS = [{"name": "add", "description": "Adds.", "input_schema": ADD}]


def user(content):
    return {"role": "user", "content": content}


async def send(claude, messages, stream=False, **fields):
    messages = [user(messages)] if isinstance(messages, str) else messages
    fields = {"model": "first", "max_tokens": 500, "messages": messages, **fields}
    if not stream:
        return Message.model_validate((await claude.messages.create(**fields)).to_dict())
    async with claude.messages.stream(**fields) as events:
        return await events.get_final_message()


@pytest.mark.parametrize("stream", [False, True])
async def test_a_loop_of_calls_reaches_its_answer(claude, served, stream):
    served.script.reply = adds_four_numbers
    messages, fields = [user("Add 1, 2, 3 and 4.")], {"thinking": {"type": "adaptive"}}
    while (reply := await send(claude, messages, stream, tools=TOOLS, **fields)).stop_reason == (
        "tool_use"
    ):
        results = [
            {"type": "tool_result", "tool_use_id": use.id, "content": str(sum(use.input.values()))}
            for use in reply.content
            if use.type == "tool_use"
        ]
        messages += [{"role": "assistant", "content": reply.content}, user(results)]
    assert (reply.content[0].text, reply.stop_reason) == (ANSWER, "end_turn")
    assert messages[1]["content"][0].signature
    assert_history_came_back(served.script)
    count = await claude.messages.count_tokens(
        model="first", messages=messages, tools=TOOLS, **fields
    )
    assert count.input_tokens == reply.usage.input_tokens + reply.usage.cache_read_input_tokens
    assert reply.usage.cache_read_input_tokens > reply.usage.input_tokens


async def test_a_stream_opens_and_closes_each_block_in_order(claude):
    messages = [user("say:<think>Hm</think>So" + calling("add", b=1, a=2))]
    stream = await claude.messages.create(
        model="first", max_tokens=500, messages=messages, tools=TOOLS, stream=True
    )
    events = [TypeAdapter(RawMessageStreamEvent).validate_python(e.to_dict()) async for e in stream]
    marks = [(e.type, getattr(e, "index", None)) for e in events if e.type != "content_block_delta"]
    blocks = [(f"content_block_{end}", n) for n in range(3) for end in ("start", "stop")]
    ends = [("message_delta", None), ("message_stop", None)]
    assert marks == [("message_start", None), *blocks, *ends]


@pytest.mark.parametrize("stream", [False, True])
async def test_the_stop_reason_says_what_ended_the_reply(claude, served, stream):
    served.script.context = 300
    stopped = await send(claude, "Hi", stream, stop_sequences=["never", "there"])
    assert (stopped.stop_reason, stopped.stop_sequence) == ("stop_sequence", "there")
    assert stopped.content[0].text == "Hello "
    assert (await send(claude, "Hi", stream, max_tokens=2)).stop_reason == "max_tokens"
    assert (await send(claude, "forever", stream)).stop_reason == "model_context_window_exceeded"


@pytest.mark.parametrize("stream", [False, True])
async def test_a_limit_of_zero_only_fills_the_cache(claude, stream):
    warmed = await send(claude, "Hi", stream, max_tokens=0)
    assert (warmed.content, warmed.stop_reason, warmed.usage.output_tokens) == ([], "max_tokens", 0)
    assert (await send(claude, "Hi")).usage.input_tokens == 1


@pytest.mark.parametrize("stream", [False, True])
async def test_thinking_is_counted(claude, stream):
    reply = await send(claude, "say:<think>Hm</think>So", stream, thinking={"type": "adaptive"})
    assert len("<think>Hm") <= reply.usage.output_tokens_details.thinking_tokens <= 18


async def test_a_tools_examples_reach_the_model(claude, served):
    await send(claude, "Hi", tools=[{**TOOLS[0], "input_examples": [{"a": 1}]}])
    assert served.script.requests[0].tools[0].description == 'Adds.\nExample input: {"a":1}'


async def test_a_call_that_is_cut_short_is_left_out(claude):
    reply = await send(claude, "say:So" + calling("add", b=1, a=2), tools=TOOLS, max_tokens=50)
    assert (reply.stop_reason, [block.type for block in reply.content]) == ("max_tokens", ["text"])


async def test_settings_reach_the_engine(claude, served):
    await send(claude, "Hi", tools=TOOLS, tool_choice={"type": "any"})
    choice = {"type": "tool", "name": "add", "disable_parallel_tool_use": True}
    await send(claude, "Hi", tools=TOOLS, tool_choice=choice, thinking={"type": "disabled"})
    output = {"effort": "low", "format": {"type": "json_schema", "schema": ADD}}
    thinking = {"type": "enabled", "budget_tokens": 1024}
    await send(claude, "Hi", output_config=output, thinking=thinking, extra_body={"top_k": 5})
    first, second, third = served.script.requests
    assert [request.thinking for request in (first, second, third)] == [False, False, True]
    assert (first.tool_choice, first.parallel_tool_calls) == ("required", True)
    assert (second.tool_choice, second.parallel_tool_calls) == (Tool("add"), False)
    assert (third.reasoning_effort, third.sampling.top_k) == ("low", 5)
    assert json.loads(third.json_schema) == ADD


async def test_a_coding_agents_request_keeps_its_order_and_loses_only_the_billing_line(
    claude, served
):
    def text(words):
        return {"type": "text", "text": words, "cache_control": {"type": "ephemeral"}}

    billing = "x-anthropic-billing-header: cc_version=2.1.9.e51; cc_entrypoint=cli; cch=a5145;"
    paper = {"type": "document", "title": "Notes", "source": {"type": "text", "data": "Read me"}}
    use = {"type": "tool_use", "id": "a", "name": "add", "input": {}}
    failed = {"type": "tool_result", "tool_use_id": "a", "is_error": True, "content": [text("No")]}
    messages = [
        user([paper, text("Go")]),
        {"role": "assistant", "content": [{"type": "redacted_thinking", "data": "x"}, use]},
        user([failed]),
        {"role": "system", "content": "90 tokens left"},
    ]
    await claude.beta.messages.create(
        model="first",
        max_tokens=20,
        system=[text(billing), text("You code."), text("Be brief.")],
        messages=messages,
        metadata={"user_id": "someone"},
        extra_body={"context_management": {"edits": []}},
    )
    system, asked, _, result = served.script.requests[0].messages
    assert system == Turn("system", "You code.\nBe brief.")
    assert asked == Turn("user", "Notes\nRead me\nGo")
    assert result == Turn("tool", "Error:\nNo\n90 tokens left", call_id="a")


async def test_errors_have_anthropics_shape(claude):
    pdf = {"type": "document", "source": {"type": "base64", "data": "AAAA"}}
    for fields, status, kind, words in [
        ({"model": "claude"}, 404, "not_found_error", "--fallback-model"),
        ({"system": "x" * 9000}, 400, "invalid_request_error", "prompt is too long"),
        ({"tools": [{"type": "web_search_20250305"}]}, 400, "invalid_request_error", "web_search"),
        ({"messages": [user([pdf])]}, 400, "invalid_request_error", "Send its text"),
        ({"messages": [user("fail")]}, 500, "api_error", "the sampler failed"),
    ]:
        with pytest.raises(anthropic.APIStatusError, match=words) as caught:
            await send(claude, **{"messages": "Hi", **fields})
        error = caught.value
        assert (error.status_code, error.body["type"]) == (status, "error")
        assert error.body["error"]["type"] == kind
    with pytest.raises(anthropic.APIStatusError, match="the sampler failed"):
        await send(claude, "fail", stream=True)


async def test_models_are_listed_in_anthropics_shape(claude):
    cards = [ModelInfo.model_validate(card.to_dict()) async for card in claude.models.list()]
    assert [card.id for card in cards] == ["first", "second"]
    assert (await claude.models.retrieve("first")).display_name == "first"
