"""Other apps' tool calls come in as steps, each with its result."""

import html
import json

import pytest

from inglenook.chats.prompt.turns import turns_of
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.formats import (
    chatgpt,
    claude,
    jan,
    llama_cpp,
    lm_studio,
    open_webui,
)
from inglenook.transfer.importing.tree_conversion import to_archive
from inglenook_engine.requests import Request
from inglenook_engine.text.tool_calls.requests import check_tools

ARGUMENTS = {"city": "Oslo"}
JSON = json.dumps(ARGUMENTS)
CALL = {"id": "c", "function": {"name": "rain", "arguments": JSON}}


def text(words):
    return {"type": "text", "text": words}


def chatgpt_chat():
    said = [("assistant", "all", "Wait."), ("assistant", "rain", JSON), ("tool", "all", "12 mm")]
    mapping = {
        str(at): {
            "parent": str(at - 1),
            "message": {"author": {"role": role}, "recipient": to, "content": {"parts": [words]}},
        }
        for at, (role, to, words) in enumerate([*said, ("assistant", "all", "Wet.")])
    }
    return {"mapping": mapping}


def claude_chat():
    use = {"type": "tool_use", "id": "c", "name": "rain", "input": ARGUMENTS}
    result = {"type": "tool_result", "tool_use_id": "c", "content": [text("12 mm")]}
    blocks = [text("Wait."), use, result, text("Wet.")]
    return {"chat_messages": [{"sender": "assistant", "content": blocks}]}


def jan_chat():
    call = {"type": "tool_call", "tool_name": "rain", "input": ARGUMENTS, "output": [text("12 mm")]}
    return {"messages": [{"role": "assistant", "content": [text("Wait."), call, text("Wet.")]}]}


def older_jan_chat():
    metadata = {"tool_calls": [{"tool": CALL, "response": {"content": [text("12 mm")]}}]}
    first = {"role": "assistant", "content": [text("Wait.")], "metadata": metadata}
    return {"messages": [first, {"role": "assistant", "content": [text("Wet.")]}]}


def llama_cpp_chat():
    first = {"role": "assistant", "content": "Wait.", "toolCalls": json.dumps([CALL])}
    result = {"role": "tool", "content": "12 mm", "toolCallId": "c"}
    return {"messages": [first, result, {"role": "assistant", "content": "Wet."}]}


def lm_studio_chat():
    request = {"type": "toolCallRequest", "callId": 7, "name": "rain", "parameters": ARGUMENTS}
    result = {"type": "toolCallResult", "callId": 7, "content": json.dumps([text("12 mm")])}
    blocks = [[text("Wait."), request], [result], [text("Wet.")]]
    steps = [{"type": "contentBlock", "content": block} for block in blocks]
    return {"messages": [{"versions": [{"role": "assistant", "steps": steps}]}]}


def open_webui_chat():
    arguments, result = (html.escape(json.dumps(each)) for each in (JSON, "12 mm"))
    block = f'<details type="tool_calls" name="rain" arguments="{arguments}" result="{result}">'
    return {"messages": [{"role": "assistant", "content": f"Wait.\n{block}</details>\nWet."}]}


def newer_open_webui_chat():
    output = [
        {"type": "message", "content": [text("Wait.")]},
        {"type": "function_call", "call_id": "c", "name": "rain", "arguments": JSON},
        {"type": "function_call_output", "call_id": "c", "output": [text("12 mm")]},
        {"type": "message", "content": [text("Wet.")]},
    ]
    return {"messages": [{"role": "assistant", "output": output}]}


@pytest.mark.parametrize(
    ("app", "chat"),
    [
        (chatgpt, chatgpt_chat),
        (claude, claude_chat),
        (jan, jan_chat),
        (jan, older_jan_chat),
        (llama_cpp, llama_cpp_chat),
        (lm_studio, lm_studio_chat),
        (open_webui, open_webui_chat),
        (open_webui, newer_open_webui_chat),
    ],
)
def test_a_call_keeps_its_place_and_its_result_and_can_be_sent_to_a_model(app, chat):
    [reply] = to_archive(app.NAME, app.read(Fields(chat()))).messages
    before, call, after = reply.steps
    assert (before.text, after.text) == ("Wait.", "Wet.")
    assert (call.name, call.arguments, call.result, call.state) == ("rain", JSON, "12 mm", "done")
    check_tools(Request(messages=tuple(turns_of([reply]))))
