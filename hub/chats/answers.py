"""How an answer was asked for, and all that its events told beside the words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from hub.core.events import Event, Finished, Notice, Prompted, ReasoningDelta, TextDelta, Token, ToolCalled
from hub.core.messages import Detail, Message, Reasoning, Text
from hub.core.options import Quant
from hub.core.request import Request, Sampling, Tool

State = Literal["streaming", "finished", "stopped", "failed"]


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The model and the settings of an answer. But for `model`, `quant` and `system`, the fields are a `Request`'s."""

    model: str
    quant: Quant = "none"
    system: str = ""
    sampling: Sampling = field(default_factory=Sampling)
    detail: Detail = "auto"
    processor_kwargs: Mapping[str, Any] = field(default_factory=dict)
    thinking: bool | None = None
    thinking_budget: int | None = None
    tools: tuple[Tool, ...] = ()
    schema: Mapping[str, Any] | None = None

    def request(self, messages: tuple[Message, ...], **more: Any) -> Request:
        """The request to answer `messages`. `more` holds fields that do not shape the answer, such as `inspect`."""
        system = (Message.of("system", self.system),) if self.system.strip() else ()
        return Request(
            system + messages,
            self.sampling,
            detail=self.detail,
            processor_kwargs=self.processor_kwargs,
            thinking=self.thinking,
            thinking_budget=self.thinking_budget,
            tools=self.tools,
            schema=self.schema,
            **more,
        )


@dataclass(frozen=True)
class Answer:
    """Everything about an answer but its message.

    Attributes:
        state: `stopped` is any end before `Finished` that is not an error: Stop, a closed tab, a killed process.
        reasoning_seconds: From the first piece of reasoning to the last.
    """

    setup: Setup
    state: State = "streaming"
    error: str = ""
    notices: tuple[str, ...] = ()
    prompted: Prompted | None = None
    tokens: tuple[Token, ...] = ()
    reasoning_seconds: float = 0.0
    finished: Finished | None = None

    def after(self, event: Event) -> Answer:
        match event:
            case TextDelta() | ReasoningDelta() | ToolCalled():
                return replace(self, tokens=self.tokens + event.tokens)
            case Notice():
                return replace(self, notices=(*self.notices, event.text))
            case Prompted():
                return replace(self, prompted=event)
            case Finished():
                return replace(self, finished=event, state="finished")
        return self


def message_after(message: Message, event: Event) -> Message:
    """The message with what the event adds to it: reasoning first, then text, then calls."""
    reasoning = "".join(part.text for part in message.parts if isinstance(part, Reasoning))
    text = message.text
    calls = [part for part in message.parts if not isinstance(part, Reasoning | Text)]
    match event:
        case ReasoningDelta():
            reasoning += event.text
        case TextDelta():
            text += event.text
        case ToolCalled():
            calls.append(event.call)
        case _:
            return message
    words: tuple[Reasoning, Text] = (Reasoning(reasoning), Text(text))
    return Message(message.role, (*(part for part in words if part.text), *calls))
