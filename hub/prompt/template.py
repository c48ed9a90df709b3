"""Messages to text through the model's chat template, and that text to token ids."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from transformers import PreTrainedTokenizerBase

from hub.core.errors import InvalidRequest
from hub.core.messages import Message, Text
from hub.core.request import TRAINED_EFFORTS, Request
from hub.core.surrogates import well_formed
from hub.models.inputs.base import InputProcessor, Kind
from hub.output import Dialect, spell_out_tools
from hub.prompt.probing import learn_turn_format, needed_rearrangements
from hub.prompt.rearranging import order_results
from hub.prompt.turns import TurnFormat
from hub.tokenizer.rendering import REFUSALS, Renderer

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
        self._adds_bos = tokenizer.encode("")[:1] == [tokenizer.bos_token_id] or bool(inputs and inputs.adds_bos)
        control = _control_tokens(tokenizer, source or "", inputs)
        self._turns = learn_turn_format(self._renderer, TurnFormat(control, inputs))
        self._rearrangements = needed_rearrangements(self._renderer, self._turns)

    @property
    def greeting(self) -> str:
        """A short prompt under the template's own settings, which shows how it cues an answer."""
        return self._renderer.tried(self._turns.turn(Message.of("user", "?")))

    def render(
        self,
        messages: Sequence[Message],
        variables: Mapping[str, Any] | None = None,
        tools: Sequence[Mapping[str, Any]] = (),
        *,
        ask: bool = True,
        continues: bool = False,
    ) -> str:
        """The prompt, with one placeholder for each picture or clip.

        `ask` ends it with the assistant's cue, unless it `continues`: then it ends inside the last message.
        """
        if not self._renderer.source:
            return well_formed(self._plain_text(messages))
        if reserved := RESERVED_VARIABLES.intersection(variables or ()):
            raise InvalidRequest(f"The template variable {min(reserved)!r} cannot be set.")
        for rearrange in self._rearrangements:
            messages = rearrange(messages)
        variables = self._turns.marked({**(variables or {}), "tools": tools or None})
        turns = [self._turns.turn(message) for message in messages]
        if continues:
            variables["continue_final_message"] = True
        try:
            return well_formed(self._renderer.render(turns, variables, ask=ask and not continues))
        except (*REFUSALS, ValueError) as error:
            cause = str(error).partition(" This can happen")[0]  # From there, transformers quotes the whole prompt.
            raise InvalidRequest(f"The model's chat template refuses this conversation: {cause}") from error

    def render_for(self, request: Request, messages: Sequence[Message], dialect: Dialect, *, ask: bool = True) -> str:
        """With the request's variables and tools. Tools are spelled out for a template that has no place for them."""
        variables = request.template_variables
        if "enable_thinking" in variables:
            variables = dict.fromkeys(dialect.thinking_variables, variables["enable_thinking"]) | variables
        if dialect.takes_effort and (effort := request.reasoning_effort):
            variables = {"reasoning_effort": TRAINED_EFFORTS[effort]} | variables
        tools = [tool.definition for tool in request.tools if dialect.takes_tools]
        spelled = spell_out_tools(order_results(messages), request.tools, dialect)
        continues = request.continue_final_message and messages[-1].role == "assistant"
        return self.render(spelled, variables, tools, ask=ask, continues=continues)

    def render_alone(self, kind: Kind) -> str:
        """A prompt that holds one picture or clip and nothing else."""
        assert self._inputs is not None
        return self._renderer.render([{"role": "user", "content": [self._inputs.content(kind)]}])

    @property
    def exists(self) -> bool:
        return bool(self._renderer.source)

    def shows(self, kind: Kind) -> bool:
        """Whether a prompt has a place for this kind of media. Without a template, pictures open it."""
        if self._inputs is None or not self.exists:
            return self._inputs is not None and kind == "image"
        token = self._inputs.placeholders.get(kind)
        with suppress(*REFUSALS):  # a refusal is an answer too
            return token is not None and token in self.render_alone(kind)
        return False

    def encode(self, text: str) -> list[int]:
        """The ids of a rendered prompt."""
        try:
            encoding = self._tokenizer(text, add_special_tokens=False, sanitize_control_tokens=True, verbose=False)
        except ValueError as error:
            raise InvalidRequest(
                f"A message holds a control token of this model that it cannot read as text ({error}). "
                "Remove it, or break it with a space."
            ) from error
        return self.with_bos(encoding["input_ids"])

    def with_bos(self, ids: list[int]) -> list[int]:
        """Add the BOS that the tokenizer calls for, unless the template has written it."""
        bos = self._tokenizer.bos_token_id
        return [bos, *ids] if self._adds_bos and ids[:1] != [bos] else ids

    def _plain_text(self, messages: Sequence[Message]) -> str:
        breaks = {"system": (Text("\n\n"),)}
        return self._turns.words([part for m in messages for part in (*m.parts, *breaks.get(m.role, ()))])


def _control_tokens(tokenizer: PreTrainedTokenizerBase, source: str, inputs: InputProcessor | None) -> re.Pattern[str]:
    """Special tokens, the added tags that the template writes, and the processor's placeholders.

    Other added tokens, such as ERNIE's digits and Gemma's line breaks, are text wherever they stand.
    """
    added = tokenizer.added_tokens_decoder.values()
    tags = {token.content for token in added if token.content in source and re.search(r"[^\w\s]", token.content)}
    tokens = tags | {token.content for token in added if token.special}
    # Some processors count placeholders in the raw text. Marking just the first character breaks one up.
    placeholders = [*inputs.processor.all_special_multimodal_tokens, *inputs.placeholders.values()] if inputs else ()
    broken = [f"{re.escape(token[0])}(?={re.escape(token[1:])})" for token in placeholders]
    return re.compile("|".join([*broken, *map(re.escape, sorted(tokens, key=len, reverse=True))]) or "(?!)")
