"""From the body of a chat completion to a `Request`."""

from collections.abc import Callable, Iterator
from dataclasses import fields

from hub.api import body as wire
from hub.api.failures import BadParameter
from hub.messages import Message, Part, Reasoning, Text, ToolCall, ToolResult
from hub.request import Request, Sampling, Tool
from hub.wire import Json

Attachment = wire.ImagePart | wire.VideoPart | wire.FilePart
ReadAttachment = Callable[[Attachment, str], tuple[Part, ...]]
"""Reads an attachment, given its place in the body."""


def to_request(body: wire.Body, read: ReadAttachment) -> Request:
    """The request that a body asks for. Attachments come last, so a bad setting costs no download."""
    if body.top_logprobs and not body.logprobs:
        raise BadParameter("top_logprobs", "It needs logprobs set to true.")
    sampling, tools = _sampling(body), _tools(body)
    return Request(
        tuple(_message(turn, f"messages[{index}]", read) for index, turn in enumerate(body.messages)),
        sampling,
        processor_kwargs=body.mm_processor_kwargs,
        template_kwargs=body.chat_template_kwargs,
        thinking_budget=body.thinking_token_budget,
        tools=tools,
        tool_choice=body.tool_choice if isinstance(body.tool_choice, str) else "required",
        schema=_schema(body.response_format),
        logprobs=body.top_logprobs if body.logprobs else None,
    )


def _sampling(body: wire.Body) -> Sampling:
    given = {field.name: getattr(body, field.name) for field in fields(Sampling)}
    limits = [limit for limit in (body.max_tokens, body.max_completion_tokens) if limit is not None]
    given.update(stop=tuple(body.stop), max_tokens=min(limits, default=None))
    return Sampling(**given)


def _tools(body: wire.Body) -> tuple[Tool, ...]:
    """The tools that the model may call: only the named one, if `tool_choice` names one."""
    functions = {tool.function.name: tool.function for tool in body.tools}
    if len(functions) < len(body.tools):
        raise BadParameter("tools", "Two tools have the same name. Rename one.")
    if isinstance(body.tool_choice, wire.FunctionTool):
        name = body.tool_choice.function.name
        if name not in functions:
            raise BadParameter("tool_choice", f"There is no tool named {name}. Add it to tools.")
        functions = {name: functions[name]}
    if body.tool_choice == "auto" and any(function.strict for function in functions.values()):
        raise BadParameter(
            "tools", "strict is enforced only for a required or named tool. Set tool_choice, or drop it."
        )
    return tuple(Tool(function.name, function.description, function.parameters) for function in functions.values())


def _schema(response_format: wire.PlainFormat | wire.SchemaFormat) -> Json | None:
    if isinstance(response_format, wire.SchemaFormat):
        return response_format.json_schema.definition
    return {"type": "object"} if response_format.type == "json_object" else None


def _message(turn: wire.AnyTurn, place: str, read: ReadAttachment) -> Message:
    if isinstance(turn, wire.UserTurn):
        return Message("user", tuple(_user_parts(turn, place, read)))
    text = "".join(part.text for part in turn.content)
    if isinstance(turn, wire.SystemTurn):
        return Message.of("system", text)
    if isinstance(turn, wire.ToolTurn):
        return Message.of("tool", ToolResult(turn.tool_call_id, text))
    said = [part for part in (Reasoning(turn.reasoning), Text(text)) if part.text]
    calls = [ToolCall(call.id, call.function.name, call.function.arguments) for call in turn.tool_calls]
    return Message.of("assistant", *said, *calls)


def _user_parts(turn: wire.UserTurn, place: str, read: ReadAttachment) -> Iterator[Part]:
    for index, part in enumerate(turn.content):
        if isinstance(part, wire.TextPart):
            yield Text(part.text)
        else:
            yield from read(part, f"{place}.content[{index}]")
