"""Puts tools, earlier calls and their results into a prompt, as far as can be through its template.

A sample chat is rendered to learn the template's format, and which of the three it prints. What it
leaves out is written into the messages' text.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from jinja2 import TemplateError
from msgspec.structs import replace

from inglenook_engine.events import CallEnded
from inglenook_engine.requests import Request, Tool, ToolCall, Turn
from inglenook_engine.text.tool_calls.call_events import SHORT_ID, CallEvents
from inglenook_engine.text.tool_calls.call_format import CallFormat, triggers
from inglenook_engine.text.tool_calls.cursor import END, Cursor, finish
from inglenook_engine.text.tool_calls.formats import FORMATS, GENERAL
from inglenook_engine.text.tool_calls.messages import definition_of
from inglenook_engine.text.tool_calls.parser import CallParser
from inglenook_engine.text.tool_calls.writer import filled, write_calls

Render = Callable[[Sequence[Turn], Sequence[Tool], bool], str]
"""Renders turns and tools. With True, a call's arguments are given as JSON text, and not a dict."""

INSTRUCTIONS = """\
You can call these tools:
<tools>
{tools}
</tools>

To call a tool, reply in exactly this form:
{example}
The result will come back to you. If no tool is needed, answer in plain words."""
AFTER_RESULTS = "Use this to answer me in plain words, unless you need a different call."
"""Without this after a result, a small model makes the same call again."""
_EXAMPLE = ToolCall("123456789", "tool_name", '{"argument_name": "value"}')

_TOOL = Tool(
    "sample_tool",
    "SampleDescription",
    '{"type": "object", "properties": {"word": {"type": "string", "description": "A word"}}}',
)
_CALLS = [ToolCall(f"sample00{n}", _TOOL.name, f'{{"word": "SampleWord{n}"}}') for n in (1, 2)]
_QUESTION = Turn("user", "SampleQuestion")


class ToolPrompts:
    """How one template takes tools."""

    def __init__(self, source: str, render: Render) -> None:
        self._render, self._as_text = render, False
        self._offer = [_TOOL]
        if not (offer := self._sample(())):
            self._offer = []
        with_call = self._sample(_CALLS[:1])
        if "SampleWord1" not in with_call:
            self._as_text = True
            with_call = self._sample(_CALLS[:1])
        printed = _format_in(with_call.partition(_QUESTION.content)[2], source + with_call)
        named = (f for f in FORMATS if any(sign in source + offer for sign in f.signs))
        self.format: CallFormat = printed or next(named, GENERAL)
        native = self.format is not GENERAL
        self._prints_tools = native and _TOOL.description in offer
        self._prints_calls = printed is not None
        if not printed:
            with_call = self._sample(_CALLS[:1], written=True)
        self._prints_results = native and "SampleResult" in with_call
        self._prints_several = not printed or "SampleWord2" in self._sample(_CALLS)
        with_text = self._sample(_CALLS[:1], text="SampleText")
        late = "SampleText" in with_text.partition("SampleResult")[2]
        dropped = "SampleReasoning" in with_text and "SampleText" not in with_text
        self._text_is_reasoning = bool(printed) and (late or dropped or not with_text)
        """Whether text that came before a call is given to the template as reasoning. gpt-oss
        refuses such text beside reasoning, and Gemma would end its turn after it."""

    def render(self, turns: Sequence[Turn], tools: Sequence[Tool], render: Render) -> str:
        turns = list(self._with_results(list(self._with_calls(self._with_own_ids(turns)))))
        if not tools:
            return render(turns, (), self._as_text)
        if self._prints_tools:
            # A template may fail on a schema that it did not foresee. The list is then written out.
            with suppress(TemplateError):
                text = render(turns, tools, self._as_text)
                if all(tool.name in text for tool in tools):
                    return text
        return render(self._with_instructions(turns, tools), (), self._as_text)

    def _sample(self, calls: Sequence[ToolCall], text: str = "", written: bool = False) -> str:
        reply = Turn("assistant", text, "SampleReasoning" * bool(text), tuple(calls))
        turns = [_QUESTION, Turn("assistant", "SampleCall") if written else reply][: len(calls) + 1]
        turns += (Turn("tool", "SampleResult", call_id=call.id) for call in calls)
        try:
            return self._render(turns, self._offer, self._as_text)
        except TemplateError:
            return ""

    def _with_own_ids(self, turns: Sequence[Turn]) -> list[Turn]:
        """Give calls ids that the template takes, and put results in the order of their calls.

        Most templates print no ids, so the order is all that pairs a result with its call.
        """
        known: dict[str, tuple[int, str]] = {}
        count, renamed = 0, list[Turn]()
        for are_results, group in groupby(turns, lambda turn: turn.role == "tool"):
            if are_results:
                results = sorted(group, key=lambda turn: known[turn.call_id])
                renamed += (replace(turn, call_id=known[turn.call_id][1]) for turn in results)
                continue
            for turn in group:
                for call in turn.calls:
                    holes = {"id": _short_id(call.id), "name": call.name, "n": str(count)}
                    known[call.id] = count, filled(self.format.call_id, holes)
                    count += 1
                calls = tuple(replace(call, id=known[call.id][1]) for call in turn.calls)
                renamed.append(replace(turn, calls=calls))
        return renamed

    def _with_calls(self, turns: list[Turn]) -> Iterator[Turn]:
        count = 0
        waiting: list[ToolCall] = []
        for turn in turns:
            if turn.calls and not self._prints_calls:
                written = write_calls(self.format, turn.calls, count)
                count += len(turn.calls)
                content = f"{turn.content}\n{written}" if turn.content else written
                yield replace(turn, content=content, calls=())
                continue
            if turn.calls and turn.content and self._text_is_reasoning:
                reasoning = f"{turn.reasoning}\n\n{turn.content}".strip()
                turn = replace(turn, content="", reasoning=reasoning)
            if turn.calls and not self._prints_several:
                turn, waiting = replace(turn, calls=turn.calls[:1]), list(turn.calls[1:])
            elif waiting and turn.call_id == waiting[0].id:
                yield Turn("assistant", "", calls=(waiting.pop(0),))
            yield turn

    def _with_results(self, turns: list[Turn]) -> Iterator[Turn]:
        for are_results, group in groupby(turns, lambda turn: turn.role == "tool"):
            if are_results and not self._prints_results:
                results = list(group)
                texts = (f"<tool_response>\n{turn.content}\n</tool_response>" for turn in results)
                content = "\n".join([*texts, AFTER_RESULTS])
                images = tuple(image for turn in results for image in turn.images)
                yield Turn("user", content, images=images)
            else:
                yield from group

    def _with_instructions(self, turns: list[Turn], tools: Sequence[Tool]) -> list[Turn]:
        listed = (json.dumps(definition_of(tool)["function"], ensure_ascii=False) for tool in tools)
        example = write_calls(self.format, [_EXAMPLE])
        text = INSTRUCTIONS.format(tools="\n".join(listed), example=example)
        if turns and turns[0].role == "system":
            return [replace(turns[0], content=f"{turns[0].content}\n\n{text}"), *turns[1:]]
        return [Turn("system", text), *turns]


def _short_id(call_id: str) -> str:
    short = call_id.removeprefix("call_")
    if SHORT_ID.fullmatch(short):
        return short
    return hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:9]


def _format_in(rendered: str, evidence: str) -> CallFormat | None:
    """The first format whose parser reads the sample call back from the rendered text."""
    end = rendered.find("SampleWord1")
    if end < 0:
        return None
    for call_format in FORMATS:
        marker = triggers(call_format)[0]
        starts = [rendered.rfind(marker, 0, end)]
        if "" in triggers(call_format):
            if not any(sign in evidence for sign in call_format.signs):
                continue
            name = rendered.rfind(_TOOL.name, 0, end)
            starts += (rendered.rfind(bracket, 0, name) for bracket in "{[")
        if any(start >= 0 and _reads_back(call_format, rendered[start:]) for start in starts):
            return call_format
    return None


def _reads_back(call_format: CallFormat, text: str) -> bool:
    calls = CallEvents(Request())  # With no tool to fit, the slow schema checker is not imported.
    finish(CallParser(call_format, Cursor(text + END), calls, lambda: None).read(True))
    ended = [event.call for event in calls.events if isinstance(event, CallEnded)]
    return [(call.name, call.arguments) for call in ended] == [(_TOOL.name, _CALLS[0].arguments)]
