"""Numbers and judges the calls of one reply, local or remote, and makes their events."""

import re
import secrets
import string

from inglenook_engine.events import CallArguments, CallEnded, CallEvent, CallStarted, Text
from inglenook_engine.requests import Request, ToolCall
from inglenook_engine.text.tool_calls.requests import callable_tools
from inglenook_engine.text.tool_calls.schemas import problem_with

CUT_SHORT = "The call was cut short, so it was not run."
SHORT_ID = re.compile("[A-Za-z0-9]{9}")
"""The only ids that Mistral's templates take. Ours are one of these, after `call_`."""


class CallEvents:
    def __init__(self, request: Request) -> None:
        self.tools = {tool.name: tool for tool in callable_tools(request)}
        self.events: list[Text | CallEvent] = []
        self.count = 0
        """How many calls have started."""
        self.open: CallStarted | None = None
        self._parallel = request.parallel_tool_calls
        self._ids = {call.id for turn in request.messages for call in turn.calls}
        self._arguments: list[str] = []

    def take(self) -> list[Text | CallEvent]:
        events, self.events = self.events, []
        return events

    def start(self, name: str, wanted_id: str | None = None) -> None:
        """The call gets `wanted_id` unless another call in the chat has it."""
        if not wanted_id or wanted_id in self._ids:
            characters = string.ascii_letters + string.digits
            wanted_id = "call_" + "".join(secrets.choice(characters) for _ in range(9))
        self._ids.add(wanted_id)
        self.open, self._arguments = CallStarted(self.count, wanted_id, name), []
        self.events.append(self.open)
        self.count += 1

    def add(self, text: str) -> None:
        assert self.open
        self._arguments.append(text)
        if self.events and isinstance(last := self.events[-1], CallArguments):
            self.events[-1] = CallArguments(last.index, last.text + text)
        elif text:
            self.events.append(CallArguments(self.open.index, text))

    def end(self, problem: str = "") -> None:
        """End the open call. Unless it has a `problem` already, look for one."""
        assert self.open
        started, self.open = self.open, None
        call = ToolCall(started.id, started.name, "".join(self._arguments))
        complete = problem != CUT_SHORT
        self.events.append(CallEnded(started.index, call, problem or self._judge(call), complete))

    def _judge(self, call: ToolCall) -> str:
        if call.name not in self.tools:
            return f"There is no tool named {call.name[:128]!r} that may be called."
        if self.count > 1 and not self._parallel:
            return "Only one call is allowed in a reply."
        return problem_with(call.arguments, self.tools[call.name])
