"""Errors, with the status that clients act on, in OpenAI's shape or Anthropic's."""

from typing import Any

import msgspec
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Scope

from inglenook.server.core.recent import record_of
from inglenook_engine.errors import (
    InglenookError,
    PromptTooLongError,
    RefusedError,
    RequestError,
    UnavailableError,
)
from inglenook_engine.log import log

Json = dict[str, Any]

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_ANTHROPIC_TYPES = {**_TYPES, 404: "not_found_error", 413: "request_too_large"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class ApiError(InglenookError):
    def __init__(
        self, message: str, status: int = 400, code: str | None = None, param: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    @classmethod
    def of(cls, error: Exception, accepted: bool = False) -> "ApiError":
        """A request that fails once the model has `accepted` it is not the client's fault."""
        match error:
            case ApiError():
                return error
            case RefusedError():
                return cls(str(error), 429, "queue_full")
            case PromptTooLongError():
                return cls(str(error), 400, "context_length_exceeded")
            case RequestError() if not accepted:
                return cls(str(error))
            case UnavailableError():
                return cls(str(error), 503, "model_unavailable")
            case InglenookError():
                return cls(str(error), 500)
        log.error("the server failed", exc_info=error)
        return cls(f"The server met an error: {type(error).__name__}. Its log says where.", 500)

    def openai_body(self) -> Json:
        otherwise = "invalid_request_error" if self.status < 500 else "server_error"
        kind = _TYPES.get(self.status, otherwise)
        return {
            "error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        }

    def anthropic_body(self) -> Json:
        otherwise = "invalid_request_error" if self.status < 500 else "api_error"
        # This protocol has no codes. Its agents look for these words, and shorten their history.
        lead = "prompt is too long: " if self.code == "context_length_exceeded" else ""
        error = {"type": _ANTHROPIC_TYPES.get(self.status, otherwise), "message": f"{lead}{self}"}
        return {"type": "error", "error": error}

    def response(self, scope: Scope) -> Response:
        """The answer to the request of `scope`, which is also noted among the recent requests."""
        record_of(scope).error = str(self)
        body = self.anthropic_body() if speaks_anthropic(scope) else self.openai_body()
        return json_response(body, self.status, _HEADERS.get(self.status))


def unsupported(what: str, param: str, remedy: str = "Leave it out.") -> ApiError:
    return ApiError(f"{what} is not supported. {remedy}", 400, "unsupported", param)


def speaks_anthropic(scope: Scope) -> bool:
    return scope["path"].startswith("/v1/messages") or "anthropic-version" in Headers(scope=scope)


def json_response(
    body: object, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    return Response(msgspec.json.encode(body), status, headers, "application/json")
