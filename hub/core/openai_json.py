"""A request as the body of OpenAI's chat completions call. What OpenAI has no name for goes by vLLM's."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

from hub.core.messages import Document, Media, Message, Reasoning, Text, ToolCall, ToolResult, media_after_results
from hub.core.request import Request, Tool

Json = dict[str, Any]
MediaParts = Callable[[Media], list[Json]]

OPENAI_FIELDS = frozenset(
    {"model", "messages", "tools", "tool_choice", "response_format", "logprobs", "top_logprobs"}
    | {"temperature", "top_p", "presence_penalty", "frequency_penalty", "seed", "stop", "max_tokens"}
    | {"logit_bias", "reasoning_effort"}
)
"""The keys of a body that the `openai` client takes by name. It takes the others in `extra_body`."""


def chat_body(model: str, request: Request, media_parts: MediaParts) -> Json:
    """The body that asks for `request`, with only what it sets. `media_parts` spells each picture and clip."""
    messages = media_after_results(request.messages)
    body = {
        "model": model,
        "messages": [spelled for message in messages for spelled in _messages(message, media_parts)],
        **asdict(request.sampling),
        "stop": list(request.sampling.stop) or None,
        "chat_template_kwargs": request.template_variables or None,
        "mm_processor_kwargs": dict(request.processor_kwargs) or None,
        "thinking_token_budget": request.thinking_budget,
        "reasoning_effort": request.reasoning_effort,
        "logit_bias": {str(token_id): bias for token_id, bias in request.logit_bias.items()} or None,
    }
    if request.continue_final_message:
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    if request.tools:
        required = request.tool_choice == "required"
        body |= {"tools": [_tool(tool, required) for tool in request.tools], "tool_choice": request.tool_choice}
    if request.schema is not None:
        schema = {"name": "answer", "schema": dict(request.schema)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.logprobs is not None:
        body |= {"logprobs": True, "top_logprobs": request.logprobs}
    return {name: value for name, value in body.items() if value is not None}


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def tool_call(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _tool(tool: Tool, required: bool) -> Json:
    """Some of vLLM's parsers hold a required call to its schema only if the tool is strict."""
    definition = tool.definition
    if required or tool.strict:
        definition["function"]["strict"] = True
    return definition


def _messages(message: Message, media_parts: MediaParts) -> Iterator[Json]:
    """One message, except that each tool result is a message of its own."""
    if results := [part for part in message.parts if isinstance(part, ToolResult)]:
        for result in results:
            files = _content(message, media_parts) if result is results[-1] else ""
            yield {"role": "tool", "tool_call_id": result.call_id, "content": f"{result.text}{files}"}
        return
    spelled: Json = {"role": message.role, "content": _content(message, media_parts)}
    if reasoning := "".join(part.text for part in message.parts if isinstance(part, Reasoning)):
        spelled["reasoning_content"] = reasoning
    if calls := [tool_call(part) for part in message.parts if isinstance(part, ToolCall)]:
        spelled["tool_calls"] = calls
    yield spelled


def _content(message: Message, media_parts: MediaParts) -> str | list[Json]:
    parts: list[Json] = []
    for part in message.parts:
        if isinstance(part, Media):
            parts += media_parts(part)
        elif isinstance(part, Text | Document):
            parts.append(text_part(part.text if isinstance(part, Text) else part.quoted))
    return parts if message.media else "".join(part["text"] for part in parts)
