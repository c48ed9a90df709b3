"""What every endpoint shares: checked arguments, the caller, the pace of the stream, notices and errors."""

import inspect
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate

import gradio as gr
from pydantic import TypeAdapter, ValidationError

from hub.core.errors import InvalidRequest, LenshubError
from hub.core.surrogates import mended
from hub.service import Caller, ModelSpec, Service
from hub.service.limits import Limits
from hub.ui.identity import identify
from hub.ui.sign_in import bearer

HEARTBEAT_SECONDS = 0.5
"""gradio can stop a stream only where it yields, so a text that has not grown is repeated."""

_FILES = "Give a file as a data URL, or from gradio_client as handle_file(path)."

Texts = Generator[str, None, None]
"""The whole result so far, each time."""


@dataclass(frozen=True)
class EndpointCall:
    """One call of an endpoint.

    Attributes:
        patience: Places for calls that wait out the limit for the minute. Each holds one of gradio's threads.
        notices: What the caller should know of the result, such as that it was cut off.
    """

    service: Service
    caller: Caller
    patience: Limits
    notices: list[str] = field(default_factory=list)

    def model(self, name: str | None, default: str = "") -> ModelSpec:
        if name:
            return self.service.catalog.served(self.caller, name)
        return self.service.spec(default) if default else self.service.catalog.models(self.caller)[0].spec


def as_listener(service: Service, endpoint: Callable[Concatenate[EndpointCall, ...], Texts]) -> Callable[..., Any]:
    """The endpoint as `gr.api` wants it, which reads the types for its docs but checks none of them."""
    signature = inspect.signature(endpoint)
    first, *parameters = signature.parameters.values()
    checkers = {parameter.name: TypeAdapter(parameter.annotation) for parameter in parameters}
    patience = Limits(service.settings.visitor)

    @wraps(endpoint)
    def listener(request: gr.Request, *values: Any) -> Iterator[str]:
        try:
            arguments = [_checked(*checker, value) for checker, value in zip(checkers.items(), values, strict=True)]
            call = EndpointCall(service, bearer(service, identify(service, request), request), patience)
            text = yield from _without_repeats(endpoint(call, *arguments))
        except LenshubError as error:
            raise gr.Error(str(error), print_exception=False) from error
        notices = dict.fromkeys(call.notices)
        for notice in notices:
            gr.Warning(notice)
        if notices and request.headers.get("x-gradio-user") == "mcp":  # A tool's caller sees only its result.
            yield "\n\n".join([text, *(f"> {notice}" for notice in notices)])

    shown = [first.replace(name="request", annotation=gr.Request), *parameters]
    vars(listener)["__signature__"] = signature.replace(parameters=shown, return_annotation=str)
    listener.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    listener.__doc__ = (endpoint.__doc__ or "").format(files=_FILES, models=", ".join(service.access.named))
    return listener


def _checked(name: str, checker: TypeAdapter[Any], value: Any) -> Any:
    try:
        return checker.validate_python(mended(value))
    except ValidationError as error:
        # Of a union's members, the one that got furthest is most likely the one that was meant.
        problem = max(error.errors(), key=lambda problem: len(problem["loc"]))
        missing = f": {problem['loc'][-1]}" if problem["type"] == "missing" else ""
        raise InvalidRequest(f'{name}: {problem["msg"]}{missing}. "Use via API" in the page has the types.') from None


def _without_repeats(texts: Texts) -> Generator[str, None, str]:
    """Returns the last. An empty result is yielded too, or the caller would get `None`."""
    sent, repeat_at = "", time.monotonic() + HEARTBEAT_SECONDS
    with closing(texts):
        for text in texts:
            if text != sent or time.monotonic() > repeat_at:
                yield text
                sent, repeat_at = text, time.monotonic() + HEARTBEAT_SECONDS
    if not sent:
        yield sent
    return sent
