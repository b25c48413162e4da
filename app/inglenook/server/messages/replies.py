"""Writes a reply as Anthropic's message: a list of content blocks, one open at a time."""

import msgspec

from inglenook.server.core.errors import ApiError, Json
from inglenook.server.core.job import TokenUsage, named_event, new_id
from inglenook_engine.events import (
    CallArguments,
    CallEnded,
    CallStarted,
    Event,
    Finished,
    Started,
    Text,
)

_SIGNATURE = "unsigned"
"""Some clients do not send a thinking block back unless it has a signature. It is never checked."""


class MessageEncoder:
    def __init__(self, max_tokens: int | None, model: str) -> None:
        self._max_tokens = max_tokens
        self._envelope = {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": model,
        }
        self._ending: Json = {"stop_reason": None, "stop_sequence": None}
        self._blocks: list[Json] = []
        """The blocks that have ended, without any call that was cut short."""
        self._index = -1
        self._open_type: str | None = None
        self._pieces: list[str] = []
        self._call_was_cut = False
        self._thinking_tokens = 0

    def feed(self, choice: int, event: Event) -> bytes:
        match event:
            case Started():
                usage = TokenUsage(event.prompt_tokens, event.cached_tokens, 0)
                return named_event({"type": "message_start", "message": self.whole(usage)})
            case _ if self._max_tokens == 0:
                # The client only wants its prompt cached. The engine's one token is dropped.
                self._ending["stop_reason"] = "max_tokens"
            case Text(answer, reasoning):
                return self._write("thinking", reasoning) + self._write("text", answer)
            case CallStarted(_, call_id, name):
                return self._open({"type": "tool_use", "id": call_id, "name": name, "input": {}})
            case CallArguments(_, text):
                return self._delta({"type": "input_json_delta", "partial_json": text})
            case CallEnded(_, call, _, complete):
                self._call_was_cut |= not complete
                if complete:
                    block = {"type": "tool_use", "id": call.id, "name": call.name}
                    self._blocks.append({**block, "input": _input(call.arguments)})
                return self._close()
            case Finished():
                self._ending["stop_reason"] = self._stop_reason(event)
                self._ending["stop_sequence"] = event.stop_string or None
                self._thinking_tokens = event.reasoning_tokens
                return self._close()
        return b""

    def keep_alive(self) -> bytes:
        return named_event({"type": "ping"})

    def end(self, usage: TokenUsage) -> bytes:
        delta = {"type": "message_delta", "delta": self._ending, "usage": self._usage(usage)}
        return named_event(delta) + named_event({"type": "message_stop"})

    def fail(self, error: ApiError) -> bytes:
        return named_event(error.anthropic_body())

    def whole(self, usage: TokenUsage) -> Json:
        message = {**self._envelope, "content": self._blocks, **self._ending}
        return {**message, "usage": self._usage(usage)}

    def _usage(self, usage: TokenUsage) -> Json:
        """In this protocol `input_tokens` leaves out the cached ones, and clients add them up."""
        return {
            "input_tokens": usage.prompt - usage.cached,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": usage.cached,
            "output_tokens": 0 if self._max_tokens == 0 else usage.completion,
            "output_tokens_details": {"thinking_tokens": self._thinking_tokens},
        }

    def _stop_reason(self, end: Finished) -> str:
        if end.reason == "length" and end.completion_tokens != self._max_tokens:
            return "model_context_window_exceeded"
        if end.reason == "length" or self._call_was_cut:
            return "max_tokens"
        if end.reason == "tool_calls":
            return "tool_use"
        return "stop_sequence" if end.stop_string else "end_turn"

    def _write(self, kind: str, text: str) -> bytes:
        """Add to a block of text or of thinking. Each keeps its text under its type's name."""
        if not text:
            return b""
        opening = b"" if self._open_type == kind else self._open(_text_block(kind, "", ""))
        self._pieces.append(text)
        return opening + self._delta({"type": f"{kind}_delta", kind: text})

    def _open(self, block: Json) -> bytes:
        closing = self._close()
        self._index, self._open_type = self._index + 1, block["type"]
        return closing + self._block_event("content_block_start", content_block=block)

    def _delta(self, delta: Json) -> bytes:
        return self._block_event("content_block_delta", delta=delta)

    def _close(self) -> bytes:
        kind, self._open_type = self._open_type, None
        if kind in ("text", "thinking"):
            self._blocks.append(_text_block(kind, "".join(self._pieces), _SIGNATURE))
            self._pieces.clear()
        closing = self._block_event("content_block_stop") if kind else b""
        if kind == "thinking":
            return self._delta({"type": "signature_delta", "signature": _SIGNATURE}) + closing
        return closing

    def _block_event(self, kind: str, **fields: Json) -> bytes:
        return named_event({"type": kind, "index": self._index, **fields})


def _text_block(kind: str, text: str, signature: str) -> Json:
    return {"type": kind, kind: text, **({"signature": signature} if kind == "thinking" else {})}


def _input(arguments: str) -> Json:
    """The protocol has only objects. Anything else is wrapped, for the client's check to refuse."""
    try:
        return msgspec.json.decode(arguments, type=dict[str, msgspec.Raw])
    except (ValueError, RecursionError):
        return {"INVALID_JSON": arguments}
