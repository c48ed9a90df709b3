"""From the body that asks for a response to a `Request`."""

from collections.abc import Iterator, Sequence

from hub.api.attachments import Read, SentFile, sent_document
from hub.api.chat.turns import AudioPart, TextPart
from hub.api.failures import BadParameter
from hub.api.responses import body as shapes
from hub.api.responses.tools import FlatFunction, full_name
from hub.api.shapes import listing
from hub.api.translation import allowed_tools, build_request, one_turn_an_answer, tool_message
from hub.core.messages import Message, Part, Reasoning, Text, ToolCall
from hub.core.openai_json import Json
from hub.core.request import Request, ToolChoice


def to_request(body: shapes.ResponsesBody, read: Read) -> Request:
    _check_left_out(body)
    choice, chosen = _tool_choice(body)
    return build_request(
        body,
        one_turn_an_answer(_messages(body, read)),
        max_tokens=body.max_output_tokens,
        tools=allowed_tools(body.toolbox.functions, chosen),
        tool_choice=choice,
        schema=_schema(body.text.format),
        logprobs=body.top_logprobs if body.logprobs else None,
        reasoning_effort=body.reasoning.effort,
        thinking=body.reasoning.enabled,
        thinking_budget=body.reasoning.max_tokens,
    )


def _check_left_out(body: shapes.ResponsesBody) -> None:
    """Agents offer a web search beside their functions unasked, and do without it. Alone, it is what is asked for."""
    toolbox, choice = body.toolbox, body.tool_choice
    if toolbox.left_out and (choice == "required" or (choice == "auto" and not toolbox.functions)):
        others = listing(toolbox.left_out)
        raise BadParameter("tools", f"No model here can call {others}. Give only functions, which your own code runs.")


def _tool_choice(body: shapes.ResponsesBody) -> tuple[ToolChoice, list[str] | None]:
    match body.tool_choice:
        case FlatFunction(name=name):
            return "required", [name]
        case shapes.AllowedFlatFunctions(mode=mode, tools=tools):
            return mode, [tool.name for tool in tools]
        case choice:
            return choice, None


def _schema(form: shapes.LooseTextFormat | shapes.SchemaTextFormat) -> Json | None:
    if isinstance(form, shapes.SchemaTextFormat):
        return form.definition
    return {"type": "object"} if form.type == "json_object" else None


def _messages(body: shapes.ResponsesBody, read: Read) -> Iterator[Message]:
    if body.instructions:
        yield Message.of("system", body.instructions)
    for index, item in enumerate(body.input):
        match item:
            case shapes.MessageItem():
                parts = tuple(_parts(item.content, f"input[{index}].content", read))
                yield Message("system" if item.role == "developer" else item.role, parts)
            case shapes.ReasoningItem():
                if thought := "\n\n".join(part.text for part in item.content or item.summary):
                    yield Message.of("assistant", Reasoning(thought))
            case shapes.CallItem():
                yield Message.of(
                    "assistant", ToolCall(item.call_id, full_name(item.namespace, item.name), item.arguments)
                )
            case shapes.CallOutputItem():
                yield tool_message(item.call_id, list(_parts(item.output, f"input[{index}].output", read)))


def _parts(content: Sequence[shapes.InputPart], within: str, read: Read) -> Iterator[Part]:
    for index, part in enumerate(content):
        place = f"{within}[{index}]"
        match part:
            case TextPart():
                yield Text(part.text)
            case shapes.InputMedia():
                yield from read(SentFile(place, "media", part.url, detail=part.detail))
            case AudioPart():
                yield from read(SentFile(place, "recording", part.input_audio.data))
            case shapes.InputFile():
                yield from read(sent_document(place, part.source, part.filename, part.detail))
