"""One request to a remote model, from its JSON to the engine's events."""

import asyncio
import re
from collections.abc import Callable, Sequence
from typing import Any

import httpx2
import msgspec
from msgspec import Struct

from inglenook_engine.errors import PromptTooLongError, RequestError, UnavailableError
from inglenook_engine.events import (
    LOWEST_LOGPROB,
    CallEvent,
    Event,
    Finished,
    FinishReason,
    Logprob,
    Started,
    Text,
)
from inglenook_engine.images.pictures import check_images
from inglenook_engine.protocol import Submit
from inglenook_engine.reply_timer import ReplyTimer
from inglenook_engine.requests import ANY_OBJECT, EFFORTS, Request, Turn
from inglenook_engine.text.thinking import USUAL_EFFORTS, nearest
from inglenook_engine.text.tokens import well_formed
from inglenook_engine.text.tool_calls.messages import shielded_call
from inglenook_engine.text.turns import as_message
from inglenook_engine.transports.remote_calls import RemoteCalls, tool_fields
from inglenook_engine.transports.remote_http import RemoteClient
from inglenook_engine.transports.remote_images import (
    estimate_image_tokens,
    with_images,
    without_image_data,
)
from inglenook_engine.transports.remote_text import Delta, RemoteText

SILENCE = 180.0
"""Once a reply has begun, the connection is taken to be lost after this many silent seconds."""
_GAVE_UP = ("abort", "error")
"""vLLM's reasons for a reply that it could not finish."""


class _Token(Struct):
    token: str = ""
    logprob: float | None = None
    piece: list[int] | None = msgspec.field(default=None, name="bytes")
    top_logprobs: list["_Token"] | None = None


class _Logprobs(Struct):
    content: list[_Token] | None = None


class _Choice(Struct):
    delta: Delta | None = None
    text: str | None = None
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class _Details(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


def estimate_tokens(request: Request) -> int:
    """Estimate a prompt's length, which the API cannot count. It errs high, so that chats fit."""
    texts = [request.raw_prompt or "", *(turn.content for turn in request.messages)]
    texts += (call.name + call.arguments for turn in request.messages for call in turn.calls)
    texts += (tool.name + tool.description + tool.parameters for tool in request.tools)
    tokens = sum(len(text.encode(errors="replace")) // 3 + 5 for text in texts)
    return tokens + estimate_image_tokens(request)


def body_of(request: Request, model: str) -> dict[str, Any]:
    """The request's JSON. Unset values are left out, since some servers refuse unknown fields."""
    body = {"model": model, "stream": True, "stream_options": {"include_usage": True}}
    body |= msgspec.to_builtins(request.sampling)
    if "repeat_penalty" in body:
        body["repetition_penalty"] = body["repeat_penalty"]
    if "penalty_window" in body:
        body["repeat_last_n"] = body.pop("penalty_window")
    if request.logit_bias:
        body["logit_bias"] = {str(token): bias for token, bias in request.logit_bias}
    if request.suffix is not None:
        body["suffix"] = well_formed(request.suffix)
    if request.json_schema == ANY_OBJECT:
        body["response_format"] = {"type": "json_object"}
    elif request.json_schema is not None:
        try:
            schema = {"name": "reply", "schema": msgspec.json.decode(request.json_schema)}
        except (ValueError, RecursionError) as error:
            raise RequestError(f"The JSON schema cannot be used: {error}. Mend it.") from None
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.raw_prompt is not None:
        if request.logprobs is not None:
            raise RequestError("A remote model gives log-probabilities only for messages.")
        return body | {"prompt": well_formed(request.raw_prompt)}
    messages = [*with_images(request.messages, [*map(_message, request.messages)])]
    if _continues(request):
        body |= {"continue_final_message": True, "add_generation_prompt": False}
        if reasoning := request.messages[-1].reasoning:
            messages[-1]["reasoning_content"] = well_formed(reasoning)
    if not request.thinking:
        body["chat_template_kwargs"] = {"enable_thinking": False, "thinking": False}
        body["reasoning_effort"] = "none"  # Ollama reads only this.
    elif request.reasoning_effort:
        body["reasoning_effort"] = nearest(request.reasoning_effort, USUAL_EFFORTS)
    if request.logprobs is not None:
        body |= {"logprobs": True, "top_logprobs": request.logprobs}
    return body | tool_fields(request) | {"messages": messages}


def _message(turn: Turn) -> dict[str, Any]:
    calls = tuple(shielded_call(call, well_formed) for call in turn.calls)
    message = as_message(
        msgspec.structs.replace(turn, content=well_formed(turn.content), calls=calls, images=())
    )
    if calls and turn.reasoning:  # A model needs the reasoning behind a call to use its result.
        message["reasoning_content"] = well_formed(turn.reasoning)
    return message


def _continues(request: Request) -> bool:
    return bool(request.messages) and request.messages[-1].role == "assistant"


class RemoteReply:
    def __init__(self, submit: Submit, report: Callable[[Event], None]) -> None:
        self.ticket, self.request = submit.ticket, submit.request
        self._report, self._timer = report, ReplyTimer(submit.time)
        self._deltas = 0
        self._usage = _Usage()
        self._reason: FinishReason | None = None
        self._text = RemoteText(self.request.raw_prompt is not None or _continues(self.request))
        self._calls = RemoteCalls(self.request)
        self._accepted = False

    async def write(self, client: RemoteClient, model: str, sees_images: bool) -> FinishReason:
        check_images(self.request, sees_images)
        estimate_image_tokens(self.request)  # It refuses a damaged image before anything is sent.
        fields = body_of(self.request, model)
        try:
            return await self._send(client, fields)
        except RequestError as error:
            sent = fields.pop("reasoning_effort", None)
            if not sent or self._accepted or isinstance(error, PromptTooLongError):
                raise
            # A server that refuses a level usually lists those that it takes. One that refuses
            # "none" may still obey the template's switch.
            if sent != "none":
                said = re.findall(r"\w+", str(error))
                if not (listed := [level for level in EFFORTS if level in said and level != sent]):
                    raise
                fields["reasoning_effort"] = nearest(sent, listed)
        return await self._send(client, fields)

    async def _send(self, client: RemoteClient, fields: dict[str, Any]) -> FinishReason:
        request, body = self.request, msgspec.json.encode(fields)
        path = "chat/completions" if request.raw_prompt is None else "completions"
        async with client.call("POST", path, body) as response:
            self._accepted = True
            self._timer.started()
            # The server applies its own template, so what was sent is all that can be shown.
            sent = without_image_data(msgspec.json.format(body).decode())
            self._report(Started(sent, estimate_tokens(request), 0, request.sampling))
            try:
                await self._read_stream(client, response)
            except TimeoutError:
                raise client.lost(f"it has been silent for {SILENCE:.0f} seconds") from None
            except httpx2.TransportError:
                if not self._reason:  # After the finish reason, only the usage counts are lost.
                    raise
            finally:
                self._emit(self._text.feed(Text(), last=True))
                self._emit(self._calls.flush(cut=self._reason != "stop"))
        if not self._reason:
            raise client.lost("the reply broke off")
        called = self._reason == "stop" and self._calls.events.count
        return "tool_calls" if called else self._reason

    def finished(self, reason: FinishReason) -> Finished:
        tokens = self._usage.completion_tokens or self._deltas
        return msgspec.structs.replace(
            self._timer.finished(reason, tokens),
            prompt_tokens=self._usage.prompt_tokens,
            cached_tokens=(self._usage.prompt_tokens_details or _Details()).cached_tokens,
        )

    async def _read_stream(self, client: RemoteClient, response: httpx2.Response) -> None:
        async with asyncio.timeout(None) as deadline:
            async for event in httpx2.EventSource(response):
                if event.data == "[DONE]":
                    self._reason = self._reason or "stop"
                    return
                try:
                    chunk = msgspec.json.decode(event.data or "{}", type=_Chunk)
                    for choice in chunk.choices or ():
                        self._read_choice(choice)
                except (ValueError, RecursionError):
                    raise client.not_compatible() from None
                if chunk.error or event.event == "error":
                    raise client.refusal(200, event.data.encode())
                if any(choice.finish_reason in _GAVE_UP for choice in chunk.choices or ()):
                    raise UnavailableError(f"{client.host} gave the reply up. Try again.")
                self._usage = chunk.usage or self._usage
                if self._deltas:
                    deadline.reschedule(asyncio.get_running_loop().time() + SILENCE)

    def _read_choice(self, choice: _Choice) -> None:
        if pieces := (choice.delta or Delta(choice.text)).pieces():
            self._deltas += 1
            self._timer.token()
            *texts, final = (text for piece in pieces for text in self._text.feed(piece))
            tokens = choice.logprobs and choice.logprobs.content
            logprobs = tuple(map(_logprob, tokens or ()))
            self._emit([*texts, msgspec.structs.replace(final, logprobs=logprobs)])
        if self.request.tools and choice.delta and choice.delta.tool_calls:
            self._deltas += 1
            self._timer.token()
            self._emit(self._text.feed(Text(), last=True))
            for piece in choice.delta.tool_calls:
                self._emit(self._calls.feed(piece))
        if choice.finish_reason and choice.finish_reason not in _GAVE_UP:
            self._reason = "length" if choice.finish_reason == "length" else "stop"

    def _emit(self, events: Sequence[Text | CallEvent]) -> None:
        for event in events:
            if event != Text():
                self._report(event)


def _logprob(token: _Token) -> Logprob:
    piece = bytes(token.piece) if token.piece else token.token.encode()
    value = LOWEST_LOGPROB if token.logprob is None else token.logprob
    return Logprob(piece, value, tuple(map(_logprob, token.top_logprobs or ())))
