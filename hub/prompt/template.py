"""Messages to text through the model's chat template, and that text to token ids."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from transformers import PreTrainedTokenizerBase

from hub.core.errors import InvalidRequest
from hub.core.messages import Document, Image, Message, Part, Reasoning, Text, ToolCall, ToolResult, Video
from hub.core.request import Request
from hub.models.compat import mark_control_tokens
from hub.models.inputs.base import InputProcessor, Kind
from hub.output import Dialect, spell_out_tools
from hub.prompt.rearranging import Rearrangement, fold_system, gather_system, join_questions, one_call_a_turn
from hub.tokenizer.rendering import PROBE, REFUSALS, Renderer, TemplateMessage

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
        self._renderer = Renderer(source or "", tokenizer.special_tokens_map)
        self._tokenizer = tokenizer
        self._inputs = inputs
        self._control = _control_tokens(tokenizer, source or "", inputs)
        self._adds_bos = tokenizer.encode("")[:1] == [tokenizer.bos_token_id]
        self._lists = inputs is not None or (bool(source) and not self._renderer.takes_strings())
        self._rearrangements = self._needed_rearrangements()

    def render(
        self,
        messages: Sequence[Message],
        variables: Mapping[str, Any] | None = None,
        tools: Sequence[Mapping[str, Any]] = (),
        *,
        ask: bool = True,
    ) -> str:
        """The prompt, with one placeholder for each picture or clip. `ask` ends it with the assistant's cue."""
        if not self._renderer.source:
            return self._marked("".join(_plain_text(message) for message in messages))
        if reserved := RESERVED_VARIABLES.intersection(variables or ()):
            raise InvalidRequest(f"The template variable {min(reserved)!r} cannot be set.")
        for rearrange in self._rearrangements:
            messages = rearrange(messages)
        variables = self._marked({**(variables or {}), "tools": tools or None})
        try:
            return self._renderer.render([self._turn(message) for message in messages], variables, ask=ask)
        except REFUSALS as error:
            raise InvalidRequest(f"The model's chat template refuses this conversation: {error}") from error

    def render_for(self, request: Request, messages: Sequence[Message], dialect: Dialect, *, ask: bool = True) -> str:
        """With the request's variables and tools. Tools are spelled out for a template that has no place for them."""
        variables = request.template_variables
        if dialect.takes_tools:
            return self.render(messages, variables, [tool.definition for tool in request.tools], ask=ask)
        return self.render(spell_out_tools(messages, request.tools, dialect), variables, ask=ask)

    def render_alone(self, kind: Kind) -> str:
        """A prompt that holds one picture or clip and nothing else."""
        assert self._inputs is not None
        return self._renderer.render([{"role": "user", "content": [self._inputs.content(kind)]}])

    def shows(self, kind: Kind) -> bool:
        """Whether the template has a place for this kind of media."""
        token = getattr(self._inputs.processor, f"{kind}_token", None) if self._inputs else None
        with suppress(*REFUSALS):  # a refusal is an answer too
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

    def _needed_rearrangements(self) -> list[Rearrangement]:
        def shows(*messages: Message) -> bool:
            return self._renderer.shows(*map(self._turn, messages))

        system, question, answer = Message.of("system", PROBE), Message.of("user", "?"), Message.of("assistant", "!")
        calls = Message.of("assistant", ToolCall("first", "first", "{}"), ToolCall("second", PROBE, "{}"))
        needed: list[Rearrangement] = [] if shows(question, calls) else [one_call_a_turn]
        if not shows(question, Message.of("user", PROBE)):
            needed.append(join_questions)
        if not shows(system, question):
            return [*needed, fold_system]
        return needed if shows(question, answer, system, question) else [*needed, gather_system]

    def _turn(self, message: Message) -> TemplateMessage:
        turn: TemplateMessage = {"role": message.role, "content": self._content(message.parts)}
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
        # Some templates index the first part, and others part a call from any content, however empty.
        only_calls = any(isinstance(part, ToolCall) for part in parts)
        return content if content or only_calls else [{"type": "text", "text": ""}]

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


def _control_tokens(tokenizer: PreTrainedTokenizerBase, source: str, inputs: InputProcessor | None) -> re.Pattern[str]:
    """Special tokens, the added tags that the template writes, and the processor's placeholders.

    Other added tokens, such as ERNIE's digits and Gemma's line breaks, are text wherever they stand.
    """
    added = tokenizer.added_tokens_decoder.values()
    tags = {token.content for token in added if token.content in source and re.search(r"[^\w\s]", token.content)}
    tokens = tags | {token.content for token in added if token.special}
    # Some processors count placeholders in the raw text. Marking just the first character breaks one up.
    placeholders = inputs.processor.all_special_multimodal_tokens if inputs else ()
    broken = [f"{re.escape(token[0])}(?={re.escape(token[1:])})" for token in placeholders]
    return re.compile("|".join([*broken, *map(re.escape, sorted(tokens, key=len, reverse=True))]) or "(?!)")
