"""/v1/responses, as the real `openai` and `openai-agents` packages see it."""

import json

import agents
import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from inglenook_engine.requests import Tool, Turn
from tests.support.adding_agent import ADD, ANSWER, adds_four_numbers, assert_history_came_back
from tests.support.scripted import calling

EVENT = TypeAdapter(ResponseStreamEvent)
TOOLS = [{"type": "function", "name": "add", "parameters": ADD, "strict": True}]
agents.set_tracing_disabled(True)


async def events_of(client, given, **fields):
    async with client.responses.stream(model="first", input=given, **fields) as stream:
        return [event async for event in stream]


async def respond(client, given, stream=False, **fields):
    """The response, with every object checked against OpenAI's own types."""
    reply = await client.responses.create(model="first", input=given, stream=stream, **fields)
    if not stream:
        return Response.model_validate(reply.to_dict())
    events = [EVENT.validate_python(event.to_dict()) async for event in reply]
    assert [event.sequence_number for event in events] == [*range(len(events))]
    done = [event.item for event in events if event.type == "response.output_item.done"]
    assert done == events[-1].response.output
    return events[-1].response


@pytest.mark.parametrize("summary", [None, "auto"])
@pytest.mark.parametrize("stream", [False, True])
async def test_a_loop_of_calls_reaches_its_answer(client, served, stream, summary):
    served.script.reply = adds_four_numbers
    items = [{"role": "user", "content": "Add 1, 2, 3 and 4."}]
    for _ in range(3):
        reply = await respond(client, items, stream, tools=TOOLS, reasoning={"summary": summary})
        items += [item.to_dict() for item in reply.output]
        for call in (item for item in reply.output if item.type == "function_call"):
            total = str(sum(json.loads(call.arguments).values()))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": total})
    assert (reply.output_text, reply.status) == (ANSWER, "completed")
    assert bool(items[1]["summary"]) == bool(summary)
    assert reply.usage.input_tokens_details.cached_tokens > 0
    assert_history_came_back(served.script)


@pytest.mark.parametrize("protocol", ["OpenAIResponsesModel", "OpenAIChatCompletionsModel"])
@pytest.mark.parametrize("stream", [False, True])
async def test_an_agent_of_the_agents_package_works(client, served, protocol, stream):
    served.script.reply, sums = adds_four_numbers, []

    @agents.function_tool
    async def add(b: int, a: int) -> int:
        sums.append(a + b)
        return a + b

    model = getattr(agents, protocol)("first", client)
    agent = agents.Agent(name="Adder", instructions="Add.", tools=[add], model=model)
    if stream:
        result = agents.Runner.run_streamed(agent, "Add 1, 2, 3 and 4.")
        assert [event async for event in result.stream_events()]
    else:
        result = await agents.Runner.run(agent, "Add 1, 2, 3 and 4.")
    assert (result.final_output, sorted(sums)) == (ANSWER, [3, 7, 10])


async def test_a_stream_opens_and_closes_each_item_in_order(client):
    events = await events_of(client, "say:<think>Hm</think>Yes", instructions="Be brief.")
    kinds = [event.type.removeprefix("response.") for event in events]
    order = """created in_progress output_item.added content_part.added reasoning_text.done
        content_part.done output_item.done output_item.added content_part.added output_text.done
        content_part.done output_item.done completed"""
    assert [kind for kind in kinds if "delta" not in kind] == order.split()
    assert "".join(event.delta for event in events if "delta" in event.type) == "HmYes"
    response = events[-1].response
    assert (response.instructions, response.usage.output_tokens) == ("Be brief.", 21)
    assert len("<think>Hm") <= response.usage.output_tokens_details.reasoning_tokens <= 18


async def test_settings_and_a_schema_reach_the_engine(client, served):
    class River(BaseModel):
        name: str

    reply = await client.responses.parse(
        model="first",
        instructions="Be brief.",
        input=[
            {"role": "developer", "content": [{"type": "input_text", "text": 'say:{"name":"Po"}'}]}
        ],
        text_format=River,
        reasoning={"effort": "none"},
        max_output_tokens=50,
        temperature=0.5,
        top_logprobs=1,
    )
    (request,) = served.script.requests
    assert (reply.output_parsed, request.thinking) == (River(name="Po"), False)
    assert request.messages[0] == Turn("system", "Be brief.")
    assert (request.sampling.max_tokens, request.sampling.temperature) == (50, 0.5)
    assert json.loads(request.json_schema)["required"] == ["name"]
    assert len(reply.output[0].content[0].logprobs) == len(reply.output_text)


@pytest.mark.parametrize("stream", [False, True])
async def test_custom_and_namespaced_tools_go_there_and_back(client, served, stream):
    grammar = {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"}
    group = {"type": "namespace", "name": "mcp__maths__", "description": "", "tools": TOOLS}
    tools = [{"type": "custom", "name": "patch", "format": grammar}, group]
    text = '*** Begin\n+"é"\n'
    served.script.reply = calling("patch", input=text) + calling("mcp__maths__add", b=1, a=2)
    items = [{"role": "user", "content": "Go"}]
    patch, add = (await respond(client, items, stream, tools=tools)).output
    assert (patch.type, patch.input) == ("custom_tool_call", text)
    assert (add.namespace, add.name) == ("mcp__maths__", "add")
    items += [patch.to_dict(), add.to_dict()]
    items += [
        {"type": f"{c.type}_output", "call_id": c.call_id, "output": "Ok"} for c in (patch, add)
    ]
    await respond(client, items, tools=tools, tool_choice={"type": "custom", "name": "patch"})
    request = served.script.requests[-1]
    first, second = request.messages[1].calls
    assert (json.loads(first.arguments), second.name) == ({"input": text}, "mcp__maths__add")
    assert (request.tool_choice, request.parallel_tool_calls) == (Tool("patch"), False)
    assert "start: /.+/" in request.tools[0].description


@pytest.mark.parametrize("stream", [False, True])
async def test_a_call_that_is_cut_short_is_never_done(client, stream):
    text = "say:So" + calling("add", b=1, a=2)
    reply = await respond(client, text, stream, tools=TOOLS, max_output_tokens=50)
    assert (reply.status, reply.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert [item.type for item in reply.output] == ["message"]


async def test_what_needs_storage_or_a_hosted_tool_is_refused_with_its_remedy(http, served):
    for fields, words in [
        ({"previous_response_id": "resp_1"}, "Send the whole history in `input`"),
        ({"conversation": "conv_1"}, "stores nothing"),
        ({"input": [{"id": "msg_1"}]}, "set `store` to false"),
        ({"background": True}, "`background`"),
        ({"prompt_cache_options": {"prewarm": True}}, "`max_output_tokens` to 1"),
        ({"tools": [{"type": "web_search"}]}, 'web_search = "disabled"'),
        ({"tools": [{"type": "file_search"}]}, "'file_search'"),
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "beside `type`"),
        ({"input": [{"type": "web_search_call"}]}, "'web_search_call'"),
        ({"input": [{"role": "user", "content": [{"type": "input_file"}]}]}, "'input_file'"),
        ({"input": [{"type": "function_call_output", "call_id": "a", "output": ""}]}, "no call"),
        ({"input": []}, "no `input`"),
        ({"text": {"format": {"type": "json_schema"}}}, "is missing"),
    ]:
        response = await http.post("responses", json={"input": "Hi", "stream": True, **fields})
        assert response.status_code == 400
        assert words in response.json()["error"]["message"]
    assert not served.machine.recipes


async def test_a_failure_in_a_stream_is_an_event_and_an_exception(client):
    seen = []
    with pytest.raises(openai.APIError, match="the sampler failed"):  # noqa: PT012
        async for event in await client.responses.create(model="first", input="fail", stream=True):
            seen.append(event)
    assert (seen[-1].type, seen[-1].response.error.code) == ("response.failed", "server_error")
