"""What a generation yields. A stream ends with one `Finished`, or with an exception."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from hub.core.messages import Message, Part, Reasoning, Text, ToolCall

if TYPE_CHECKING:
    from PIL.Image import Image as Pixels

Stage = Literal["download", "load", "queue", "media", "speech", "scenes", "document", "prompt", "answer"]
FinishReason = Literal["stop", "length", "tool_calls"]


@dataclass(frozen=True)
class Progress:
    """Work that has no text to show. It comes often enough for a reader to stop at any time.

    `done` and `total` count bytes (download), tiles or pictures (media), seconds (speech, scenes), the parts of a long
    file (document), or tokens (prompt, answer). In the queue, `done` is the place in line, from 1. A `total` of 0 is
    unknown.
    """

    stage: Stage
    done: int = 0
    total: int = 0


@dataclass(frozen=True)
class Token:
    """A generated token. `piece` may hold part of a character. The rest is set when the request asks for it."""

    id: int
    piece: bytes = b""
    logprob: float | None = None
    alternatives: tuple[Token, ...] = ()


@dataclass(frozen=True)
class TextDelta:
    """More of the answer. Every generated token is carried by exactly one event, in order."""

    text: str
    tokens: tuple[Token, ...] = ()


@dataclass(frozen=True)
class ReasoningDelta:
    text: str
    tokens: tuple[Token, ...] = ()


@dataclass(frozen=True)
class ToolCalled:
    call: ToolCall
    tokens: tuple[Token, ...] = ()


@dataclass(frozen=True)
class Notice:
    """Something the user should know that does not end the answer."""

    text: str


@dataclass(frozen=True)
class SeenMedia:
    """A picture or clip as the model got it.

    `size` is the width and height that it was resized to. `views` holds its tiles, or its frames with
    their `times`; they are left out when only the cost was asked for.
    """

    name: str
    tokens: int
    size: tuple[int, int]
    times: tuple[float, ...] = ()
    cached: bool = False
    views: tuple[Pixels, ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True)
class Prompted:
    """What the model received: the rendered prompt, and what it cost."""

    text: str
    tokens: int
    cached_tokens: int = 0
    trimmed_messages: int = 0
    media: tuple[SeenMedia, ...] = ()


@dataclass(frozen=True)
class Passage:
    """A stretch of an attached file, within one page. `page` is 0 in a file that has none."""

    file: str
    page: int
    text: str


@dataclass(frozen=True)
class Retrieved:
    """The passages that the model gets in the place of documents that do not fit its context."""

    passages: tuple[Passage, ...]


@dataclass(frozen=True)
class Finished:
    """`drafted_tokens` were guessed ahead to save steps, and `accepted_tokens` of them were right.

    `stop_string` is the one that ended the answer, if one did and the backend can tell.
    """

    reason: FinishReason
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int = 0
    first_token_seconds: float = 0.0
    decode_seconds: float = 0.0
    drafted_tokens: int = 0
    accepted_tokens: int = 0
    stop_string: str = ""

    @property
    def tokens_per_second(self) -> float:
        """The speed of decoding, which starts after the first token."""
        return (self.completion_tokens - 1) / self.decode_seconds if self.decode_seconds > 0 else 0.0


Event = Progress | Retrieved | Prompted | TextDelta | ReasoningDelta | ToolCalled | Notice | Finished
Events = Generator[Event, None, None]
"""A generation under way. Closing it cancels the work and does not block."""


def collect(events: Iterable[Event]) -> Message:
    """The assistant's message that these events spell."""
    seen = list(events)
    reasoning = "".join(event.text for event in seen if isinstance(event, ReasoningDelta))
    text = "".join(event.text for event in seen if isinstance(event, TextDelta))
    parts: list[Part] = [part for part in (Reasoning(reasoning), Text(text)) if part.text]
    return Message("assistant", (*parts, *(event.call for event in seen if isinstance(event, ToolCalled))))
