"""One generation, fully described. Values are checked here, so every front end refuses the same things."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, Literal, get_args

from hub.core.errors import InvalidRequest
from hub.core.messages import Detail, Media, Message, ToolCall

MAX_TOP_LOGPROBS = 20
MAX_BIAS = 100

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
TRAINED_EFFORTS: Mapping[str, str] = {
    **dict.fromkeys(("none", "minimal", "low"), "low"),
    "medium": "medium",
    **dict.fromkeys(("high", "xhigh", "max"), "high"),
}
"""The nearest of the three that models are trained on."""
ToolChoice = Literal["auto", "none", "required"]


def _check_range(name: str, value: float | None, low: float, high: float = math.inf) -> None:
    if value is not None and not (low <= value <= high and value != math.inf):
        bounds = f"at least {low}" if high == math.inf else f"between {low} and {high}"
        raise InvalidRequest(f"{name} must be {bounds}, not {value}.")


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How tokens are chosen. `None` means the model's own default; a temperature of 0 is greedy."""

    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    seed: int | None = None
    stop: tuple[str, ...] = ()
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        _check_range("temperature", self.temperature, 0, 2)
        _check_range("top_p", self.top_p, 0, 1)
        _check_range("top_k", self.top_k, 0)
        _check_range("min_p", self.min_p, 0, 1)
        _check_range("repetition_penalty", self.repetition_penalty, 0.1, 10)
        _check_range("presence_penalty", self.presence_penalty, -2, 2)
        _check_range("frequency_penalty", self.frequency_penalty, -2, 2)
        _check_range("seed", self.seed, -(2**63), 2**63 - 1)
        _check_range("max_tokens", self.max_tokens, 1)
        if isinstance(self.stop, str):
            raise InvalidRequest(f"stop takes a tuple of strings. Write stop=({self.stop!r},).")
        if "" in self.stop:
            raise InvalidRequest("A stop string cannot be empty.")

    def over(self, defaults: Sampling) -> Sampling:
        """These settings, with `defaults` wherever they are silent."""
        chosen = {f.name: getattr(self, f.name) for f in fields(self)}
        return replace(defaults, **{name: value for name, value in chosen.items() if value not in (None, ())})


@dataclass(frozen=True)
class Tool:
    """A function that the model may ask for. `parameters` is a JSON schema, and is enforced if it is `strict`."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    _: KW_ONLY
    strict: bool = False

    @property
    def definition(self) -> dict[str, Any]:
        """The tool as chat templates and OpenAI's API spell it."""
        function = {"name": self.name, "description": self.description, "parameters": dict(self.parameters)}
        return {"type": "function", "function": function}


@dataclass(frozen=True)
class Request:
    """A conversation to answer, and how.

    Attributes:
        detail: What a picture or clip may cost, unless the part names its own.
        processor_kwargs: Options for the model's media processor, applied over `detail`.
        template_kwargs: Variables for the chat template.
        thinking: Turns reasoning on or off where the template has a switch.
        thinking_budget: Tokens after which reasoning is closed and the answer begins.
        reasoning_effort: How long to reason. It stands in for `thinking` and `thinking_budget` where they are unset.
        tool_choice: `required` makes the answer a call; give one tool to require that one.
        schema: A JSON schema that the answer must follow.
        logit_bias: Added to the logits of these token ids. -100 rules a token out.
        continue_final_message: The last message is the start of the answer, and the model writes the rest.
        logprobs: Attach log-probabilities to each token, with this many alternatives.
        task: The app wrote it for work of its own, such as reading a page. A demo's sampling and system prompt are
            for conversations, and leave it alone.
        trim: Fit a chat that outgrows the context, instead of refusing it. Documents are cut down to the passages
            that match the question, and the oldest turns are dropped.
        inspect: Yield `Prompted`, and `Retrieved` if documents were cut, to show what the model received.
        batched: Nobody waits for it. It is stepped for the most answers a second, and the seconds in its `Finished`
            are only its share of the steps.
    """

    messages: tuple[Message, ...]
    sampling: Sampling = Sampling()
    _: KW_ONLY
    detail: Detail = "auto"
    processor_kwargs: Mapping[str, Any] = field(default_factory=dict)
    template_kwargs: Mapping[str, Any] = field(default_factory=dict)
    thinking: bool | None = None
    thinking_budget: int | None = None
    reasoning_effort: Effort | None = None
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice = "auto"
    schema: Mapping[str, Any] | None = None
    logit_bias: Mapping[int, float] = field(default_factory=dict)
    continue_final_message: bool = False
    logprobs: int | None = None
    task: bool = False
    trim: bool = False
    inspect: bool = False
    batched: bool = False

    def __post_init__(self) -> None:
        if not self.messages:
            raise InvalidRequest("There is no message to answer.")
        if self.detail not in get_args(Detail):
            raise InvalidRequest(f"detail must be auto, low or high, not {self.detail!r}.")
        _check_range("thinking_budget", self.thinking_budget, 0)
        _check_range("top_logprobs", self.logprobs, 0, MAX_TOP_LOGPROBS)
        if self.tool_choice == "required" and not self.tools:
            raise InvalidRequest("A tool call is required, but no tool is defined.")
        if self.tool_choice == "required" and self.schema is not None:
            raise InvalidRequest("An answer cannot both be a tool call and follow a response schema. Choose one.")
        if self.reasoning_effort not in (None, *get_args(Effort)):
            efforts = ", ".join(get_args(Effort))
            raise InvalidRequest(f"reasoning_effort must be one of {efforts}, not {self.reasoning_effort!r}.")
        for token_id, bias in self.logit_bias.items():
            if not isinstance(token_id, int) or token_id < 0:
                raise InvalidRequest(f"logit_bias takes token ids as its keys, not {token_id!r}.")
            _check_range("logit_bias", bias, -MAX_BIAS, MAX_BIAS)
        if self.continue_final_message:
            self._check_continuation()

    def _check_continuation(self) -> None:
        last = self.messages[-1]
        if last.role != "assistant" or not last.text or any(isinstance(part, ToolCall) for part in last.parts):
            raise InvalidRequest("Only an assistant's message that has text and no tool call can be continued.")
        if self.enforced:
            raise InvalidRequest("A continued message cannot follow a schema or be a required call. Choose one.")

    @property
    def enforced(self) -> bool:
        """The whole answer is held to a form."""
        return self.schema is not None or self.tool_choice == "required"

    @property
    def callable_tools(self) -> tuple[Tool, ...]:
        return () if self.tool_choice == "none" else self.tools

    @property
    def strict(self) -> bool:
        """A call that the model chooses to make may have to be held to its schema."""
        return any(tool.strict for tool in self.callable_tools)

    @property
    def template_variables(self) -> dict[str, Any]:
        by_effort = None if self.reasoning_effort is None else self.reasoning_effort != "none"
        thinking = by_effort if self.thinking is None else self.thinking
        switch = {} if thinking is None else {"enable_thinking": thinking}
        return {**switch, **self.template_kwargs}

    @property
    def media(self) -> tuple[Media, ...]:
        return tuple(part for message in self.messages for part in message.media)
