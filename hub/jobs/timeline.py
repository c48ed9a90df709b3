"""A clip's timeline: its scenes, each described by the model, with what is said in them."""

import re
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise

from PIL.Image import Image as Pixels

from hub.core.errors import InvalidRequest, MediaError
from hub.core.events import Progress, TextDelta
from hub.core.generators import mapped
from hub.core.messages import Message, Part, Scene, Segment, Video
from hub.core.request import Request, Sampling
from hub.core.units import whole_clock
from hub.jobs.patience import generate_patiently
from hub.media import ReadOptions, picture
from hub.media.limits import KEPT_FRAME_PIXELS
from hub.media.scenes import find_cuts
from hub.output.elements import plain_line
from hub.service import Caller, ModelSpec, Service
from hub.service.speech import UNHEARD

PROMPT = "Describe this picture in one sentence."
DESCRIPTION_TOKENS = 60
STILL_SIDE = 320
_SENTENCE = re.compile(r".{8,}?(?:(?<![A-Z])(?<![A-Z][a-z])[.!?]\"?(?=\s)|[。！？])", re.DOTALL)
"""Small models go on after the first, with less and less that is true. "St." ends none."""


@dataclass(frozen=True)
class Timeline:
    """The `scenes` so far, of `total`, each with a small copy of the frame that was described."""

    name: str
    scenes: tuple[Scene, ...] = ()
    stills: tuple[Pixels, ...] = ()
    total: int = 0
    notices: tuple[str, ...] = ()
    progress: Progress | None = None


def read_clip(read: Callable[[ReadOptions], Sequence[Part]], options: ReadOptions) -> Video:
    """What `read` gives, with as few frames decoded as can be, if that is a clip."""
    clip, *_ = read(replace(options, frames=1, spacing="even", pages="1"))
    if not isinstance(clip, Video):
        raise MediaError(f"{getattr(clip, 'name', 'That')} is not a clip, so it has no scenes. Choose a video.")
    return clip


class TimelineMaker:
    """`grow` is the one step of its job. After a stop, it goes on with the next scene."""

    def __init__(self, service: Service, caller: Caller, spec: ModelSpec, clip: Video) -> None:
        assert clip.footage is not None
        self.clip, self._footage = clip, clip.footage
        self._service = service
        self._caller = caller
        self._spec = spec
        self._planned: list[Scene] = []
        self._made = Timeline(clip.name)

    def grow(self) -> Generator[Timeline, None, None]:
        yield from mapped(self._work(), lambda progress: replace(self._made, progress=progress))
        yield self._made

    def _work(self) -> Generator[Progress, None, None]:
        yield from self._service.load(self._caller, self._spec)
        info = self._service.catalog.info(self._caller, self._spec)
        if info and not info.vision:
            raise InvalidRequest(f"{info.name} reads only text, so it cannot describe scenes. Choose a vision model.")
        if not self._planned:
            yield from self._plan()
        waiting = self._planned[len(self._made.scenes) :]
        middles = [self._footage.on_show((scene.start + scene.end) / 2) for scene in waiting]
        frame = None
        with closing(
            self._service.files.decoding(self._caller, self._footage.frames(middles, KEPT_FRAME_PIXELS))
        ) as frames:
            for scene, middle in zip(waiting, middles, strict=True):
                if frame is None or frame.seconds < middle - 1e-6:
                    frame = next(frames, frame)
                if frame is None:
                    raise MediaError.damaged(self.clip.name)
                text = yield from self._describe(frame.pixels, False if info and info.thinking_switch else None)
                self._add(replace(scene, text=text), frame.pixels)
                yield Progress("answer")

    def _plan(self) -> Generator[Progress, None, None]:
        start, end = self._footage.chosen
        cutting = find_cuts(self._footage, start, end, self._service.limits.most_scenes(self._caller))
        starts, found = yield from self._service.files.decoding(self._caller, cutting)
        notices: list[str] = []
        speech: Sequence[Segment] = ()
        if found > len(starts):
            notices.append(
                f"Of {found} scenes, the {len(starts)} that differ most are listed. Each runs up to the next."
            )
        try:
            if self.clip.audio:
                speech = (yield from self._service.transcribe(self._caller, self.clip.audio)).segments
        except UNHEARD as failure:
            notices.append(f"The sound was not heard. {failure}")
        self._planned = with_speech([*starts, end], speech)
        self._made = replace(self._made, total=len(starts), notices=tuple(notices))

    def _describe(self, pixels: Pixels, thinking: bool | None) -> Generator[Progress, None, str]:
        message = Message.of("user", picture(pixels, self.clip.name), PROMPT)
        sampling = Sampling(temperature=0, max_tokens=DESCRIPTION_TOKENS)
        request = Request((message,), sampling, thinking=thinking, task=True)
        text = ""
        with closing(generate_patiently(self._service, self._caller, self._spec, request)) as events:
            for event in events:
                text += event.text if isinstance(event, TextDelta) else ""
                yield event if isinstance(event, Progress) and event.stage == "queue" else Progress("answer")
                if sentence := _SENTENCE.match(text):
                    return " ".join(sentence[0].split())
        return " ".join(text.split())

    def _add(self, scene: Scene, pixels: Pixels) -> None:
        still, made = pixels.copy(), self._made
        still.thumbnail((STILL_SIDE, STILL_SIDE))
        self._made = replace(made, scenes=(*made.scenes, scene), stills=(*made.stills, still))
        if len(self._made.scenes) == made.total:
            self._service.timelines.keep(self._caller, self._footage, self._made.scenes)


def with_speech(bounds: Sequence[float], speech: Iterable[Segment]) -> list[Scene]:
    """The scenes between these times, as yet undescribed. A sentence goes with the scene that holds its middle."""
    said: list[list[str]] = [[] for _ in bounds[1:]]
    for segment in speech:
        said[bisect_right(bounds[1:-1], (segment.start + segment.end) / 2)].append(segment.text)
    return [Scene(start, end, "", " ".join(words)) for (start, end), words in zip(pairwise(bounds), said, strict=True)]


def has_words(scene: Scene, words: str) -> bool:
    """Whether each word begins one in the scene's description or speech. `timeline.js` searches alike."""
    text = f"{scene.text} {scene.speech}".lower()
    return all(re.search(f"(?<![a-z0-9]){re.escape(word)}", text) for word in words.lower().split())


def markdown_head(name: str, notices: Iterable[str]) -> str:
    return f"# {plain_line(name)}\n" + "".join(f"\n*{plain_line(notice)}*\n" for notice in notices)


def scene_markdown(scene: Scene) -> str:
    speech = f"\n> {plain_line(scene.speech)}\n" if scene.speech else ""
    return f"\n## {whole_clock(scene.start)} to {whole_clock(scene.end)}\n\n{plain_line(scene.text)}\n{speech}"
