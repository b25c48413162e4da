"""Renders a call through a chat template, and reads it back with the format that was chosen."""

import json
import re

from inglenook_engine.errors import RequestError
from inglenook_engine.events import CallEnded
from inglenook_engine.requests import Request, Tool, ToolCall, Turn
from inglenook_engine.text.reasoning import ReasoningSplitter
from inglenook_engine.text.reasoning_styles import style_of
from inglenook_engine.text.template import ChatTemplate
from inglenook_engine.text.tool_calls.call_format import triggers
from inglenook_engine.text.tool_calls.formats import GENERAL
from inglenook_engine.text.tool_calls.reader import CallReader

ARGUMENTS = {
    "text": 'Grüße, "you" & <b>all</b>:\n  C:\\dir {1}',
    "code": "007",
    "count": 3,
    "exact": True,
    "options": {"tags": ["a", "b c"], "ratio": 0.5},
}
TYPES = {"text": "string", "code": "string", "count": "integer", "exact": "boolean"}
PROPERTIES = {
    key: {"type": TYPES.get(key, "object"), "description": "A value"} for key in ARGUMENTS
}
TOOL = Tool(
    "save_note",
    "Saves a note.",
    json.dumps({"type": "object", "properties": PROPERTIES, "required": ["text"]}),
)
TURNS = (
    Turn("user", "Question"),
    Turn("assistant", "", calls=(ToolCall("call_1", TOOL.name, json.dumps(ARGUMENTS)),)),
    Turn("tool", "ResultText", call_id="call_1"),
)


def takes_tools(source: str) -> bool:
    return bool(re.search(r"\b(tools|tool_calls)\b", source))


def round_trip(source: str) -> tuple[str, str]:
    """The name of the template's format, and what went wrong, or ""."""
    template = ChatTemplate(source, "", "").offering([TOOL])
    call_format = template.tool_prompts.format
    try:
        text = template.render(TURNS, thinking=True)
    except RequestError as error:
        return call_format.name, str(error)
    if TOOL.description not in text or "ResultText" not in text:
        return call_format.name, "the tool or its result is not in the prompt"
    reply = text[: text.index("ResultText")]
    name = reply.rindex(TOOL.name, 0, reply.rindex("007"))
    markers = ("{", "[") if "" in triggers(call_format) else triggers(call_format)[:1]
    reply = reply[max(reply.rfind(marker, 0, name) for marker in markers) :]
    splitter = ReasoningSplitter("start", style_of(source, ""), False)
    reader = CallReader(call_format, Request(tools=(TOOL,)), splitter)
    events = [event for character in reply for event in reader.feed(character)]
    ended = next((event for event in events if isinstance(event, CallEnded)), None)
    if not ended or ended.problem:
        return call_format.name, ended.problem if ended else "no call was read"
    if json.loads(ended.call.arguments) != ARGUMENTS:
        return call_format.name, f"the arguments became {ended.call.arguments}"
    unknown = "its own format is not described, so it gets the general prompt"
    return call_format.name, unknown if call_format is GENERAL else ""
