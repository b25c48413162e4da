"""Turns the pieces of calls that a remote model streams into events, one call at a time."""

import json
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from inglenook_engine.events import CallEvent, Text
from inglenook_engine.requests import Request, Tool
from inglenook_engine.text.tokens import well_formed
from inglenook_engine.text.tool_calls.call_events import CUT_SHORT, CallEvents
from inglenook_engine.text.tool_calls.messages import definition_of, shielded_tool


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class CallDelta(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


@dataclass
class _Call:
    index: int | None
    id: str | None
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    sent: int = 0


def tool_fields(request: Request) -> dict[str, Any]:
    """The request's JSON fields that offer its tools. Defaults are left out."""
    if not request.tools:
        return {}
    tools = [definition_of(shielded_tool(tool, well_formed)) for tool in request.tools]
    fields: dict[str, Any] = {"tools": tools}
    if isinstance(choice := request.tool_choice, Tool):
        fields["tool_choice"] = {"type": "function", "function": {"name": choice.name}}
    elif choice != "auto":
        fields["tool_choice"] = choice
    return fields if request.parallel_tool_calls else fields | {"parallel_tool_calls": False}


class RemoteCalls:
    """A server may interleave its calls. A later one then waits until the open one is whole."""

    def __init__(self, request: Request) -> None:
        self.events = CallEvents(request)
        self._waiting: list[_Call] = []

    def feed(self, delta: CallDelta) -> list[Text | CallEvent]:
        function = delta.function or _Function()
        # Some servers give every call the same index, or none, so a new id means a new call too.
        same = (
            call
            for call in reversed(self._waiting)
            if delta.index in (None, call.index) and (not delta.id or call.id in (None, delta.id))
        )
        call = next(same, None)
        if not call or (function.name and call.pieces and _is_whole(call)):
            if not (function.name or delta.id):
                return []
            self._waiting.append(call := _Call(delta.index, delta.id))
        if function.name and function.name != call.name:
            call.name += function.name
        if (arguments := function.arguments) not in (None, ""):
            call.pieces.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        while self._waiting[0] is not call and _is_whole(self._waiting[0]):
            self._end("")
        if self._waiting[0].pieces:
            self._send()
        return self.events.take()

    def flush(self, cut: bool) -> list[Text | CallEvent]:
        """The last events. `cut` says that the model did not end the reply itself."""
        while self._waiting:
            unfinished = len(self._waiting) == 1 or not _is_whole(self._waiting[0])
            self._end(CUT_SHORT if cut and unfinished else "")
        return self.events.take()

    def _send(self) -> None:
        call = self._waiting[0]
        if not self.events.open:
            self.events.start(call.name, call.id)
        self.events.add("".join(call.pieces[call.sent :]))
        call.sent = len(call.pieces)

    def _end(self, problem: str) -> None:
        if not problem and not self._waiting[0].pieces:
            self._waiting[0].pieces.append("{}")
        self._send()
        self.events.end(problem)
        del self._waiting[0]


def _is_whole(call: _Call) -> bool:
    try:
        return isinstance(json.loads("".join(call.pieces)), dict)
    except (ValueError, RecursionError):
        return False
