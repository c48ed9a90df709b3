"""The steps from a body to a `Request` that the dialects share."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import groupby
from typing import Any

from hub.api.failures import BadParameter
from hub.api.shapes import Body
from hub.core.messages import Message, Part, Text, ToolResult
from hub.core.request import Request, Sampling, Tool

_SAMPLING = {field.name for field in fields(Sampling)} & Body.model_fields.keys()


def build_request(
    body: Body,
    messages: Iterable[Message],
    *,
    max_tokens: int | None,
    stop: Sequence[str] = (),
    thinking_budget: int | None = None,
    **options: Any,
) -> Request:
    """A request with the options that every body has. `options` are further fields of `Request`."""
    return Request(
        tuple(messages),
        Sampling(**body.model_dump(include=_SAMPLING), stop=tuple(stop), max_tokens=max_tokens),
        processor_kwargs=body.mm_processor_kwargs,
        template_kwargs=body.chat_template_kwargs,
        thinking_budget=body.thinking_token_budget if thinking_budget is None else thinking_budget,
        logit_bias={int(token_id): bias for token_id, bias in body.logit_bias.items()},
        trim=body.truncation == "auto",
        **options,
    )


def allowed_tools(tools: Iterable[Tool], chosen: Collection[str] | None) -> tuple[Tool, ...]:
    """The tools that the model may call: only the `chosen`, if `tool_choice` names any."""
    named: dict[str, Tool] = {}
    for tool in tools:
        if named.setdefault(tool.name, tool) is not tool:
            raise BadParameter("tools", f"Two tools have the same name, {tool.name}. Rename one.")
    if missing := set(chosen or ()) - named.keys():
        raise BadParameter("tool_choice", f"There is no tool named {min(missing)}. Add it to tools.")
    return tuple(named.values() if chosen is None else map(named.__getitem__, dict.fromkeys(chosen)))


def tool_message(call_id: str, returned: Sequence[Part]) -> Message:
    """The words that a tool returned, and then its pictures and files."""
    words = "\n".join(part.text for part in returned if isinstance(part, Text))
    return Message("tool", (ToolResult(call_id, words), *(part for part in returned if not isinstance(part, Text))))


def one_turn_an_answer(messages: Iterable[Message]) -> Iterator[Message]:
    """Joins the assistant's messages in a row, for dialects that may give each part of an answer its own."""
    for answers, run in groupby(messages, key=lambda message: message.role == "assistant"):
        if not answers:
            yield from run
        elif parts := tuple(part for message in run for part in message.parts):
            yield Message("assistant", parts)
