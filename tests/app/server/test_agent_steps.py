"""An agent sends its whole history at each step, and the model reads only what is new."""

import random

import pytest
from msgspec.structs import replace

from inglenook_engine.options import LiveSettings
from tests.support.scripted import calling

SYSTEM = random.Random(1).randbytes(1500).hex()  # 3,000 tokens, since a token is a byte here.
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}


async def chat_step(client, claude, history, result):
    tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
    messages = [{"role": "system", "content": SYSTEM}, *history]
    reply = await client.chat.completions.create(model="first", messages=messages, tools=tools)
    said = reply.choices[0].message
    history += [said, {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": result}]
    return reply.usage.total_tokens


async def responses_step(client, claude, history, result):
    tools = [{"type": "function", "name": "read", "parameters": SCHEMA}]
    reply = await client.responses.create(
        model="first", instructions=SYSTEM, input=history, tools=tools
    )
    output = {"type": "function_call_output", "call_id": reply.output[-1].call_id, "output": result}
    history += [*reply.output, output]
    return reply.usage.total_tokens


async def messages_step(client, claude, history, result):
    """As Claude Code does it: with a stamp that changes, and a system note after each result."""
    stamp = f"x-anthropic-billing-header: cc_version=2.1; cch={len(history):05};"
    reply = await claude.messages.create(
        model="first",
        max_tokens=500,
        system=[{"type": "text", "text": text} for text in (stamp, SYSTEM)],
        messages=history,
        tools=[{"name": "read", "input_schema": SCHEMA}],
    )
    output = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": result}
    history += [{"role": "assistant", "content": reply.content}]
    history += [{"role": "user", "content": [output]}, {"role": "system", "content": "Go on."}]
    usage = reply.usage
    return usage.input_tokens + usage.cache_read_input_tokens + usage.output_tokens


@pytest.mark.parametrize(
    ("step", "memory"),
    [
        (chat_step, "plain"),
        (responses_step, "plain"),
        (messages_step, "plain"),
        (responses_step, "window"),
        (messages_step, "recurrent"),
    ],
)
async def test_ten_steps_read_little_more_than_the_new_tokens(client, claude, served, step, memory):
    script, chance = served.script, random.Random(2)
    served.settings.change(engine=LiveSettings(speculate=False))
    script.capabilities = replace(script.capabilities, memory=memory)
    script.reply = lambda request: "Next.\n" + calling("read", path=f"{len(request.messages)}.py")
    history, side_tokens = [{"role": "user", "content": "Mend the bug."}], 0
    for _ in range(10):
        length = await step(client, claude, history, chance.randbytes(50).hex())
        side = [{"role": "user", "content": f"{chance.randbytes(20).hex()} say:A title"}]
        reply = await client.chat.completions.create(model="first", messages=side)
        side_tokens += reply.usage.total_tokens
    new = length + side_tokens
    assert len(SYSTEM) < script.model.tokens_read <= 1.1 * new
