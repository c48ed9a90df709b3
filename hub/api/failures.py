"""Exceptions with their statuses. Each dialect has its own way to spell one."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from starlette.exceptions import HTTPException

from hub.core import errors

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
_ROUTES = (
    "The API has GET /v1/models, and POST /v1/chat/completions, /v1/responses, /v1/messages and "
    "/v1/audio/transcriptions. It stores nothing."
)


class BadParameter(errors.InvalidRequest):
    """A refusal that can point at one place in the body."""

    def __init__(self, param: str, problem: str) -> None:
        super().__init__(f"{param}: {problem}")
        self.param = param


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    code: str | None = None
    param: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


def explain(error: Exception) -> Failure:
    """Of a bug the caller learns nothing; it goes to the log."""
    if isinstance(error, errors.LenshubError):
        status, code = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
        param = error.param if isinstance(error, BadParameter) else None
        headers = {"Retry-After": str(max(1, math.ceil(error.retry_after)))} if isinstance(error, errors.Busy) else {}
        return Failure(status, str(error), code, param, headers)
    if isinstance(error, HTTPException):
        if error.status_code == 401:
            return Failure(401, error.detail, "invalid_api_key", headers=error.headers or {})
        return Failure(error.status_code, f"{error.detail}. {_ROUTES}", headers=error.headers or {})
    logger.error("An API request failed", exc_info=error)
    return Failure(500, "The server failed unexpectedly. Its log has the details.")
