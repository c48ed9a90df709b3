"""From the body of a chat completion to a `Request`."""

from collections.abc import Iterator, Sequence
from typing import Any

from hub.api.attachments import Read, SentFile, sent_document
from hub.api.chat import turns
from hub.api.chat.body import AllowedChoice, ChatBody, FunctionTool, SchemaFormat
from hub.api.failures import BadParameter
from hub.api.translation import allowed_tools, build_request, tool_message
from hub.core.messages import Message, Part, Reasoning, Text, ToolCall
from hub.core.openai_json import Json
from hub.core.request import Request, Tool, ToolChoice


def to_request(body: ChatBody, read: Read) -> Request:
    if body.top_logprobs and not body.logprobs:
        raise BadParameter("top_logprobs", "It needs logprobs set to true.")
    prefixed = any(isinstance(turn, turns.AssistantTurn) and turn.prefix for turn in body.messages[-1:])
    continues = body.continue_final_message or prefixed
    if not (body.add_generation_prompt or continues):
        raise BadParameter("add_generation_prompt", "It can be false only with continue_final_message.")
    limits = [limit for limit in (body.max_tokens, body.max_completion_tokens) if limit is not None]
    choice, chosen = _tool_choice(body)
    return build_request(
        body,
        (_message(turn, f"messages[{index}]", read) for index, turn in enumerate(body.messages)),
        max_tokens=min(limits, default=None),
        stop=body.stop,
        tools=allowed_tools((Tool(**dict(tool.function)) for tool in body.tools), chosen),
        tool_choice=choice,
        schema=_schema(body),
        logprobs=body.top_logprobs if body.logprobs else None,
        continue_final_message=continues,
        **_reasoning(body),
    )


def _tool_choice(body: ChatBody) -> tuple[ToolChoice, list[str] | None]:
    match body.tool_choice:
        case FunctionTool(function=function):
            return "required", [function.name]
        case AllowedChoice(allowed_tools=allowed):
            return allowed.mode, [tool.function.name for tool in allowed.tools]
        case choice:
            return "required" if choice == "any" else choice, None


def _schema(body: ChatBody) -> Json | None:
    form, structured = body.response_format, body.structured_outputs
    if isinstance(form, SchemaFormat):
        return form.json_schema.definition
    wants_json = form.type != "text" or structured.json_object
    return body.guided_json or structured.definition or (form.definition if wants_json else None)


def _reasoning(body: ChatBody) -> dict[str, Any]:
    """Every provider has its own spelling."""
    given = body.thinking
    switch = body.reasoning.enabled if body.enable_thinking is None else body.enable_thinking
    return {
        "reasoning_effort": body.reasoning_effort or body.reasoning.effort,
        "thinking": given.type != "disabled" if given else switch,
        "thinking_budget": given.budget_tokens if given else body.reasoning.max_tokens,
    }


def _message(turn: turns.AnyTurn, place: str, read: Read) -> Message:
    if isinstance(turn, turns.UserTurn):
        return Message("user", tuple(_parts(turn.content, place, read)))
    if isinstance(turn, turns.ToolTurn | turns.FunctionTurn):
        return tool_message(turn.tool_call_id, list(_parts(turn.content, place, read)))
    text = "".join(part.text for part in turn.content)
    if isinstance(turn, turns.SystemTurn):
        return Message.of("system", text)
    said = [part for part in (Reasoning(turn.reasoning), Text(text)) if part.text]
    calls = [ToolCall(call.id, call.function.name, call.function.arguments) for call in turn.tool_calls]
    if (old := turn.function_call) and not calls:  # Some clients give a call in both forms.
        calls = [ToolCall(old.name, old.name, old.arguments)]
    return Message.of("assistant", *said, *calls)


def _parts(content: Sequence[turns.ContentPart], turn: str, read: Read) -> Iterator[Part]:
    for index, part in enumerate(content):
        place = f"{turn}.content[{index}]"
        match part:
            case turns.TextPart():
                yield Text(part.text)
            case turns.MediaPart():
                yield from read(SentFile(place, "media", part.link.url, detail=part.link.detail))
            case turns.AudioPart():
                yield from read(SentFile(place, "recording", part.input_audio.data))
            case turns.FilePart():
                yield from read(sent_document(place, part.file.file_data, part.file.filename))
