"""Exceptions as OpenAI's error objects, each with its status."""

import logging
import math

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from hub.core import errors
from hub.core.openai_json import Json

logger = logging.getLogger(__name__)

_STATUSES: dict[type, tuple[int, str | None]] = {
    errors.InvalidRequest: (400, None),
    errors.MediaError: (400, "invalid_media"),
    errors.PromptTooLong: (400, "context_length_exceeded"),
    errors.Forbidden: (403, None),
    errors.ModelNotFound: (404, "model_not_found"),
    errors.TooLarge: (413, "request_too_large"),
    errors.Busy: (429, "rate_limit_exceeded"),
    errors.LenshubError: (503, None),
}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_ROUTES = "The API has GET /v1/models, POST /v1/chat/completions and POST /v1/audio/transcriptions."


class BadParameter(errors.InvalidRequest):
    """A refusal that can point at one place in the body."""

    def __init__(self, param: str, problem: str) -> None:
        super().__init__(f"{param}: {problem}")
        self.param = param


def failure(error: Exception) -> tuple[int, Json]:
    """The status and body for an exception. Of a bug the caller learns nothing; it goes to the log."""
    status, code, message = _explain(error)
    kind = _TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    param = error.param if isinstance(error, BadParameter) else None
    return status, {"error": {"message": message, "type": kind, "param": param, "code": code}}


def failure_response(error: Exception) -> JSONResponse:
    status, body = failure(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    if isinstance(error, errors.Busy):
        headers = {"Retry-After": str(max(1, math.ceil(error.retry_after)))}
    return JSONResponse(body, status, headers)


def _explain(error: Exception) -> tuple[int, str | None, str]:
    if isinstance(error, errors.LenshubError):
        return *next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), str(error)
    if isinstance(error, HTTPException):
        if error.status_code == 401:
            return 401, "invalid_api_key", error.detail
        return error.status_code, None, f"{error.detail}. {_ROUTES}"
    logger.error("An API request failed", exc_info=error)
    return 500, None, "The server failed unexpectedly. Its log has the details."
