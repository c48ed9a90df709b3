"""How an answer was asked for, and all that its events told beside the words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from hub.core.events import (
    Event,
    Finished,
    Notice,
    Passage,
    Prompted,
    ReasoningDelta,
    Retrieved,
    TextDelta,
    Token,
    ToolCalled,
)
from hub.core.messages import Detail, Message, Reasoning, Text
from hub.core.options import Quant
from hub.core.request import Request, Sampling, Tool
from hub.prompt.keys import shared_length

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
        prompted: Without what it repeats of the prompt before it, which would make a chat grow with its square.
        repeated: How many characters, and how many pictures and clips, that leaves out at the start.
        passages: What the model got of documents that did not fit.
        reasoning_seconds: From the first piece of reasoning to the last.
    """

    setup: Setup
    state: State = "streaming"
    error: str = ""
    notices: tuple[str, ...] = ()
    prompted: Prompted | None = None
    repeated: tuple[int, int] = (0, 0)
    passages: tuple[Passage, ...] = ()
    tokens: tuple[Token, ...] = ()
    reasoning_seconds: float = 0.0
    finished: Finished | None = None

    @property
    def is_whole(self) -> bool:
        """The model ended it, and no limit, stop or failure."""
        return self.finished is not None and self.finished.reason != "length"

    def after(self, event: Event, earlier: Prompted | None = None) -> Answer:
        """`earlier` is the whole prompt of the last answer before this one."""
        match event:
            case TextDelta() | ReasoningDelta() | ToolCalled():
                return replace(self, tokens=self.tokens + event.tokens)
            case Notice():
                return replace(self, notices=(*self.notices, event.text))
            case Retrieved():
                return replace(self, passages=event.passages)
            case Prompted():
                text, media = _repeated(event, earlier) if earlier else (0, 0)
                rest = replace(event, text=event.text[text:], media=event.media[media:])
                return replace(self, prompted=rest, repeated=(text, media))
            case Finished():
                return replace(self, finished=event, state="finished")
        return self


def _repeated(prompt: Prompted, earlier: Prompted) -> tuple[int, int]:
    ours, theirs = ([(seen, seen.views) for seen in each.media] for each in (prompt, earlier))
    return shared_length(prompt.text, earlier.text), shared_length(ours, theirs)


def whole_prompt(answers: Iterable[Answer]) -> Prompted | None:
    """That of the last answer of a branch that has one, from what each of them keeps."""
    whole = None
    for answer in answers:
        if rest := answer.prompted:
            text, media = answer.repeated
            start = whole or Prompted("", 0)
            whole = replace(rest, text=start.text[:text] + rest.text, media=start.media[:media] + rest.media)
    return whole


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
