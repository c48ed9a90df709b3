"""The timelines that callers have made, and the part of a long clip that a question is about."""

import re
import threading
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

from hub.core.errors import InvalidRequest
from hub.core.events import Notice, Progress
from hub.core.lru import ByteCache
from hub.core.messages import Document, Footage, Message, Part, Scene, Text, Video
from hub.core.request import Request
from hub.core.units import TIME, seconds_of, whole_clock
from hub.media.sampling import taken_at
from hub.media.spoken import in_words
from hub.prompt.passages import PassageIndex, matching_places
from hub.service.access import Caller
from hub.service.limits import Limits

LONG_SECONDS = 60
MOST_SCENES, FRAMES_A_SCENE = 3, 3
CACHE_BYTES = 50_000_000
# These words are about the asking, or begin any description.
_OF_CLIPS = re.compile(
    r"\b(?:videos?|clips?|scenes?|frames?|images?|pictures?|appear\w*|happen\w*|show\w*|see|seen|said|time|at|we|they)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Scenes:
    scenes: tuple[Scene, ...]

    def covers(self, start: float, end: float) -> bool:
        return self.scenes[0].start <= start and end <= self.scenes[-1].end + 1e-3

    @property
    def nbytes(self) -> int:
        return sum(200 + 4 * len(scene.text + scene.speech) for scene in self.scenes)


class Timelines:
    """Thread-safe. A timeline belongs to whoever made it, and goes with the clip's content under any name."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._kept: ByteCache[_Scenes] = ByteCache(CACHE_BYTES)
        self._lock = threading.Lock()

    def keep(self, caller: Caller, footage: Footage, scenes: Sequence[Scene]) -> None:
        """That of a part of the clip does not replace that of more."""
        key, new = _key(caller, footage), _Scenes(tuple(scenes))
        with self._lock:
            old = self._kept.get(key)
            if not old or new.covers(old.scenes[0].start, old.scenes[-1].end) or not old.covers(*footage.chosen):
                self._kept.discard(key)
                self._kept.put(key, new)

    def scenes_of(self, caller: Caller, part: Part) -> tuple[Scene, ...]:
        """Those that a question about a part would be matched against: of its time range, if all that has scenes."""
        if not (isinstance(part, Video) and part.footage and part.duration >= LONG_SECONDS):
            return ()
        with self._lock:
            timeline = self._kept.get(_key(caller, part.footage))
        start, end = part.footage.chosen
        if not (timeline and timeline.covers(start, end)):
            return ()
        inside = (scene for scene in timeline.scenes if scene.start < end and start < scene.end)
        return tuple(replace(scene, start=max(start, scene.start), end=min(end, scene.end)) for scene in inside)

    def focus(self, caller: Caller, request: Request) -> Generator[Progress | Notice, None, Request]:
        """The request with each long clip cut down to the scenes that match its question."""
        messages = []
        for message in request.messages:
            parts: list[Part] = []
            for part in message.parts:
                if isinstance(part, Video) and (scenes := self.scenes_of(caller, part)):
                    parts += yield from self._focused(caller, part, scenes, request.messages)
                else:
                    parts.append(part)
            messages.append(Message(message.role, tuple(parts)))
        return replace(request, messages=tuple(messages))

    def _focused(
        self, caller: Caller, video: Video, scenes: Sequence[Scene], messages: Sequence[Message]
    ) -> Generator[Progress | Notice, None, list[Part]]:
        chosen = sorted(_matching(scenes, messages)[: len(video.frames)], key=lambda scene: scene.start)
        if not chosen:
            return [video, Document(f"{video.name} (timeline)", "\n".join(map(_described, scenes)))]
        yield Progress("scenes")
        each = min(FRAMES_A_SCENE, len(video.frames) // len(chosen))
        moments = [s.start + (s.end - s.start) * (index + 0.5) / each for s in chosen for index in range(each)]
        assert video.footage is not None
        try:
            with self._limits.decoding(caller):
                focused = replace(taken_at(video.name, video.footage, moments), detail=video.detail, audio=video.audio)
        except InvalidRequest as refusal:
            yield Notice(f"No other frames could be taken, so the model got those on show. {refusal}")
            return [video, *(Text(_described(scene) + "\n") for scene in chosen)]
        if (audio := video.audio) and (transcript := audio.transcript):
            said = [
                each for each in transcript.segments if any(each.start < s.end and s.start < each.end for s in chosen)
            ]
            focused = replace(focused, audio=replace(audio, transcript=replace(transcript, segments=tuple(said))))
        ranges = ", ".join(f"{whole_clock(scene.start)} to {whole_clock(scene.end)}" for scene in chosen)
        yield Notice(f"The model got only the scenes of {video.name} whose timeline matches what was asked: {ranges}.")
        return [focused, *(Text(_described(scene) + "\n") for scene in chosen)]


def _key(caller: Caller, footage: Footage) -> str:
    return f"{'owner' if caller.owner else caller.id} {footage.digest}"


def _matching(scenes: Sequence[Scene], messages: Sequence[Message]) -> list[Scene]:
    """The scenes at the times that the question names, or else those that share its words. The best come first."""
    questions = [in_words(m, "auto").text if not (m.text or m.media) else m.text for m in messages if m.role == "user"]
    times = [seconds_of(found) for question in questions[-1:] for found in TIME.finditer(question)]
    if named := [scene for scene in scenes if any(int(scene.start) <= time < scene.end for time in times)]:
        return named
    index = PassageIndex([Document(str(place), f"{scene.text} {scene.speech}") for place, scene in enumerate(scenes)])
    found = matching_places(index, [_OF_CLIPS.sub(" ", question) for question in questions], 4 * MOST_SCENES)
    return list(dict.fromkeys(scenes[int(index.passages[place].file)] for place in found))[:MOST_SCENES]


def _described(scene: Scene) -> str:
    return f"From {whole_clock(scene.start)} to {whole_clock(scene.end)}: {scene.text}"
