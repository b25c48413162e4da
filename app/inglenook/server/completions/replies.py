"""Writes replies as OpenAI's completions. Chat and text differ only in their choices."""

import time
from collections.abc import Sequence

from inglenook.server.core.errors import ApiError, Json
from inglenook.server.core.job import TokenUsage, data_event, new_id, spelling, token_logprobs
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
from inglenook_engine.requests import ToolCall
from inglenook_engine.text.tool_calls.messages import call_as_json


class ChatChoiceEncoder:
    ID_PREFIX, OBJECT, CHUNK = "chatcmpl-", "chat.completion", "chat.completion.chunk"

    def __init__(self, index: int, with_logprobs: bool) -> None:
        self._index, self._with_logprobs = index, with_logprobs
        self._texts: list[Text] = []
        self._calls: list[ToolCall] = []
        self._call_was_cut = False
        self._reason: str | None = None

    def piece(self, event: Event) -> Json | None:
        match event:
            case Started():
                return self._choice("delta", {"role": "assistant", "content": ""})
            case Text(answer):
                self._texts.append(event)
                return self._choice("delta", {"content": answer} if answer else {}, event)
            case CallStarted(index, call_id, name):
                call = {"index": index, **call_as_json(ToolCall(call_id, name, ""))}
                return self._choice("delta", {"tool_calls": [call]})
            case CallArguments(index, text):
                call = {"index": index, "function": {"arguments": text}}
                return self._choice("delta", {"tool_calls": [call]})
            case CallEnded(complete=True):
                self._calls.append(event.call)
            case CallEnded():
                self._call_was_cut = True
            case Finished(reason):
                # Only "length" tells a client not to run the part of a call that it has been sent.
                self._reason = "length" if self._call_was_cut else reason
                return self._choice("delta", {})
        return None

    def whole(self) -> Json:
        text = _joined(self._texts)
        message: Json = {"role": "assistant", "content": text.answer}
        if self._calls:
            message |= {
                "content": text.answer or None,
                "tool_calls": [*map(call_as_json, self._calls)],
            }
        return self._choice("message", message, text)

    def _choice(self, key: str, message: Json, text: Text | None = None) -> Json:
        if text and text.reasoning:
            message["reasoning_content"] = text.reasoning
        logprobs = {"content": token_logprobs(text.logprobs if text else ())}
        return {
            "index": self._index,
            key: message,
            "logprobs": logprobs if self._with_logprobs else None,
            "finish_reason": self._reason,
        }


class TextChoiceEncoder:
    ID_PREFIX, OBJECT, CHUNK = "cmpl-", "text_completion", "text_completion"

    def __init__(self, index: int, with_logprobs: bool) -> None:
        self._index, self._with_logprobs = index, with_logprobs
        self._texts: list[Text] = []
        self._reason: str | None = None
        self._offset = 0

    def piece(self, event: Event) -> Json | None:
        match event:
            case Started():
                return self._choice(Text())
            case Text():
                self._texts.append(event)
                return self._choice(event)
            case Finished(reason):
                self._reason = reason
                return self._choice(Text())
        return None

    def whole(self) -> Json:
        self._offset = 0
        return self._choice(_joined(self._texts))

    def _choice(self, text: Text) -> Json:
        return {
            "index": self._index,
            "text": text.answer,
            "logprobs": self._logprobs(text.logprobs) if self._with_logprobs else None,
            "finish_reason": self._reason,
        }

    def _logprobs(self, tokens: Sequence[Logprob]) -> Json:
        offsets = []
        for token in tokens:
            offsets.append(self._offset)
            # A character is counted at its first byte, since tokens may split it.
            self._offset += sum(byte & 0xC0 != 0x80 for byte in token.piece)
        return {
            "tokens": [*map(spelling, tokens)],
            "token_logprobs": [token.logprob for token in tokens],
            "top_logprobs": [{spelling(t): t.logprob for t in token.top} for token in tokens],
            "text_offset": offsets,
        }


class CompletionEncoder:
    def __init__(
        self, choices: Sequence[ChatChoiceEncoder | TextChoiceEncoder], with_usage: bool, model: str
    ) -> None:
        self._choices, self._with_usage = choices, with_usage
        self._envelope: Json = {
            "id": new_id(choices[0].ID_PREFIX),
            "object": choices[0].CHUNK,
            "created": int(time.time()),
            "model": model,
            **({"usage": None} if with_usage else {}),
        }

    def feed(self, choice: int, event: Event) -> bytes:
        piece = self._choices[choice].piece(event)
        return data_event({**self._envelope, "choices": [piece]}) if piece else b""

    def keep_alive(self) -> bytes:
        return b": keep-alive\n\n"

    def end(self, usage: TokenUsage) -> bytes:
        last = data_event({**self._envelope, "choices": [], "usage": _usage(usage)})
        return (last if self._with_usage else b"") + b"data: [DONE]\n\n"

    def fail(self, error: ApiError) -> bytes:
        return data_event(error.openai_body())

    def whole(self, usage: TokenUsage) -> Json:
        return self._envelope | {
            "object": self._choices[0].OBJECT,
            "choices": [choice.whole() for choice in self._choices],
            "usage": _usage(usage),
        }


def _usage(usage: TokenUsage) -> Json:
    return {
        "prompt_tokens": usage.prompt,
        "completion_tokens": usage.completion,
        "total_tokens": usage.prompt + usage.completion,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
    }


def _joined(texts: list[Text]) -> Text:
    return Text(
        "".join(text.answer for text in texts),
        "".join(text.reasoning for text in texts),
        tuple(token for text in texts for token in text.logprobs),
    )
