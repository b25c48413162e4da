"""Writes replies as OpenAI's objects. Chat and text completions differ only in their choices."""

import time
import uuid
from collections.abc import Sequence
from typing import Any

from inglenook_engine.events import Logprob, Text

Json = dict[str, Any]


class ChatChoiceWriter:
    """Writes one choice, whole or piece by piece."""

    def __init__(self, index: int, with_logprobs: bool) -> None:
        self._index, self._with_logprobs = index, with_logprobs
        self._begun = False

    @staticmethod
    def envelope(model: str, streamed: bool) -> Json:
        return _envelope("chatcmpl", "chat.completion" + ".chunk" * streamed, model)

    def piece(self, text: Text, reason: str | None) -> Json:
        delta = {} if self._begun else {"role": "assistant", "content": ""}
        self._begun = True
        if text.answer:
            delta["content"] = text.answer
        return self._choice("delta", delta, text, reason)

    def whole(self, text: Text, reason: str) -> Json:
        return self._choice("message", {"role": "assistant", "content": text.answer}, text, reason)

    def _choice(self, key: str, message: Json, text: Text, reason: str | None) -> Json:
        if text.reasoning:
            message["reasoning_content"] = text.reasoning
        logprobs = None
        if self._with_logprobs:
            content = [
                {**_token(each), "top_logprobs": [*map(_token, each.top)]} for each in text.logprobs
            ]
            logprobs = {"content": content}
        return {"index": self._index, key: message, "logprobs": logprobs, "finish_reason": reason}


class TextChoiceWriter:
    def __init__(self, index: int, with_logprobs: bool) -> None:
        self._index, self._with_logprobs = index, with_logprobs
        self._offset = 0

    @staticmethod
    def envelope(model: str, streamed: bool) -> Json:
        return _envelope("cmpl", "text_completion", model)

    def piece(self, text: Text, reason: str | None) -> Json:
        return {
            "index": self._index,
            "text": text.answer,
            "logprobs": self._logprobs(text.logprobs) if self._with_logprobs else None,
            "finish_reason": reason,
        }

    def whole(self, text: Text, reason: str) -> Json:
        return self.piece(text, reason)

    def _logprobs(self, tokens: Sequence[Logprob]) -> Json:
        offsets = []
        for token in tokens:
            offsets.append(self._offset)
            # A character is counted at its first byte, since tokens may split it.
            self._offset += sum(byte & 0xC0 != 0x80 for byte in token.piece)
        return {
            "tokens": [*map(_spelling, tokens)],
            "token_logprobs": [token.logprob for token in tokens],
            "top_logprobs": [{_spelling(t): t.logprob for t in token.top} for token in tokens],
            "text_offset": offsets,
        }


def usage(prompt: int, cached: int, completion: int) -> Json:
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "prompt_tokens_details": {"cached_tokens": cached},
    }


def _envelope(prefix: str, kind: str, model: str) -> Json:
    name = f"{prefix}-{uuid.uuid4().hex}"
    return {"id": name, "object": kind, "created": int(time.time()), "model": model}


def _token(token: Logprob) -> Json:
    return {"token": _spelling(token), "logprob": token.logprob, "bytes": list(token.piece)}


def _spelling(token: Logprob) -> str:
    return token.piece.decode(errors="backslashreplace")
