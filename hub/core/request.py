"""One generation, fully described. Values are checked here, so every front end refuses the same things."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, Literal, get_args

from hub.core.errors import InvalidRequest
from hub.core.messages import Detail, Media, Message

MAX_TOP_LOGPROBS = 20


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
    """A function that the model may ask for. `parameters` is a JSON schema."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})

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
        tool_choice: `required` makes the answer a call; give one tool to require that one.
        schema: A JSON schema that the answer must follow.
        logprobs: Attach log-probabilities to each token, with this many alternatives.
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
    tools: tuple[Tool, ...] = ()
    tool_choice: Literal["auto", "none", "required"] = "auto"
    schema: Mapping[str, Any] | None = None
    logprobs: int | None = None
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

    @property
    def template_variables(self) -> dict[str, Any]:
        switch = {} if self.thinking is None else {"enable_thinking": self.thinking}
        return {**switch, **self.template_kwargs}

    @property
    def media(self) -> tuple[Media, ...]:
        return tuple(part for message in self.messages for part in message.media)
