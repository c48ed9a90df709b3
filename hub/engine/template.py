"""Messages to text through the model's chat template, and that text to token ids."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase
from transformers.utils.chat_template_utils import mark_control_tokens, render_jinja_template

from hub.errors import InvalidRequest
from hub.messages import Document, Image, Message, Part, Reasoning, Text, ToolCall, ToolResult, Video
from hub.models.inputs.base import InputProcessor, Kind

PROBE = "lenshub probe"
RESERVED_VARIABLES = frozenset(
    {"add_generation_prompt", "chat_template", "continue_final_message", "conversations", "documents", "messages"}
    | {"return_assistant_tokens_mask", "tools"}
)


class ChatTemplate:
    """A checkpoint's template, with its habits learnt by trying it. Without one, messages are plain text.

    Control tokens in anything that a caller supplies are marked when it is rendered, and `encode` spells
    the marked ones out as ordinary text.
    """

    def __init__(self, source: str | None, tokenizer: PreTrainedTokenizerBase, inputs: InputProcessor | None) -> None:
        self.source = source
        self._tokenizer = tokenizer
        self._inputs = inputs
        self._control = _control_tokens(tokenizer, source or "", inputs)
        self._adds_bos = tokenizer.encode("")[:1] == [tokenizer.bos_token_id]
        self._lists = inputs is not None or not self._shows({"role": "user", "content": PROBE})
        greeting = self._turn(Message.of("user", "Hello"))
        self._takes_system = self._shows(self._turn(Message.of("system", PROBE)), greeting)

    def render(
        self,
        messages: Sequence[Message],
        variables: Mapping[str, Any] | None = None,
        tools: Sequence[Mapping[str, Any]] = (),
        *,
        ask: bool = True,
    ) -> str:
        """The prompt, with one placeholder for each picture or clip. `ask` ends it with the assistant's cue."""
        if not self.source:
            return self._marked("".join(_plain_text(message) for message in messages))
        if reserved := RESERVED_VARIABLES.intersection(variables or ()):
            raise InvalidRequest(f"The template variable {min(reserved)!r} cannot be set.")
        turns = [self._turn(message) for message in (messages if self._takes_system else _fold_system(messages))]
        try:
            return self._apply(turns, ask, tools=self._marked(tools) or None, **self._marked(variables or {}))
        except (TemplateError, TypeError) as error:
            raise InvalidRequest(f"The model's chat template refuses this conversation: {error}") from error

    def render_alone(self, kind: Kind) -> str:
        """A prompt that holds one picture or clip and nothing else."""
        assert self._inputs is not None
        return self._apply([{"role": "user", "content": [self._inputs.content(kind)]}], ask=True)

    def shows(self, kind: Kind) -> bool:
        """Whether the template has a place for this kind of media."""
        token = getattr(self._inputs.processor, f"{kind}_token", None) if self._inputs and self.source else None
        with suppress(TemplateError):  # a refusal is an answer too
            return token is not None and token in self.render_alone(kind)
        return False

    def encode(self, text: str) -> list[int]:
        """The ids of a rendered prompt."""
        encoding = self._tokenizer(text, add_special_tokens=False, sanitize_control_tokens=True, verbose=False)
        return self.with_bos(encoding["input_ids"])

    def with_bos(self, ids: list[int]) -> list[int]:
        """Add the BOS that the tokenizer calls for, unless the template has written it."""
        bos = self._tokenizer.bos_token_id
        return [bos, *ids] if self._adds_bos and ids[:1] != [bos] else ids

    def _apply(self, turns: list[dict[str, Any]], ask: bool, **variables: Any) -> str:
        variables = {**self._tokenizer.special_tokens_map, **variables}
        texts, _ = render_jinja_template([turns], chat_template=self.source, add_generation_prompt=ask, **variables)
        return texts[0]

    def _shows(self, *turns: dict[str, Any]) -> bool:
        """Whether the probe comes through as text, neither dropped nor printed as part of a list."""
        with suppress(TemplateError, TypeError):  # a refusal is an answer too
            text = self._apply(list(turns), ask=True) if self.source else PROBE
            return PROBE in text and repr(PROBE) not in text
        return False

    def _turn(self, message: Message) -> dict[str, Any]:
        turn: dict[str, Any] = {"role": message.role, "content": self._content(message.parts)}
        for part in message.parts:
            match part:
                case Reasoning(text):
                    turn["reasoning_content"] = self._marked(text)
                case ToolCall():
                    turn.setdefault("tool_calls", []).append(self._marked(_call(part)))
                case ToolResult(call_id):
                    turn["tool_call_id"] = self._marked(call_id)
        return turn

    def _content(self, parts: Sequence[Part]) -> str | list[dict[str, str]]:
        if not self._lists:
            return self._marked(_words(parts))
        content: list[dict[str, str]] = []
        # Neighbouring texts are joined first, or two halves could spell a control token.
        for kind, run in groupby(parts, key=kind_of):
            if kind and self._inputs:
                content += [self._inputs.content(kind) for _ in run]
            elif words := _words(list(run)):
                content.append({"type": "text", "text": self._marked(words)})
        return content or [{"type": "text", "text": ""}]

    def _marked(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {self._marked(key): self._marked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._marked(item) for item in value]
        return mark_control_tokens(value, self._control)


def kind_of(part: Part) -> Kind | None:
    return "image" if isinstance(part, Image) else "video" if isinstance(part, Video) else None


def _words(parts: Sequence[Part]) -> str:
    spoken = (part for part in parts if isinstance(part, Text | Document | ToolResult))
    return "".join(part.quoted if isinstance(part, Document) else part.text for part in spoken)


def _plain_text(message: Message) -> str:
    return _words(message.parts) + ("\n\n" if message.role == "system" else "")


def _call(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = json.loads(call.arguments or "{}")
    except ValueError as error:
        raise InvalidRequest(f"The arguments of the earlier call to {call.name} are not JSON: {error}") from error
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _fold_system(messages: Sequence[Message]) -> list[Message]:
    """Move the system prompt to the start of the user's first turn."""
    system = "".join(_plain_text(message) for message in messages if message.role == "system")
    rest = [message for message in messages if message.role != "system"]
    if not system:
        return rest
    if rest and rest[0].role == "user":
        return [Message.of("user", system, *rest[0].parts), *rest[1:]]
    return [Message.of("user", system.rstrip()), *rest]


def _control_tokens(tokenizer: PreTrainedTokenizerBase, source: str, inputs: InputProcessor | None) -> re.Pattern[str]:
    """Special tokens, the added tokens that the template writes, and the processor's placeholders."""
    added = tokenizer.added_tokens_decoder.values()
    tokens = {token.content for token in added if token.special or (token.content.strip() and token.content in source)}
    # Some processors count placeholders in the raw text. Marking just the first character breaks one up.
    placeholders = inputs.processor.all_special_multimodal_tokens if inputs else ()
    broken = [f"{re.escape(token[0])}(?={re.escape(token[1:])})" for token in placeholders]
    return re.compile("|".join([*broken, *map(re.escape, sorted(tokens, key=len, reverse=True))]) or "(?!)")
