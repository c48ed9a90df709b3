"""How OpenAI spells a failure and a model."""

from hub.api.failures import Failure
from hub.core.openai_json import Json

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def error(failure: Failure) -> Json:
    kind = _TYPES.get(failure.status, "server_error" if failure.status >= 500 else "invalid_request_error")
    return {"error": {"message": failure.message, "type": kind, "param": failure.param, "code": failure.code}}


def model_card(name: str, created: int) -> Json:
    return {"id": name, "object": "model", "created": created, "owned_by": "lenshub"}


def model_list(cards: list[Json]) -> Json:
    return {"object": "list", "data": cards}
