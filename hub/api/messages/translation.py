"""From the body that asks for a message to a `Request`."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from hub.api.attachments import Read, SentFile, sent_document
from hub.api.messages import body as shapes
from hub.api.translation import allowed_tools, build_request, one_turn_an_answer, tool_message
from hub.core.messages import Document, Message, Part, Reasoning, Text, ToolCall
from hub.core.request import Request, Tool

_CHOICES = {"auto": "auto", "none": "none", "any": "required", "tool": "required"}
_BILLING_LABEL = re.compile(r"\Ax-anthropic-billing-header:.*\n*")
"""Claude Code opens its system prompt with this line. It differs in each request, so no prompt would be cached."""


def to_request(body: shapes.MessagesBody, read: Read) -> Request:
    """A last message of the assistant's is the start of the answer."""
    messages = list(one_turn_an_answer(_messages(body, read)))
    tools = (Tool(tool.name, tool.description, tool.input_schema, strict=tool.strict) for tool in body.tools)
    choice, form = body.tool_choice, body.output_config.format or body.output_format
    return build_request(
        body,
        messages,
        max_tokens=body.max_tokens,
        stop=body.stop_sequences,
        tools=allowed_tools(tools, [choice.name] if isinstance(choice, shapes.NamedChoice) else None),
        tool_choice=_CHOICES[choice.type],
        schema=form.definition if form else None,
        continue_final_message=bool(messages) and messages[-1].role == "assistant",
        **_reasoning(body),
    )


def _reasoning(body: shapes.MessagesBody) -> dict[str, Any]:
    """Unless it is asked for, it is switched off where a model has a switch: clients read `content[0].text`."""
    thinking, effort = body.thinking, body.output_config.effort
    if thinking is None:
        return {"reasoning_effort": effort} if effort else {"thinking": False}
    if thinking.type == "disabled":
        return {"reasoning_effort": "none"}
    return {"thinking": True, "thinking_budget": thinking.budget_tokens, "reasoning_effort": effort}


def _messages(body: shapes.MessagesBody, read: Read) -> Iterator[Message]:
    if system := _BILLING_LABEL.sub("", "\n\n".join(block.text for block in body.system)):
        yield Message.of("system", system)
    for index, turn in enumerate(body.messages):
        if isinstance(turn, shapes.AnsweringTurn):
            yield Message("assistant", tuple(_said(turn)))
            continue
        shown: list[Part] = []
        for position, block in enumerate(turn.content):
            place = f"messages[{index}].content[{position}]"
            if isinstance(block, shapes.ToolResultBlock):
                failure = [Text("The tool failed:")] * block.is_error
                yield tool_message(block.tool_use_id, [*failure, *_all_shown(block.content, place, read)])
            else:
                shown += _shown(block, place, read)
        if not all(isinstance(block, shapes.ToolResultBlock) for block in turn.content):
            yield Message(turn.role, tuple(shown))


def _said(turn: shapes.AnsweringTurn) -> Iterator[Part]:
    for block in turn.content:
        match block:
            case shapes.ToolUseBlock():
                yield ToolCall(block.id, block.name, json.dumps(block.input, ensure_ascii=False))
            case shapes.ThinkingBlock() if block.thinking:
                yield Reasoning(block.thinking)
            case shapes.TextBlock() if block.text:
                yield Text(block.text)


def _all_shown(blocks: Sequence[shapes.ShownBlock], within: str, read: Read) -> list[Part]:
    return [part for index, block in enumerate(blocks) for part in _shown(block, f"{within}.content[{index}]", read)]


def _shown(block: shapes.ShownBlock, place: str, read: Read) -> Iterator[Part]:
    match block:
        case shapes.TextBlock():
            yield Text(block.text)
        case shapes.ImageBlock(source=shapes.InlineSource(data=data)):
            yield from read(SentFile(place, "media", f"data:;base64,{data}"))
        case shapes.ImageBlock(source=shapes.UrlSource(url=url)):
            yield from read(SentFile(place, "media", url))
        case shapes.SearchResultBlock():
            yield Document(f"{block.title} ({block.source})", "\n".join(part.text for part in block.content))
        case shapes.ToolReferenceBlock():
            yield Text(f"The tool {block.tool_name} can be called.")
        case shapes.DocumentBlock():
            if block.context:
                yield Text(f"{block.context}\n")
            yield from _document(block, place, read)


def _document(block: shapes.DocumentBlock, place: str, read: Read) -> Iterator[Part]:
    name = block.title or "attachment"
    match block.source:
        case shapes.InlineSource(type="text", data=text):
            yield Document(name, text)
        case shapes.InlineSource(data=source) | shapes.UrlSource(url=source):
            yield from read(sent_document(place, source, block.title))
        case shapes.BlockSource(content=content):
            parts = _all_shown(content, f"{place}.source", read)
            yield from (Document(name, part.text) if isinstance(part, Text) else part for part in parts)
