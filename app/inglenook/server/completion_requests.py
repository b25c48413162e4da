"""Reads the body of a completion request into the engine's requests."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct
from msgspec.structs import replace

from inglenook.server.errors import ApiError
from inglenook_engine.llama.grammar import check_schema
from inglenook_engine.requests import (
    ANY_OBJECT,
    EFFORTS,
    MOST_LOGPROBS,
    Request,
    Sampling,
    Turn,
    check_message_size,
)

MOST_CHOICES = 32
_SEEDS = 2**32 - 1
_StopString = Annotated[str, Meta(max_length=1000)]
_TopCount = Annotated[int, Meta(ge=0, le=MOST_LOGPROBS)]
_ROLES: dict[str, Literal["system", "user", "assistant"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}


class CompletionRequest(Struct, frozen=True):
    """What a client asked for."""

    model: str | None
    prompts: list[list[Request]]
    """For each prompt, a request for each of its choices."""
    stream: bool
    stream_usage: bool


class _Part(Struct):
    type: str | None = None
    text: str | None = None
    refusal: str | None = None


class _Message(Struct):
    role: str
    content: str | list[_Part] | None = None
    reasoning_content: str | None = None
    tool_calls: Any = None
    function_call: Any = None
    audio: Any = None
    images: Any = None


class _Schema(Struct):
    schema: Raw = Raw(b"null")


class _Format(_Schema):
    """`response_format`. llama-server's clients put the schema here, and OpenAI's in
    `json_schema`."""

    type: Literal["text", "json_object", "json_schema"] | None = None
    json_schema: _Schema | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _TemplateOptions(Struct):
    enable_thinking: bool | None = None
    thinking: Any = None
    reasoning_effort: Any = None


class _Refused(Struct, kw_only=True):
    """Unsupported fields. Ignoring them would change the answer, so they are refused."""

    tools: Any = None
    functions: Any = None
    logit_bias: Any = None
    audio: Any = None
    echo: Any = None
    suffix: Any = None
    # llama-server's and vLLM's own ways to constrain an answer.
    grammar: Any = None
    json_schema: Any = None
    structured_outputs: Any = None
    guided_json: Any = None
    guided_choice: Any = None
    guided_regex: Any = None
    guided_grammar: Any = None


class _Body(_Refused, kw_only=True):
    model: str | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    n: Annotated[int, Meta(ge=1, le=MOST_CHOICES)] | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    repeat_penalty: float | None = None
    repetition_penalty: float | None = None
    repeat_last_n: Annotated[int, Meta(ge=0, le=2**20)] | None = None
    seed: int | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    stop: _StopString | Annotated[list[_StopString], Meta(max_length=64)] | None = None
    response_format: _Format | None = None
    web_search_options: Any = None


class _ChatBody(_Body, kw_only=True):
    messages: Annotated[list[_Message], Meta(min_length=1)]
    logprobs: bool | None = None
    top_logprobs: _TopCount | None = None
    reasoning_effort: str | None = None
    chat_template_kwargs: _TemplateOptions | None = None
    tool_choice: Any = None
    function_call: Any = None
    modalities: list[str] | None = None


class _TextBody(_Body, kw_only=True):
    prompt: str | Annotated[list[Any], Meta(min_length=1)]
    logprobs: _TopCount | None = None
    best_of: int | None = None


T = TypeVar("T")
B = TypeVar("B", bound=_Body)


def read_chat(data: bytes) -> CompletionRequest:
    body = _decode(data, _ChatBody)
    for name in ("tool_choice", "function_call"):
        if getattr(body, name) not in (None, "none", "auto"):
            raise _unsupported(f"`{name}`", name)
    if set(body.modalities or ()) - {"text"}:
        raise _unsupported("Output other than text", "modalities")
    template = body.chat_template_kwargs or _TemplateOptions()
    # A word that is no level is accepted, and leaves the effort to the model.
    effort = str(body.reasoning_effort or template.reasoning_effort or "").lower()
    switch = template.thinking if template.enable_thinking is None else template.enable_thinking
    request = Request(
        messages=tuple(map(_turn, body.messages)),
        thinking=effort != "none" and switch is not False,
        reasoning_effort=next((level for level in EFFORTS if level == effort), None),
        logprobs=body.top_logprobs or (0 if body.logprobs else None),
    )
    return _completion_request(body, [request])


def read_text(data: bytes) -> CompletionRequest:
    body = _decode(data, _TextBody)
    prompts = [body.prompt] if isinstance(body.prompt, str) else body.prompt
    if not all(isinstance(prompt, str) for prompt in prompts):
        raise _unsupported("A prompt that is not text", "prompt")
    if (body.best_of or 1) > (body.n or 1):
        raise _unsupported("`best_of`", "best_of")
    if len(prompts) * (body.n or 1) > MOST_CHOICES:
        raise ApiError(f"That is more than the limit of {MOST_CHOICES} choices. Ask for fewer.")
    return _completion_request(
        body, [Request(raw_prompt=text, logprobs=body.logprobs) for text in prompts]
    )


def decode(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=kind)
    except msgspec.ValidationError as error:
        raise ApiError(f"The request is not valid: {str(error)[:300]}.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ApiError(f"The body is not JSON in UTF-8: {error}.") from None


def _decode(data: bytes, kind: type[B]) -> B:
    body = decode(data, kind)
    for name in _Refused.__struct_fields__:
        if getattr(body, name):
            raise _unsupported(f"`{name}`", name)
    if body.web_search_options is not None:
        raise _unsupported("Searching the web", "web_search_options")
    return body


def _turn(message: _Message) -> Turn:
    if message.role in ("tool", "function") or message.tool_calls or message.function_call:
        raise _unsupported("A tool's call or result", "messages")
    if message.audio or message.images:
        raise _unsupported("Audio" if message.audio else "An image", "messages")
    if message.role not in _ROLES:
        raise ApiError(
            f"There is no role {message.role[:40]!r}. Use one of {', '.join(_ROLES)}.",
            param="messages",
        )
    content = message.content or ""
    if not isinstance(content, str):
        content = "\n".join(map(_text, content))
    check_message_size(content)
    return Turn(_ROLES[message.role], content, message.reasoning_content or "")


def _text(part: _Part) -> str:
    if part.type and part.type not in ("text", "refusal"):
        raise _unsupported(f"Content of the type {part.type[:40]!r}", "messages")
    if not part.type and part.text is None:
        raise _unsupported("Content that is not text", "messages")
    return part.text or part.refusal or ""


def _completion_request(body: _Body, requests: list[Request]) -> CompletionRequest:
    schema = _schema(body.response_format or _Format())
    samplings = [_sampling(body, choice) for choice in range(body.n or 1)]
    return CompletionRequest(
        body.model,
        [
            [
                replace(request, sampling=sampling, json_schema=schema, id=f"{request.id}-{choice}")
                for choice, sampling in enumerate(samplings)
            ]
            for request in requests
        ],
        bool(body.stream),
        bool(body.stream_options and body.stream_options.include_usage),
    )


def _sampling(body: _Body, choice: int) -> Sampling:
    """For the seed, the token limit and top-k, -1 means none, as in llama-server and vLLM."""
    most = body.max_tokens if body.max_completion_tokens is None else body.max_completion_tokens
    stops = [body.stop] if isinstance(body.stop, str) else body.stop or []
    sampling = Sampling(
        temperature=body.temperature,
        top_k=0 if body.top_k == -1 else body.top_k,
        top_p=body.top_p,
        min_p=body.min_p,
        repeat_penalty=body.repeat_penalty or body.repetition_penalty,
        presence_penalty=body.presence_penalty,
        frequency_penalty=body.frequency_penalty,
        penalty_window=body.repeat_last_n,
        seed=None if body.seed is None or body.seed == -1 else (body.seed + choice) % _SEEDS,
        max_tokens=None if most == -1 else most,
        stop=tuple(filter(None, stops)),
    )
    sampling.check()
    return sampling


def _schema(wanted: _Format) -> str | None:
    if wanted.type == "text":
        return None
    schema = bytes((wanted.json_schema or wanted).schema).decode(errors="replace")
    if schema != "null":
        check_schema(schema)
        return schema
    if wanted.type == "json_schema":
        raise ApiError("`json_schema.schema` is missing. Give it.", param="response_format")
    return ANY_OBJECT if wanted.type else None


def _unsupported(what: str, param: str) -> ApiError:
    return ApiError(f"{what} is not supported yet. Leave it out.", 400, "unsupported", param)
