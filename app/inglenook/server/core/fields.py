"""Reads the fields that the protocols have in common."""

import json
from collections.abc import Iterable
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from inglenook.server.core.errors import ApiError, unsupported
from inglenook_engine.llama.grammar import check_schema
from inglenook_engine.requests import ANY_OBJECT, EFFORTS, MOST_LOGPROBS, Effort, Sampling, Tool

T = TypeVar("T")
StopString = Annotated[str, Meta(max_length=1000)]
StopStrings = Annotated[list[StopString], Meta(max_length=64)]
TopCount = Annotated[int, Meta(ge=0, le=MOST_LOGPROBS)]
ToolChoice = Literal["auto", "none", "required"] | Tool
NULL = Raw(b"null")

_NO_ARGUMENTS = '{"type": "object", "properties": {}}'
_SEEDS = 2**32 - 1


class CommonFields(Struct, kw_only=True):
    """Every protocol takes all the sampling settings, though its maker's may have only some."""

    model: str | None = None
    stream: bool | None = None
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

    def sampling(
        self, max_tokens: int | None, stop: Iterable[str] = (), choice: int = 0
    ) -> Sampling:
        """For the seed, the token limit and top-k, -1 means none, as in llama-server and vLLM."""
        sampling = Sampling(
            temperature=self.temperature,
            top_k=0 if self.top_k == -1 else self.top_k,
            top_p=self.top_p,
            min_p=self.min_p,
            repeat_penalty=self.repeat_penalty or self.repetition_penalty,
            presence_penalty=self.presence_penalty,
            frequency_penalty=self.frequency_penalty,
            penalty_window=self.repeat_last_n,
            seed=None if self.seed is None or self.seed == -1 else (self.seed + choice) % _SEEDS,
            max_tokens=None if max_tokens == -1 else max_tokens,
            stop=tuple(filter(None, stop)),
        )
        sampling.check()
        return sampling


class AnswerFormat(Struct):
    type: Literal["text", "json_object", "json_schema"] | None = None
    schema: Raw = NULL

    def checked_schema(self, param: str) -> str | None:
        """The schema that the answer must fit. `param` names the field that should hold it."""
        if self.type == "text":
            return None
        if schema := json_text(self.schema):
            check_schema(schema)
            return schema
        if self.type == "json_schema":
            raise ApiError(f"`{param}` is missing. Give it.", param=param.partition(".")[0])
        return ANY_OBJECT if self.type else None


def decode(data: bytes | Raw, kind: type[T], where: str = "The request") -> T:
    try:
        return msgspec.json.decode(bytes(data).removeprefix(b"\xef\xbb\xbf"), type=kind)
    except msgspec.ValidationError as error:
        raise ApiError(f"{where} is not valid: {str(error)[:300]}.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ApiError(f"The body is not JSON in UTF-8: {error}.") from None


def refuse(body: Struct, remedies: dict[str, str]) -> None:
    """Refuse any of these fields that is set, since ignoring it would change the answer."""
    for name, remedy in remedies.items():
        if getattr(body, name):
            raise unsupported(f"`{name}`", name, remedy)


def json_text(value: Raw) -> str:
    """The value as the client wrote it, so its keys keep their order. Null gives ""."""
    return "" if value == NULL else bytes(value).decode(errors="replace")


def effort_level(word: object) -> Effort | None:
    """A word that is no level is accepted, and leaves the effort to the model."""
    return next((level for level in EFFORTS if level == str(word).lower()), None)


def function_tool(name: str, description: str | None, parameters: Raw) -> Tool:
    return Tool(name, description or "", json_text(parameters) or _NO_ARGUMENTS)


def hosted_tool(kind: str, remedy: str = "") -> ApiError:
    reason = "This server runs no tools: offer a function, and run it in the client."
    return unsupported(f"A tool of the type {kind[:60]!r}", "tools", f"{reason} {remedy}".strip())


def only_allowed(tools: Iterable[Tool], names: set[str]) -> tuple[Tool, ...]:
    allowed = tuple(tool for tool in tools if tool.name in names)
    if missing := names - {tool.name for tool in allowed}:
        message = f"The allowed tool {min(missing)[:128]!r} is not among the tools."
        raise ApiError(message, param="tool_choice")
    return allowed


def may_call_several(parallel_tool_calls: bool | None, choice: ToolChoice) -> bool:
    """Unless told otherwise, a client of OpenAI's that names a tool expects exactly one call."""
    return not isinstance(choice, Tool) if parallel_tool_calls is None else parallel_tool_calls


def call_arguments(given: Raw) -> str:
    """An earlier call's arguments. Clients send a string of JSON, an object, or nothing."""
    value = decode(given, object)
    if value is None or isinstance(value, str):
        return (value or "").strip() or "{}"
    # An object has lost the model's own spacing. Models write this one, so the cache still matches.
    return json.dumps(value, ensure_ascii=False)
