"""Errors, in OpenAI's shape and with the status that clients act on."""

from typing import Any

import msgspec
from starlette.responses import Response

from inglenook_engine.errors import (
    InglenookError,
    PromptTooLongError,
    RefusedError,
    RequestError,
    UnavailableError,
)
from inglenook_engine.log import log

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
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

    def body(self) -> dict[str, Any]:
        otherwise = "invalid_request_error" if self.status < 500 else "server_error"
        kind = _TYPES.get(self.status, otherwise)
        return {
            "error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        }

    def response(self) -> Response:
        return json_response(self.body(), self.status, _HEADERS.get(self.status))


def json_response(
    body: object, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    return Response(msgspec.json.encode(body), status, headers, "application/json")
