"""Sound as a model gets it: in words, with their times."""

from dataclasses import replace

from hub.core.messages import Audio, Detail, Document, Message, Part, Text, Transcript, Video
from hub.core.units import whole_clock
from hub.media.frames import timed_pictures, without_repeats

USUAL_ROOM = 8000
VOICE_MESSAGE_SECONDS = 60
RECALLED = 600
"""Speech of up to so many characters is repeated before the question. Small models would describe the last frame."""


def in_words(message: Message, detail: Detail, room: int = 0) -> Message:
    """The message as backends take it, with no sound and no way back to its files.

    Up to `room` bytes of a clip's speech go between its frames. More is a document, which can be cut to passages.
    """
    match message.parts:
        case [Audio(transcript=Transcript() as said, unseen=False) as alone] if said.segments and (
            alone.end <= VOICE_MESSAGE_SECONDS
        ):
            return Message.of(message.role, said.text)
    parts = [new for part in message.parts for new in _read(part, detail, room or USUAL_ROOM)]
    match message.parts:
        case [*_, Video(audio=Audio(transcript=Transcript() as said)), Text()] if 0 < len(said.text) <= RECALLED:
            parts.insert(-1, _recalled(said))
        case [Text(), Video(audio=Audio(transcript=Transcript() as said))] if 0 < len(said.text) <= RECALLED:
            parts = [*parts[1:], _recalled(said), parts[0]]
    return Message(message.role, tuple(parts))


def timed_lines(transcript: Transcript) -> str:
    return "\n".join(f"[{whole_clock(segment.start)}] {segment.text}" for segment in transcript.segments)


def _recalled(said: Transcript) -> Text:
    return Text(f'\nTranscript of the audio: "{said.text}"\n\nQuestion: ')


def _read(part: Part, detail: Detail, room: int) -> tuple[Part, ...]:
    if isinstance(part, Audio):
        return (_alone(part),)
    if not isinstance(part, Video):
        return (part,)
    silent = replace(part, audio=None, footage=None)
    if not (part.audio and (transcript := part.audio.transcript) and transcript.segments):
        return (silent,)
    detail = part.detail or detail
    # At `high` a clip is processed as its model would, and as pictures its frames would each be tiled.
    if detail == "high" or len(transcript.text.encode(errors="replace")) + 40 * len(transcript.segments) > room:
        return silent, _alone(part.audio)
    return timed_pictures(without_repeats(silent) if detail == "auto" else silent, transcript.segments)


def _alone(audio: Audio) -> Text | Document:
    if audio.transcript is None:
        return Text(f"[{audio.name}, which you cannot hear]\n")
    if not audio.transcript.segments:
        return Text(f"[{audio.name}, in which nobody speaks]\n")
    return Document(f"{audio.name} (transcript)", timed_lines(audio.transcript))
