"""Pages through a model, one request each."""

import logging
import math
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace

from hub.core.errors import Busy, InvalidRequest, LenshubError
from hub.core.events import Event, Events, Finished, Notice, Progress, TextDelta
from hub.core.info import ModelInfo
from hub.core.messages import Detail, Image, Message
from hub.core.request import Request, Sampling
from hub.media import Page, picture
from hub.media.limits import within
from hub.ocr.results import PageResult
from hub.ocr.tasks import prompt_for
from hub.output.boxes import find_boxes
from hub.output.loops import LOOPED, without_loop
from hub.service import Caller, ModelSpec, Service

logger = logging.getLogger(__name__)

MAX_PAGE_TOKENS = 8192
LOOP_NOTICE = "The model began to repeat itself, and was cut off there. Crop a smaller region to read the rest."
LENGTH_NOTICE = "The token limit cut this page off. Crop a smaller region to read the rest."

_FULL_PAGE_PIXELS = 2_200_000  # A4 at 150 dots an inch.
_HEARTBEAT_SECONDS = 0.2


@dataclass(frozen=True)
class Region:
    """A part of a page, in fractions of its width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    def __post_init__(self) -> None:
        if not (0 <= self.left < self.right <= 1 and 0 <= self.top < self.bottom <= 1):
            raise InvalidRequest("That region is empty or lies outside the page. Select it again.")

    def crop(self, image: Image) -> Image:
        width, height = image.pixels.size
        start = math.floor(self.left * width), math.floor(self.top * height)
        end = math.ceil(self.right * width), math.ceil(self.bottom * height)
        return picture(image.pixels.crop((*start, *end)), image.name)


@dataclass(frozen=True)
class PageReader:
    """Reads pages for one caller, with one model and task."""

    service: Service
    caller: Caller
    spec: ModelSpec
    task: str = "text"
    detail: Detail = "auto"
    region: Region | None = None

    def prepare(self) -> Generator[Progress, None, None]:
        """Load the model, and raise now whatever would make every page fail."""
        yield from self.service.load(self.caller, self.spec)
        prompt_for(self.task, self._info())

    def read(self, page: Page) -> Generator[PageResult, None, None]:
        """The page as it grows; the last result is `done`. A failure is in that result, and is never raised."""
        result = PageResult(page.name, self.task, progress=Progress("media"))
        try:
            image = self.region.crop(page.read()) if self.region else page.read()
            result = replace(result, pixels=image.pixels)
            yield result
            with closing(self._grow(result, image)) as growing:
                for result in growing:
                    yield result
        except LenshubError as error:
            yield replace(result, progress=None, error=str(error))
        except Exception:
            logger.exception("Reading %s failed", page.name)
            yield replace(result, progress=None, error="This page failed unexpectedly. The log has the details.")

    def _grow(self, result: PageResult, image: Image) -> Generator[PageResult, None, None]:
        yield from (replace(result, progress=step) for step in self.service.load(self.caller, self.spec))
        info = self._info()
        request = self._request(image, info)
        with closing(self._generate(request)) as events:
            for event in events:
                result = _with_event(result, event)
                yield result
        if self.task == "spotting":
            seen = self.service.measure(self.caller, self.spec, request) if info.box_scale != "per-mille" else None
            size = seen.media[0].size if seen and seen.media else None
            result = replace(result, boxes=tuple(find_boxes(result.answer, info.box_scale, size)))
        yield replace(result, progress=None)

    def _info(self) -> ModelInfo:
        info = self.service.info(self.caller, self.spec)
        if info is None:
            raise Busy("The model was unloaded to make room for another. Try again.")
        return info

    def _request(self, image: Image, info: ModelInfo) -> Request:
        # A penalty would push the model away from the digits and empty cells that a page honestly repeats.
        greedy = Sampling(temperature=0, repetition_penalty=1, max_tokens=MAX_PAGE_TOKENS)
        message = Message.of("user", _legible(image) if self.detail == "auto" else image, prompt_for(self.task, info))
        return Request((message,), greedy, detail=self.detail, thinking=False if info.thinking_switch else None)

    def _generate(self, request: Request) -> Events:
        """A long document meets a visitor's limit for the minute, or a full queue, and waits instead of failing."""
        while True:
            try:
                yield from self.service.generate(self.caller, self.spec, request)
                return
            except Busy as busy:
                again = time.monotonic() + busy.retry_after
            while time.monotonic() < again:
                yield Progress("queue")
                time.sleep(_HEARTBEAT_SECONDS)


def _legible(image: Image) -> Image:
    """A chat's budget for a picture would blur a full page's print, so such a page gets the model's own processing."""
    if math.prod(image.pixels.size) < _FULL_PAGE_PIXELS / 2:
        return image
    page = picture(image.pixels.resize(within(image.pixels.size, _FULL_PAGE_PIXELS)), image.name)
    return replace(page, detail="high")


def _with_event(result: PageResult, event: Event) -> PageResult:
    match event:
        case Progress():
            return replace(result, progress=event)
        case TextDelta(text):
            return replace(result, answer=result.answer + text, progress=Progress("answer"))
        case Notice() if event == LOOPED:
            cut = without_loop(result.answer, at_limit=True)  # None, if it was the reasoning that looped.
            return replace(result, answer=result.answer if cut is None else cut, notices=(*result.notices, LOOP_NOTICE))
        case Notice(text):
            return replace(result, notices=(*result.notices, text))
        case Finished("length") if LOOP_NOTICE not in result.notices:
            return replace(result, notices=(*result.notices, LENGTH_NOTICE))
    return result
