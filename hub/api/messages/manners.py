"""How Anthropic spells a failure and a model."""

from datetime import UTC, datetime

from hub.api.failures import Failure
from hub.core.openai_json import Json

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


def error(failure: Failure) -> Json:
    kind = _TYPES.get(failure.status, "api_error" if failure.status >= 500 else "invalid_request_error")
    # Its errors have no code, so clients know by these words when to shorten a conversation.
    lead = "prompt is too long: " if failure.code == "context_length_exceeded" else ""
    return {"type": "error", "error": {"type": kind, "message": lead + failure.message}}


def model_card(name: str, created: int) -> Json:
    since = datetime.fromtimestamp(created, UTC).isoformat()
    return {"type": "model", "id": name, "display_name": name, "created_at": since, "lifecycle": "active"}


def model_list(cards: list[Json]) -> Json:
    first, last = (cards[0]["id"], cards[-1]["id"]) if cards else (None, None)
    return {"data": cards, "has_more": False, "first_id": first, "last_id": last}
