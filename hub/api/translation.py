"""From the body of a chat completion to a `Request`."""

from collections.abc import Iterator, Mapping
from dataclasses import fields

from hub.api import body as shapes
from hub.api.failures import BadParameter
from hub.core.messages import Message, Part, Reasoning, Text, ToolCall, ToolResult
from hub.core.openai_json import Json
from hub.core.request import Request, Sampling, Tool

Attachment = shapes.ImagePart | shapes.VideoPart | shapes.AudioPart | shapes.FilePart
Attached = Mapping[str, tuple[Part, ...]]
"""What each attachment was read as, by its place in the body."""


def find_attachments(body: shapes.Body) -> dict[str, Attachment]:
    """By their places, such as `messages[0].content[1]`."""
    return {
        place: part
        for index, turn in enumerate(body.messages)
        for place, part in _placed_parts(turn, index)
        if not isinstance(part, shapes.TextPart)
    }


def to_request(body: shapes.Body, attached: Attached) -> Request:
    """The request that a body asks for, with those of its attachments that have been read."""
    if body.top_logprobs and not body.logprobs:
        raise BadParameter("top_logprobs", "It needs logprobs set to true.")
    return Request(
        tuple(_message(turn, index, attached) for index, turn in enumerate(body.messages)),
        _sampling(body),
        processor_kwargs=body.mm_processor_kwargs,
        template_kwargs=body.chat_template_kwargs,
        thinking_budget=body.thinking_token_budget,
        tools=_tools(body),
        tool_choice=body.tool_choice if isinstance(body.tool_choice, str) else "required",
        schema=_schema(body.response_format),
        logprobs=body.top_logprobs if body.logprobs else None,
        trim=body.truncation == "auto",
    )


def _sampling(body: shapes.Body) -> Sampling:
    given = {field.name: getattr(body, field.name) for field in fields(Sampling)}
    limits = [limit for limit in (body.max_tokens, body.max_completion_tokens) if limit is not None]
    given.update(stop=tuple(body.stop), max_tokens=min(limits, default=None))
    return Sampling(**given)


def _tools(body: shapes.Body) -> tuple[Tool, ...]:
    """The tools that the model may call: only the named one, if `tool_choice` names one."""
    functions = {tool.function.name: tool.function for tool in body.tools}
    if len(functions) < len(body.tools):
        raise BadParameter("tools", "Two tools have the same name. Rename one.")
    if isinstance(body.tool_choice, shapes.FunctionTool):
        name = body.tool_choice.function.name
        if name not in functions:
            raise BadParameter("tool_choice", f"There is no tool named {name}. Add it to tools.")
        functions = {name: functions[name]}
    if body.tool_choice == "auto" and any(function.strict for function in functions.values()):
        raise BadParameter(
            "tools", "strict is enforced only for a required or named tool. Set tool_choice, or drop it."
        )
    return tuple(Tool(function.name, function.description, function.parameters) for function in functions.values())


def _schema(response_format: shapes.PlainFormat | shapes.SchemaFormat) -> Json | None:
    if isinstance(response_format, shapes.SchemaFormat):
        return response_format.json_schema.definition
    return {"type": "object"} if response_format.type == "json_object" else None


def _message(turn: shapes.AnyTurn, index: int, attached: Attached) -> Message:
    if isinstance(turn, shapes.UserTurn):
        return Message("user", tuple(_user_parts(turn, index, attached)))
    text = "".join(part.text for part in turn.content)
    if isinstance(turn, shapes.SystemTurn):
        return Message.of("system", text)
    if isinstance(turn, shapes.ToolTurn):
        return Message.of("tool", ToolResult(turn.tool_call_id, text))
    said = [part for part in (Reasoning(turn.reasoning), Text(text)) if part.text]
    calls = [ToolCall(call.id, call.function.name, call.function.arguments) for call in turn.tool_calls]
    return Message.of("assistant", *said, *calls)


def _user_parts(turn: shapes.UserTurn, index: int, attached: Attached) -> Iterator[Part]:
    for place, part in _placed_parts(turn, index):
        yield from (Text(part.text),) if isinstance(part, shapes.TextPart) else attached.get(place, ())


def _placed_parts(turn: shapes.AnyTurn, index: int) -> list[tuple[str, shapes.ContentPart]]:
    return [(f"messages[{index}].content[{position}]", part) for position, part in enumerate(turn.content)]
