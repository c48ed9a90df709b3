"""A message as the dictionary that one chat template wants. Templates disagree on nearly every field."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from hub.core.messages import Document, Image, Message, Part, Reasoning, Role, Text, ToolCall, ToolResult, Video
from hub.models.compat import mark_control_tokens
from hub.models.inputs.base import InputProcessor, Kind
from hub.output.plain_tools import ControlText, parsed_arguments
from hub.tokenizer.rendering import TemplateMessage


@dataclass(frozen=True)
class TurnFormat:
    """How one template takes a turn. Control tokens in whatever a caller supplied are marked.

    Attributes:
        control: Matches the model's control tokens.
        listed: The roles whose content is a list of parts. That of a message with media always is.
        reasoning_in_content: Earlier reasoning is a part of the type `thinking`, and not a field of the turn.
        arguments_as_text: A call's arguments are JSON text, and not a dictionary.
        calls_lack_content: A turn that only calls has `None` for content.
    """

    control: re.Pattern[str]
    inputs: InputProcessor | None
    listed: frozenset[Role] = frozenset()
    reasoning_in_content: bool = False
    arguments_as_text: bool = False
    calls_lack_content: bool = False

    def turn(self, message: Message) -> TemplateMessage:
        turn: TemplateMessage = {"role": message.role, "content": self._content(message)}
        for part in message.parts:
            match part:
                case Reasoning(text) if not self.reasoning_in_content:  # transformers copies it to `thinking` too.
                    turn["reasoning_content"] = turn.get("reasoning_content", "") + self.marked(text)
                case ToolCall():
                    turn.setdefault("tool_calls", []).append(self.marked(self._call(part)))
                case ToolResult(call_id):
                    turn["tool_call_id"] = self.marked(call_id)
        if "tool_calls" in turn and self.calls_lack_content:
            turn["content"] = turn["content"] or None
        return turn

    def words(self, parts: Sequence[Part]) -> str:
        """Neighbouring texts are joined before they are marked, or two halves could spell a control token."""
        spoken = (part for part in parts if isinstance(part, Text | Document | ToolResult))
        words = ""
        for is_ours, run in groupby(spoken, key=lambda part: isinstance(part, ControlText)):
            text = "".join(part.quoted if isinstance(part, Document) else part.text for part in run)
            words += text if is_ours else self.marked(text)
        return words

    def marked(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {self.marked(key): self.marked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.marked(item) for item in value]
        return mark_control_tokens(value, self.control)

    def _content(self, message: Message) -> str | list[dict[str, str]]:
        thoughts = [part for part in message.parts if isinstance(part, Reasoning) and self.reasoning_in_content]
        if not (message.role in self.listed or thoughts or (message.media and self.inputs)):
            return self.words(message.parts)
        content = [{"type": "thinking", "thinking": self.marked(thought.text)} for thought in thoughts]
        for kind, run in groupby(message.parts, key=kind_of):
            if kind and self.inputs:
                content += [self.inputs.content(kind) for _ in run]
            elif words := self.words(list(run)):
                content.append({"type": "text", "text": words})
        # Some templates index the first part, and others part a call from any content, however empty.
        only_calls = any(isinstance(part, ToolCall) for part in message.parts)
        return content if content or only_calls else [{"type": "text", "text": ""}]

    def _call(self, call: ToolCall) -> dict[str, Any]:
        arguments = parsed_arguments(call)
        given = json.dumps(arguments, ensure_ascii=False) if self.arguments_as_text else arguments
        return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": given}}


def kind_of(part: Part) -> Kind | None:
    return "image" if isinstance(part, Image) else "video" if isinstance(part, Video) else None
