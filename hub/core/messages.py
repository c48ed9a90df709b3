"""What a conversation is made of: messages, and their typed parts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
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
class Frame:
    """One upright RGB frame, shown `seconds` after the start of its clip."""

    seconds: float
    pixels: Pixels = field(compare=False, repr=False)


@dataclass(frozen=True)
class Video:
    """Frames of one size, sampled from a clip `duration` seconds long. `digest` stands for their pixels and times."""

    name: str
    digest: str
    frames: tuple[Frame, ...]
    duration: float
    detail: Detail | None = None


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
    call_id: str
    text: str


Media = Image | Video
Part = Text | Document | Image | Video | Reasoning | ToolCall | ToolResult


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


def page_name(file: str, number: int) -> str:
    return f"{file}, page {number}"
