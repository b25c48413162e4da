"""Writes a reply as OpenAI's response: a list of output items, one open at a time."""

import itertools
import time

from inglenook.server.core.errors import ApiError, Json
from inglenook.server.core.job import TokenUsage, named_event, new_id
from inglenook.server.responses.items import (
    AnswerItem,
    CustomCall,
    FunctionCall,
    Item,
    ItemEvent,
    Reasoning,
    ReasoningSummary,
)
from inglenook.server.responses.tools import Toolset
from inglenook_engine.events import (
    CallArguments,
    CallEnded,
    CallStarted,
    Event,
    Finished,
    Logprob,
    Started,
    Text,
)


class ResponseEncoder:
    def __init__(self, echoed: Json, toolset: Toolset, as_summary: bool, model: str) -> None:
        self._toolset = toolset
        self._reasoning_kind = ReasoningSummary if as_summary else Reasoning
        self._output: list[Json] = []
        self._response: Json = {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "status": "in_progress",
            "output": self._output,
            "store": False,
            **dict.fromkeys(("error", "incomplete_details", "previous_response_id", "usage")),
            **echoed,
        }
        self._numbers = itertools.count()
        self._created = False
        self._item: Item | None = None
        self._index = -1
        self._cut_short = False
        self._reasoning_tokens = 0

    def feed(self, choice: int, event: Event) -> bytes:
        match event:
            case Started():
                return self.keep_alive()
            case Text(answer, reasoning, logprobs):
                thought = self._write(self._reasoning_kind, reasoning)
                return thought + self._write(AnswerItem, answer, logprobs)
            case CallStarted(_, call_id, name):
                tool = self._toolset.for_client(name)
                return self._open((CustomCall if tool.custom else FunctionCall)(call_id, tool))
            case CallArguments(_, text) if self._item:
                return self._item_events(self._item, self._item.add(text))
            case CallEnded(complete=True):
                return self._close()
            case CallEnded():
                # Agents run a call as soon as its item is done, so one that was cut never is.
                self._item, self._cut_short = None, True
            case Finished(reason):
                self._cut_short |= reason == "length"
                self._reasoning_tokens = event.reasoning_tokens
                return self._close(self._status)
        return b""

    def keep_alive(self) -> bytes:
        """A real event, since Codex's idle timeout does not count comments."""
        created = b"" if self._created else self._event("created", response=self._response)
        self._created = True
        return created + self._event("in_progress", response=self._response)

    def end(self, usage: TokenUsage) -> bytes:
        return self._event(self._status, response=self.whole(usage))

    def fail(self, error: ApiError) -> bytes:
        """Agents act on the first of these two events, and OpenAI's client raises at the second."""
        detail = {"code": error.code or "server_error", "message": str(error)}
        response = self._response | {"status": "failed", "error": detail}
        failed = self._event("failed", response=response)
        fields = {**detail, "param": error.param, **error.openai_body()}
        return failed + named_event(
            {"type": "error", "sequence_number": next(self._numbers), **fields}
        )

    def whole(self, usage: TokenUsage) -> Json:
        return self._response | {
            "status": self._status,
            "incomplete_details": {"reason": "max_output_tokens"} if self._cut_short else None,
            "usage": {
                "input_tokens": usage.prompt,
                "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
                "output_tokens": usage.completion,
                "output_tokens_details": {"reasoning_tokens": self._reasoning_tokens},
                "total_tokens": usage.prompt + usage.completion,
            },
        }

    @property
    def _status(self) -> str:
        return "incomplete" if self._cut_short else "completed"

    def _write(self, kind: type[Item], text: str, logprobs: tuple[Logprob, ...] = ()) -> bytes:
        if not text:
            return b""
        item = self._item if isinstance(self._item, kind) else kind()
        opening = b"" if item is self._item else self._open(item)
        return opening + self._item_events(item, item.add(text, logprobs))

    def _open(self, item: Item) -> bytes:
        closing = self._close()
        self._item, self._index = item, self._index + 1
        body = item.body("in_progress")
        added = self._event("output_item.added", output_index=self._index, item=body)
        return closing + added + self._item_events(item, item.opening())

    def _close(self, status: str = "completed") -> bytes:
        item, self._item = self._item, None
        if not item:
            return b""
        closing, body = self._item_events(item, item.closing()), item.body(status)
        self._output.append(body)
        return closing + self._event("output_item.done", output_index=self._index, item=body)

    def _item_events(self, item: Item, events: list[ItemEvent]) -> bytes:
        place = {"item_id": item.id, "output_index": self._index}
        return b"".join(self._event(kind, **place, **fields) for kind, fields in events)

    def _event(self, kind: str, **fields: object) -> bytes:
        number = next(self._numbers)
        return named_event({"type": f"response.{kind}", "sequence_number": number, **fields})
