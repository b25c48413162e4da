"""Reads the body of a chat or text completion request."""

from functools import partial
from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct
from msgspec.structs import replace

from inglenook.server.completions.chat_messages import ChatMessage, read_messages
from inglenook.server.completions.replies import (
    ChatChoiceEncoder,
    CompletionEncoder,
    TextChoiceEncoder,
)
from inglenook.server.core.errors import ApiError, unsupported
from inglenook.server.core.fields import (
    NULL,
    AnswerFormat,
    CommonFields,
    StopString,
    StopStrings,
    ToolChoice,
    TopCount,
    decode,
    effort_level,
    function_tool,
    hosted_tool,
    may_call_several,
    only_allowed,
    refuse,
)
from inglenook.server.core.job import Job
from inglenook_engine.requests import Request, Tool

MOST_CHOICES = 32
# llama-server's and vLLM's own ways to constrain an answer.
_CONSTRAINTS = ["grammar", "json_schema", "structured_outputs"]
_CONSTRAINTS += [f"guided_{kind}" for kind in ("json", "choice", "regex", "grammar")]
_REFUSED = {
    "functions": "Send `tools`, which replaced it.",
    "audio": "Leave it out.",
    "echo": "Leave it out.",
    **dict.fromkeys(_CONSTRAINTS, "Use `response_format`."),
}


class _Format(AnswerFormat):
    """llama-server's clients put the schema here, and OpenAI's in `json_schema`."""

    json_schema: AnswerFormat | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _TemplateOptions(Struct):
    enable_thinking: bool | None = None
    thinking: Any = None
    reasoning_effort: Any = None


class _Function(Struct):
    name: str
    description: str | None = None
    parameters: Raw = NULL


class _Tool(Struct):
    type: str | None = None
    function: _Function | None = None


class _AllowedTools(Struct):
    tools: list[_Tool]
    mode: Literal["auto", "required"] = "auto"


class _ToolChoice(_Tool):
    allowed_tools: _AllowedTools | None = None


class _Body(CommonFields, kw_only=True):
    stream_options: _StreamOptions | None = None
    n: Annotated[int, Meta(ge=1, le=MOST_CHOICES)] | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    stop: StopString | StopStrings | None = None
    response_format: _Format | None = None
    logit_bias: dict[int, Annotated[float, Meta(ge=-100, le=100)]] | None = None
    tools: list[_Tool] | None = None
    suffix: str | None = None
    web_search_options: Any = None
    functions: Any = None
    audio: Any = None
    echo: Any = None
    grammar: Any = None
    json_schema: Any = None
    structured_outputs: Any = None
    guided_json: Any = None
    guided_choice: Any = None
    guided_regex: Any = None
    guided_grammar: Any = None


class _ChatBody(_Body, kw_only=True):
    messages: Annotated[list[ChatMessage], Meta(min_length=1)]
    logprobs: bool | None = None
    top_logprobs: TopCount | None = None
    reasoning_effort: str | None = None
    chat_template_kwargs: _TemplateOptions | None = None
    tool_choice: Literal["auto", "none", "required", "any"] | _ToolChoice | None = None
    parallel_tool_calls: bool | None = None
    function_call: Any = None
    modalities: list[str] | None = None


class _TextBody(_Body, kw_only=True):
    prompt: str | Annotated[list[Any], Meta(min_length=1)]
    logprobs: TopCount | None = None
    best_of: int | None = None


def read_chat(data: bytes) -> Job:
    body = decode(data, _ChatBody)
    refuse(body, {**_REFUSED, "suffix": "Send it to /v1/completions."})
    if body.function_call not in (None, "none", "auto"):
        raise unsupported("`function_call`", "function_call", "Send `tool_choice`.")
    if set(body.modalities or ()) - {"text"}:
        raise unsupported("Output other than text", "modalities")
    template = body.chat_template_kwargs or _TemplateOptions()
    effort = str(body.reasoning_effort or template.reasoning_effort or "").lower()
    switch = template.thinking if template.enable_thinking is None else template.enable_thinking
    tools, choice = _tools(body)
    request = Request(
        messages=read_messages(body.messages),
        thinking=effort != "none" and switch is not False,
        reasoning_effort=effort_level(effort),
        logprobs=body.top_logprobs or (0 if body.logprobs else None),
        tools=tools,
        tool_choice=choice,
        parallel_tool_calls=may_call_several(body.parallel_tool_calls, choice),
    )
    return _job(body, [request], ChatChoiceEncoder)


def read_text(data: bytes) -> Job:
    body = decode(data, _TextBody)
    refuse(body, {**_REFUSED, "tools": "Send them to /v1/chat/completions."})
    prompts = [body.prompt] if isinstance(body.prompt, str) else body.prompt
    if not all(isinstance(prompt, str) for prompt in prompts):
        raise unsupported("A prompt that is not text", "prompt", "Send the text.")
    if (body.best_of or 1) > (body.n or 1):
        raise unsupported("`best_of`", "best_of")
    if len(prompts) * (body.n or 1) > MOST_CHOICES:
        raise ApiError(f"That is more than the limit of {MOST_CHOICES} choices. Ask for fewer.")
    suffix = body.suffix or None
    requests = [Request(raw_prompt=text, suffix=suffix, logprobs=body.logprobs) for text in prompts]
    return _job(body, requests, TextChoiceEncoder)


def _tools(body: _ChatBody) -> tuple[tuple[Tool, ...], ToolChoice]:
    tools, choice = tuple(map(_tool, body.tools or ())), body.tool_choice or "auto"
    if isinstance(choice, str):
        return tools, "required" if choice == "any" else choice  # "any" is Mistral's word.
    if allowed := choice.allowed_tools:
        return only_allowed(tools, {_tool(each).name for each in allowed.tools}), allowed.mode
    return tools, Tool(_tool(choice).name)


def _tool(tool: _Tool) -> Tool:
    if tool.type not in (None, "function"):
        raise hosted_tool(tool.type)
    if not (function := tool.function):
        raise ApiError("A tool's `function` is missing. Put its name there.", param="tools")
    return function_tool(function.name, function.description, function.parameters)


def _job(
    body: _Body, requests: list[Request], kind: type[ChatChoiceEncoder | TextChoiceEncoder]
) -> Job:
    if body.web_search_options is not None:
        raise unsupported("Searching the web", "web_search_options")
    wanted = body.response_format or _Format()
    wanted = replace(wanted, schema=(wanted.json_schema or wanted).schema)
    schema = wanted.checked_schema("response_format.json_schema.schema")
    most = body.max_tokens if body.max_completion_tokens is None else body.max_completion_tokens
    stop = [body.stop] if isinstance(body.stop, str) else body.stop or []
    samplings = [body.sampling(most, stop, choice) for choice in range(body.n or 1)]
    biases = tuple((body.logit_bias or {}).items())
    requests = [replace(request, json_schema=schema, logit_bias=biases) for request in requests]
    prompts = [
        [
            replace(request, sampling=sampling, id=f"{request.id}-{choice}")
            for choice, sampling in enumerate(samplings)
        ]
        for request in requests
    ]
    with_logprobs = requests[0].logprobs is not None
    choices = [kind(index, with_logprobs) for index in range(len(requests) * len(samplings))]
    with_usage = bool(body.stream_options and body.stream_options.include_usage)
    encoder = partial(CompletionEncoder, choices, with_usage)
    return Job(body.model, prompts, bool(body.stream), encoder)
