"""A message as JSON, in the database and in exports. Pictures are kept beside it, and named by a key.

This is a stored format, with the value types that it embeds: add only fields that have a default.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import astuple, replace
from typing import Annotated, Any, Literal, TypeVar

from PIL.Image import Image as Pixels
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from hub.chats.answers import Answer, Setup
from hub.chats.conversation import Node
from hub.core.events import Finished, Passage, Prompted, SeenMedia, Token
from hub.core.messages import (
    Audio,
    Detail,
    Document,
    Frame,
    Image,
    Message,
    Part,
    Reasoning,
    Role,
    Segment,
    Text,
    ToolCall,
    ToolResult,
    Transcript,
    Video,
)
from hub.media import clip, picture

FORMAT_VERSION = 3
"""Version 2 has no sound. Nor has version 1 `repeated`: each of its answers holds its whole prompt."""

T = TypeVar("T")
KeyOf = Callable[[Pixels], str]
PixelsOf = Callable[[str], Pixels]
Seconds = Annotated[float, Field(ge=0, le=1e12)]
Id = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]


class Record(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="strings")


class WordsRecord(Record):
    type: Literal["text", "reasoning"]
    text: str


class DocumentRecord(Record):
    type: Literal["document"] = "document"
    name: str
    text: str
    encoding: str = ""
    note: str = ""
    pages: tuple[tuple[PositiveInt, NonNegativeInt], ...] = ()


class ImageRecord(Record):
    type: Literal["image"] = "image"
    name: str
    picture: str
    detail: Detail | None = None


class TranscriptRecord(Record):
    segments: list[tuple[Seconds, Seconds, str]] = []
    language: str = ""
    model: str = ""
    corrected: bool = False


class AudioRecord(Record):
    """The sound itself is not kept."""

    type: Literal["audio"] = "audio"
    name: str
    start: Seconds
    end: Seconds
    transcript: TranscriptRecord | None = None
    unseen: bool = False


class VideoRecord(Record):
    type: Literal["video"] = "video"
    name: str
    duration: Seconds
    frames: list[tuple[Seconds, str]] = Field(min_length=1)
    detail: Detail | None = None
    audio: AudioRecord | None = None


class CallRecord(Record):
    type: Literal["tool_call"] = "tool_call"
    id: str
    name: str
    arguments: str


class ResultRecord(Record):
    type: Literal["tool_result"] = "tool_result"
    call_id: str
    text: str


PartRecord = WordsRecord | DocumentRecord | ImageRecord | VideoRecord | AudioRecord | CallRecord | ResultRecord


class SeenRecord(Record):
    name: str
    tokens: int
    size: tuple[PositiveInt, PositiveInt]
    times: tuple[Seconds, ...] = ()
    cached: bool = False
    views: list[str] = []


class PromptRecord(Record):
    text: str
    tokens: int
    cached_tokens: int = 0
    trimmed_messages: int = 0
    media: list[SeenRecord] = []


class AnswerRecord(Record):
    setup: Setup
    state: Literal["finished", "stopped", "failed"]
    error: str = ""
    notices: tuple[str, ...] = ()
    prompted: PromptRecord | None = None
    repeated: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    passages: tuple[Passage, ...] = ()
    tokens: tuple[Token, ...] = ()
    reasoning_seconds: Seconds = 0.0
    finished: Finished | None = None


class NodeRecord(Record):
    id: Id
    parent: Id | None = None
    role: Role
    parts: list[Annotated[PartRecord, Field(discriminator="type")]]
    answer: AnswerRecord | None = None
    chosen: Seconds = 0.0

    def picture_keys(self) -> Iterator[str]:
        for part in self.parts:
            if isinstance(part, ImageRecord):
                yield part.picture
            elif isinstance(part, VideoRecord):
                yield from (key for _, key in part.frames)
        if self.answer and self.answer.prompted:
            yield from (key for seen in self.answer.prompted.media for key in seen.views)


def to_record(node: Node, key_of: KeyOf) -> NodeRecord:
    parts = [_part_record(part, key_of) for part in node.message.parts]
    answer = _answer_record(node.answer, key_of) if node.answer else None
    role = node.message.role
    return NodeRecord(id=node.id, parent=node.parent, role=role, parts=parts, answer=answer, chosen=node.chosen)


def from_record(record: NodeRecord, pixels_of: PixelsOf) -> Node:
    """Digests are computed afresh: caches trust them, and a file may come from anyone."""
    message = Message(record.role, tuple(_part(part, pixels_of) for part in record.parts))
    answer = _answer(record.answer, pixels_of) if record.answer else None
    return Node(record.id, record.parent, message, answer, record.chosen)


def _part_record(part: Part, key_of: KeyOf) -> PartRecord:
    match part:
        case Text():
            return WordsRecord(type="text", text=part.text)
        case Reasoning():
            return WordsRecord(type="reasoning", text=part.text)
        case Document():
            return DocumentRecord.model_validate(part, from_attributes=True)
        case Image():
            return ImageRecord(name=part.name, picture=key_of(part.pixels), detail=part.detail)
        case Video():
            frames = [(frame.seconds, key_of(frame.pixels)) for frame in part.frames]
            audio = _audio_record(part.audio) if part.audio else None
            return VideoRecord(name=part.name, duration=part.duration, frames=frames, detail=part.detail, audio=audio)
        case Audio():
            return _audio_record(part)
        case ToolCall():
            return CallRecord(id=part.id, name=part.name, arguments=part.arguments)
        case ToolResult():
            return ResultRecord(call_id=part.call_id, text=part.text)


def _part(record: PartRecord, pixels_of: PixelsOf) -> Part:
    match record:
        case WordsRecord():
            return Text(record.text) if record.type == "text" else Reasoning(record.text)
        case DocumentRecord():
            return Document(record.name, record.text, record.encoding, note=record.note, pages=record.pages)
        case ImageRecord():
            return replace(picture(pixels_of(record.picture), record.name), detail=record.detail)
        case VideoRecord():
            frames = [Frame(seconds, pixels_of(key)) for seconds, key in record.frames]
            if len({frame.pixels.size for frame in frames}) > 1:
                raise ValueError(f"the frames of {record.name} differ in size")
            audio = _audio(record.audio) if record.audio else None
            return replace(clip(frames, record.name, record.duration), detail=record.detail, audio=audio)
        case AudioRecord():
            return _audio(record)
        case CallRecord():
            return ToolCall(record.id, record.name, record.arguments)
        case ResultRecord():
            return ToolResult(record.call_id, record.text)


def _audio_record(audio: Audio) -> AudioRecord:
    transcript = None
    if said := audio.transcript:
        transcript = vars(said) | {"segments": [astuple(segment) for segment in said.segments]}
    return AudioRecord.model_validate(vars(audio) | {"start": max(0, audio.start), "transcript": transcript})


def _audio(record: AudioRecord) -> Audio:
    transcript = None
    if said := record.transcript:
        transcript = _rebuilt(Transcript, said, segments=tuple(Segment(*segment) for segment in said.segments))
    digest = hashlib.sha256(record.model_dump_json().encode()).hexdigest()
    return Audio(record.name, digest, record.start, record.end, transcript=transcript, unseen=record.unseen)


def _answer_record(answer: Answer, key_of: KeyOf) -> AnswerRecord:
    prompted = None
    if answer.prompted:
        media = [vars(seen) | {"views": [key_of(view) for view in seen.views]} for seen in answer.prompted.media]
        prompted = vars(answer.prompted) | {"media": media}
    # Whoever reads this record is not the one streaming into it.
    state = "stopped" if answer.state == "streaming" else answer.state
    return AnswerRecord.model_validate(vars(answer) | {"prompted": prompted, "state": state})


def _answer(record: AnswerRecord, pixels_of: PixelsOf) -> Answer:
    prompted = None
    if record.prompted:
        media = (_rebuilt(SeenMedia, seen, views=tuple(map(pixels_of, seen.views))) for seen in record.prompted.media)
        prompted = _rebuilt(Prompted, record.prompted, media=tuple(media))
    return _rebuilt(Answer, record, prompted=prompted)


def _rebuilt(kind: Callable[..., T], record: Record, **converted: Any) -> T:
    """The value whose fields the record mirrors."""
    return kind(**dict(record) | converted)
