"""Pages through a model."""

import logging
import math
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from hub.core.errors import Busy, LenshubError, MediaError, ModelError
from hub.core.events import Event, Finished, Notice, Progress, Prompted, TextDelta
from hub.core.generators import mapped
from hub.core.info import ModelInfo
from hub.core.messages import Detail, Image, Message
from hub.core.request import Request, Sampling
from hub.jobs.patience import generate_patiently
from hub.media import Page, picture
from hub.media.limits import within
from hub.media.skew import skew_of, turned
from hub.ocr.layout import read_elements, regions
from hub.ocr.region import Region
from hub.ocr.results import PageResult
from hub.ocr.tasks import MAX_PAGE_TOKENS, prompt_for
from hub.output.boxes import find_boxes
from hub.output.elements import Element
from hub.output.loops import LOOPED, without_loop
from hub.service import Caller, ModelSpec, Service

logger = logging.getLogger(__name__)

LOOP_NOTICE = "The model began to repeat itself, and was cut off there. Crop a smaller region to read the rest."
LENGTH_NOTICE = "The token limit cut this page off. Crop a smaller region to read the rest."
BLUR_NOTICE = "The model saw this at under half its size, and may have invented text. Raise the detail, or crop it."
EMPTY_TABLE_NOTICE = "The model found a table here, and left it empty. Crop the table, and read it again."
NO_TABLE_NOTICE = "No table was found here."
TEXT_LAYER_NOTICE = "Taken from the PDF's text layer, which does not mark tables or headings."

_FULL_PAGE_PIXELS = 2_200_000  # A4 at 150 dots an inch.

Growing = Generator[PageResult, None, None]


@dataclass(frozen=True)
class PageReader:
    """Reads pages for one caller, with one model and task.

    Attributes:
        prompt: In the place of the task's own.
        text_layer: A PDF's page skips the model if it says what it holds.
    """

    service: Service
    caller: Caller
    spec: ModelSpec
    task: str = "text"
    detail: Detail = "auto"
    region: Region | None = None
    prompt: str = ""
    max_tokens: int = MAX_PAGE_TOKENS
    text_layer: bool = False

    def prepare(self) -> Generator[Progress, None, None]:
        """Load the model, and raise now whatever would make every page fail."""
        yield from self.service.load(self.caller, self.spec)
        prompt_for(self.task, self._info())

    def pages_at_once(self, finished: int) -> int:
        """A batch is of pages, or else of one page's elements. The first page goes alone, to be seen soon."""
        info = self.service.catalog.info(self.caller, self.spec)
        if not finished or info is None or self._by_element(info):
            return 1
        return self.service.limits.batch_size(self.caller, info)

    def step(self, page: Page) -> Growing:
        """A job's step. The model loads when a page first needs it, and ends the job if it cannot."""
        result = PageResult(page.name, self.task, page.number)
        with suppress(MediaError):  # Drawing such a page fails too, and says why.
            if self.text_layer and self._wants_whole_text and not self.region and (text := page.text_layer()):
                yield replace(result, found=(Element("text", text),), notices=(TEXT_LAYER_NOTICE,))
                return
        yield from mapped(self.prepare(), lambda progress: replace(result, progress=progress))
        yield from self.read(page)

    def step_without_pixels(self, page: Page) -> Growing:
        """For a job that shows no pictures, so that a long document stays light."""
        return mapped(self.step(page), lambda result: replace(result, pixels=None))

    def read(self, page: Page) -> Growing:
        """The page as it grows; the last result is `done`. A failure is in that result, and is never raised."""
        result = PageResult(page.name, self.task, page.number, progress=Progress("media"))
        try:
            image = self.region.crop(page.read()) if self.region else page.read()
            if self.task in ("text", "table") and (skew := skew_of(image.pixels)):
                image = picture(turned(image.pixels, skew), image.name)
                result = replace(result, notices=(f"The page lay askew, and was turned by {abs(skew):g}°.",))
            result = replace(result, pixels=image.pixels)
            yield result
            with closing(self._read_page(result, image)) as growing:
                for result in growing:
                    yield result
            if any(element.kind == "table" and not element.table for element in result.marked_elements):
                result = result.flag(EMPTY_TABLE_NOTICE)
            elif self.task in ("table", "chart") and not result.tables:
                result = result.flag(NO_TABLE_NOTICE)
        except LenshubError as error:
            result = replace(result, error=str(error))
        except Exception:
            logger.exception("Reading %s failed", page.name)
            result = replace(result, error="This page failed unexpectedly. The log has the details.")
        yield replace(result, progress=None)

    @property
    def _wants_whole_text(self) -> bool:
        return self.task == "text" and not self.prompt

    def _by_element(self, info: ModelInfo) -> bool:
        return self._wants_whole_text and bool(self.service.layout_model(info))

    def _read_page(self, result: PageResult, image: Image) -> Growing:
        yield from (replace(result, progress=step) for step in self.service.load(self.caller, self.spec))
        info, parts = self._info(), []
        if self._by_element(info):
            try:
                finding = self.service.find_layout(self.caller, info, image)
                parts = regions((yield from mapped(finding, lambda step: replace(result, progress=step))))
            except ModelError as failure:
                result = result.flag(f"Read as one element, for want of a layout model. {failure}")
        if parts:
            at_once = self.service.limits.batch_size(self.caller, info)
            yield from read_elements(result, image, parts, self._read_picture, at_once)
        else:
            yield from self._read_picture(result, image)

    def _read_picture(self, result: PageResult, image: Image) -> Growing:
        info, size = self._info(), None
        with closing(
            generate_patiently(self.service, self.caller, self.spec, self._request(image, result.task, info))
        ) as events:
            for event in events:
                if isinstance(event, Prompted) and event.media:
                    size = event.media[0].size
                    result = result.flag(BLUR_NOTICE) if _is_blurred(image, size) else result
                result = _with_event(result, event)
                yield result
        if result.task == "spotting":
            yield replace(result, boxes=tuple(find_boxes(result.answer, info.box_scale, size)))

    def _info(self) -> ModelInfo:
        info = self.service.catalog.info(self.caller, self.spec)
        if info is None:
            raise Busy("The model was unloaded to make room for another. Try again.")
        return info

    def _request(self, image: Image, task: str, info: ModelInfo) -> Request:
        # A penalty would push the model away from the digits and empty cells that a page honestly repeats.
        greedy = Sampling(temperature=0, repetition_penalty=1, max_tokens=self.max_tokens)
        shown = _legible(image) if self.detail == "auto" else image
        message = Message.of("user", shown, self.prompt or prompt_for(task, info))
        thinking = False if info.thinking_switch else None
        return Request(
            (message,), greedy, detail=self.detail, thinking=thinking, logprobs=0, inspect=True, task=not self.prompt
        )


def _legible(image: Image) -> Image:
    """A chat's budget for a picture would blur a full page's print, so such a page gets the model's own processing."""
    if math.prod(image.pixels.size) < _FULL_PAGE_PIXELS / 2:
        return image
    page = picture(image.pixels.resize(within(image.pixels.size, _FULL_PAGE_PIXELS)), image.name)
    return replace(page, detail="high")


def _is_blurred(image: Image, seen: tuple[int, int]) -> bool:
    return 4 * math.prod(seen) < min(math.prod(image.pixels.size), _FULL_PAGE_PIXELS)


def _with_event(result: PageResult, event: Event) -> PageResult:
    match event:
        case Progress():
            return replace(result, progress=event)
        case TextDelta(text, tokens):
            grown = replace(result, answer=result.answer + text, tokens=result.tokens + tokens)
            return replace(grown, progress=Progress("answer"))
        case Notice() if event == LOOPED:
            cut = without_loop(result.answer, at_limit=True)  # None, if it was the reasoning that looped.
            return replace(result, answer=result.answer if cut is None else cut).flag(LOOP_NOTICE)
        case Notice(text):
            return replace(result, notices=(*result.notices, text))
        case Finished("length") if LOOP_NOTICE not in result.notices:
            return result.flag(LENGTH_NOTICE)
    return result
