"""A response's output items. Each gives the events that open it, add to it and close it."""

from inglenook.server.core.errors import Json
from inglenook.server.core.job import new_id, token_logprobs
from inglenook.server.responses.tools import ClientTool, custom_input
from inglenook_engine.events import Logprob

ItemEvent = tuple[str, Json]
"""An event's type without "response.", and its fields without those that locate the item."""


class Item:
    ID_PREFIX = ""

    def __init__(self) -> None:
        self.id = new_id(self.ID_PREFIX)
        self._pieces: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def body(self, status: str) -> Json:
        raise NotImplementedError

    def opening(self) -> list[ItemEvent]:
        return []

    def add(self, text: str, logprobs: tuple[Logprob, ...] = ()) -> list[ItemEvent]:
        self._pieces.append(text)
        return []

    def closing(self) -> list[ItemEvent]:
        return []


class _TextItem(Item):
    """An item with one part, whose text is streamed. The kinds differ in their names for things."""

    PART_TYPE = PART_EVENT = TEXT_EVENT = INDEX = ""

    def opening(self) -> list[ItemEvent]:
        return [(f"{self.PART_EVENT}.added", {self.INDEX: 0, "part": self._part()})]

    def add(self, text: str, logprobs: tuple[Logprob, ...] = ()) -> list[ItemEvent]:
        super().add(text)
        return [(f"{self.TEXT_EVENT}.delta", {self.INDEX: 0, "delta": text})]

    def closing(self) -> list[ItemEvent]:
        return [
            (f"{self.TEXT_EVENT}.done", {self.INDEX: 0, "text": self.text}),
            (f"{self.PART_EVENT}.done", {self.INDEX: 0, "part": self._part()}),
        ]

    def _part(self) -> Json:
        return {"type": self.PART_TYPE, "text": self.text}

    def _parts(self) -> list[Json]:
        return [self._part()] if self._pieces else []


class AnswerItem(_TextItem):
    ID_PREFIX, INDEX = "msg_", "content_index"
    PART_TYPE, PART_EVENT, TEXT_EVENT = "output_text", "content_part", "output_text"

    def __init__(self) -> None:
        super().__init__()
        self._logprobs: list[Json] = []

    def body(self, status: str) -> Json:
        fields = {"role": "assistant", "content": self._parts()}
        return {"id": self.id, "type": "message", "status": status, **fields}

    def add(self, text: str, logprobs: tuple[Logprob, ...] = ()) -> list[ItemEvent]:
        [(kind, fields)], tokens = super().add(text), token_logprobs(logprobs)
        self._logprobs += tokens
        return [(kind, {**fields, "logprobs": tokens})]

    def closing(self) -> list[ItemEvent]:
        (kind, fields), part_done = super().closing()
        return [(kind, {**fields, "logprobs": self._logprobs}), part_done]

    def _part(self) -> Json:
        return {**super()._part(), "annotations": [], "logprobs": self._logprobs}


class Reasoning(_TextItem):
    ID_PREFIX, INDEX = "rs_", "content_index"
    PART_TYPE, PART_EVENT, TEXT_EVENT = "reasoning_text", "content_part", "reasoning_text"

    def body(self, status: str) -> Json:
        return {"id": self.id, "type": "reasoning", "summary": [], "content": self._parts()}


class ReasoningSummary(_TextItem):
    """The whole reasoning, for a client that asks for a summary and shows nothing else."""

    ID_PREFIX, INDEX, PART_TYPE = "rs_", "summary_index", "summary_text"
    PART_EVENT, TEXT_EVENT = "reasoning_summary_part", "reasoning_summary_text"

    def body(self, status: str) -> Json:
        return {"id": self.id, "type": "reasoning", "summary": self._parts()}


class Call(Item):
    def __init__(self, call_id: str, tool: ClientTool) -> None:
        super().__init__()
        self._tool = tool
        self._names = {"id": self.id, "call_id": call_id, "name": tool.name}
        if tool.namespace:
            self._names["namespace"] = tool.namespace


class FunctionCall(Call):
    ID_PREFIX = "fc_"

    def body(self, status: str) -> Json:
        return {"type": "function_call", **self._names, "status": status, "arguments": self.text}

    def add(self, text: str, logprobs: tuple[Logprob, ...] = ()) -> list[ItemEvent]:
        super().add(text)
        return [("function_call_arguments.delta", {"delta": text})]

    def closing(self) -> list[ItemEvent]:
        return [("function_call_arguments.done", {"name": self._tool.name, "arguments": self.text})]


class CustomCall(Call):
    """The model writes its text inside JSON, so it is sent in one piece at the end."""

    ID_PREFIX = "ctc_"

    def body(self, status: str) -> Json:
        text = custom_input(self.text)
        return {"type": "custom_tool_call", **self._names, "status": status, "input": text}

    def closing(self) -> list[ItemEvent]:
        text = custom_input(self.text)
        return [
            ("custom_tool_call_input.delta", {"delta": text}),
            ("custom_tool_call_input.done", {"input": text}),
        ]
