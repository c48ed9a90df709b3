"""What a conversation is made of: messages, and their typed parts."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from numpy import ndarray
    from PIL.Image import Image as Pixels

Role = Literal["system", "user", "assistant", "tool"]
Detail = Literal["auto", "low", "high"]
PdfMode = Literal["auto", "text", "pictures", "both"]

MAX_MESSAGES = 10_000
"""In a chat that comes from outside: a request to the API, or an import."""


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Document:
    """The text of an attached file.

    Attributes:
        encoding: The one that it was read in, if that was not UTF-8.
        note: What else there is to say of how it was read, such as what was left out.
        pages: Each page's number, and where in `text` it starts.
        render: Draws the page of a number, for as long as the file exists.
        text_only: No page is to be shown to the model.
    """

    name: str
    text: str
    encoding: str = field(default="", compare=False)
    _: KW_ONLY
    note: str = field(default="", compare=False)
    pages: tuple[tuple[int, int], ...] = field(default=(), compare=False, repr=False)
    render: Callable[[int], Pixels] | None = field(default=None, compare=False, repr=False)
    text_only: bool = field(default=False, compare=False, repr=False)

    @property
    def quoted(self) -> str:
        """The file as a model reads it."""
        return f"File {self.name}:\n\n{self.text}\n\n"

    @property
    def remarks(self) -> list[str]:
        """What was guessed or left out in reading it."""
        return [remark for remark in (self.encoding and f"read as {self.encoding}", self.note) if remark]

    @property
    def page_texts(self) -> dict[int, str]:
        """By number. A file without pages is all page 0."""
        bounds = pairwise([*(self.pages or [(0, 0)]), (0, len(self.text))])
        return {number: self.text[start:end].strip() for (number, start), (_, end) in bounds}


@dataclass(frozen=True)
class Image:
    """An upright RGB picture. `digest` stands for its pixels; `detail` overrides the request's."""

    name: str
    digest: str
    pixels: Pixels = field(compare=False, repr=False)
    detail: Detail | None = None


@dataclass(frozen=True)
class Segment:
    """What is said between two times, in seconds from the start of its file."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Scene(Segment):
    """An entry of a clip's timeline: `text` is what shows, and `speech` what is said meanwhile."""

    speech: str = ""


@dataclass(frozen=True)
class Transcript:
    """It has no segments if nobody speaks. `model` heard it, and a person may have `corrected` it since."""

    segments: tuple[Segment, ...] = ()
    language: str = ""
    model: str = ""
    corrected: bool = False

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments)


@dataclass(frozen=True)
class Audio:
    """The sound of a file from `start` to `end`. A model gets its transcript, which is made when it is first needed.

    Attributes:
        digest: Stands for the sound, the time range and `language`.
        language: The one that is spoken, or empty to detect it.
        unseen: It is that of a clip whose picture was left out.
        decode: Yields blocks of samples from a time on, for as long as the file exists.
    """

    name: str
    digest: str
    start: float
    end: float
    _: KW_ONLY
    language: str = ""
    transcript: Transcript | None = None
    unseen: bool = False
    decode: Callable[[float], Generator[ndarray, None, None]] | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Frame:
    """One upright RGB frame, shown `seconds` after the start of its clip."""

    seconds: float
    pixels: Pixels = field(compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class Footage:
    """All the frames of a clip, for as long as its file exists. Times are seconds from the first.

    Attributes:
        times: When each frame appears, in rising order.
        keyframes: The times of those that decode alone.
        frame_pixels: The size of a frame, as a measure of what decoding costs.
        decode: Yields the frames at some of `times`, within so many pixels each.
        chosen: The time range that was asked for.
    """

    digest: str
    times: Sequence[float]
    duration: float
    keyframes: Sequence[float]
    frame_pixels: int
    decode: Callable[[Sequence[float], int], Generator[Frame, None, None]]
    chosen: tuple[float, float] = (0, math.inf)

    def on_show(self, moment: float) -> float:
        """The time of the frame that shows at a moment, which may be a frame's own time, rounded."""
        return self.times[max(0, bisect_right(self.times, moment + 1e-6) - 1)]

    def frames(self, moments: Iterable[float], area: int) -> Generator[Frame, None, None]:
        """In order. A frame that shows at several of the moments comes once."""
        if times := sorted(set(map(self.on_show, moments))):
            yield from self.decode(times, area)


@dataclass(frozen=True)
class Video:
    """Frames of one size, sampled from a clip `duration` seconds long. `digest` stands for their pixels and times."""

    name: str
    digest: str
    frames: tuple[Frame, ...]
    duration: float
    detail: Detail | None = None
    _: KW_ONLY
    audio: Audio | None = field(default=None, compare=False)
    footage: Footage | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Reasoning:
    """What the model thought before an earlier answer."""

    text: str


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run a tool. `arguments` is a JSON object, as text."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class ToolResult:
    """The first part of a tool's message. Pictures and files that the tool returned follow it."""

    call_id: str
    text: str


Media = Image | Video
File = Media | Audio | Document
Part = Text | Document | Image | Video | Audio | Reasoning | ToolCall | ToolResult


@dataclass(frozen=True)
class Message:
    role: Role
    parts: tuple[Part, ...]

    @classmethod
    def of(cls, role: Role, *parts: Part | str) -> Message:
        """A message in which plain strings stand for `Text`."""
        return cls(role, tuple(Text(part) if isinstance(part, str) else part for part in parts))

    @property
    def text(self) -> str:
        """The words alone, without attachments, reasoning or calls."""
        return "".join(part.text for part in self.parts if isinstance(part, Text | ToolResult))

    @property
    def media(self) -> tuple[Media, ...]:
        return tuple(part for part in self.parts if isinstance(part, Media))

    @property
    def sounds(self) -> tuple[Audio, ...]:
        return tuple(filter(None, map(sound_of, self.parts)))

    def with_transcripts(self, transcripts: Mapping[str, Transcript]) -> Message:
        return Message(self.role, tuple(with_transcript(part, transcripts) for part in self.parts))


def sound_of(part: Part) -> Audio | None:
    return part if isinstance(part, Audio) else part.audio if isinstance(part, Video) else None


def with_transcript(part: Part, transcripts: Mapping[str, Transcript]) -> Part:
    """The part with the transcript of its sound, if that is among these, by its digest."""
    if (audio := sound_of(part)) is None or audio.digest not in transcripts:
        return part
    audio = replace(audio, transcript=transcripts[audio.digest])
    return replace(part, audio=audio) if isinstance(part, Video) else audio


def media_after_results(messages: Sequence[Message]) -> list[Message]:
    """The pictures and clips that tools returned, in a user's message after their results, where any model looks."""
    arranged: list[Message] = []
    for are_results, run in groupby(messages, key=lambda message: message.role == "tool"):
        shown: list[Part] = []
        for number, message in enumerate(run, 1):
            if are_results and message.media:
                shown += (Text(f"Tool result {number} shows:\n"), *message.media)
                message = Message("tool", tuple(part for part in message.parts if not isinstance(part, Media)))
            arranged.append(message)
        if shown:
            arranged.append(Message("user", tuple(shown)))
    return arranged


def page_name(file: str, number: int) -> str:
    return f"{file}, page {number}"
