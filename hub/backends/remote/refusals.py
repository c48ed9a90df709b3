"""What a server's error means. They agree on OpenAI's shape only loosely, and on the wording not at all."""

import json
import re

from hub.core.errors import Busy, InvalidRequest, LenshubError, ModelError, ModelNotFound, PromptTooLong, TooLarge

KEY_VARIABLE = "LENSHUB_ENGINE_KEY"

_TOO_LONG = re.compile(r"context[ _](length|size|window)|max(imum)?[ _](model|allowed)[ _]len", re.IGNORECASE)


def refusal(server: str, status: int | None, text: str, *, retry_after: str, key: str) -> LenshubError:
    """The error for a response's text. `status` is `None` for an error inside a stream, which may carry its own."""
    words, code = _details(text)
    said = (words.replace(key, "[key]") if key else words)[:300].rstrip(".")
    status = status or code
    if status in (401, 403):
        return ModelError(f"{server} refused the key. Put its key in the environment variable {KEY_VARIABLE}.")
    if status == 404:
        return ModelNotFound(f"{server} answered 404: {said}. Check the model's name, and that the URL ends in /v1.")
    if status == 413:
        return TooLarge(f"{server} found the request too large. Send fewer pictures or frames, or a lower detail.")
    if status == 429:
        return Busy(f"{server} is busy. Try again in a moment.", int(retry_after) if retry_after.isdecimal() else 1)
    if status in (400, 422, None) and _TOO_LONG.search(words):
        return PromptTooLong(f"{server} found the prompt too long: {said}. Send less text, or fewer pictures.")
    if status in (400, 422):
        return InvalidRequest(f"{server} refused the request: {said}.")
    failed = f"failed with status {status}" if status else "failed"
    return ModelError(f"{server} {failed}: {said}. Look at its log, then try again.")


def _details(text: str) -> tuple[str, int | None]:
    """The server's own words, and the status that it gives in the body."""
    try:
        error = json.loads(text)
    except ValueError:
        error = text
    if isinstance(error, dict):
        error = error.get("error", error)
    fields = error if isinstance(error, dict) else {"message": error}
    said = " ".join(str(fields.get("message") or fields.get("detail") or "no reason given").split())
    code = fields.get("code")
    return said, code if isinstance(code, int) else None
