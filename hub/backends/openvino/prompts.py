"""Messages as a pipeline takes them: token ids for a text model, tagged text and pictures for a vision one."""

import re
import secrets
import threading
from dataclasses import dataclass
from itertools import count

from PIL.Image import Image as Pixels

from hub.backends.openvino.export import Export
from hub.core.messages import Detail, Image, Message, Part, Video
from hub.core.request import Request
from hub.media import timed_pictures, without_repeats
from hub.media.limits import within
from hub.models.compat import mark_control_tokens
from hub.output import Dialect
from hub.prompt.template import ChatTemplate
from hub.prompt.trimming import Messages

# OpenVINO tells what a picture cost only after the answer, so trimming starts from this guess.
ASSUMED_PICTURE_TOKENS = 64

_PICTURE_AREAS = {"low": 224 * 224, "auto": 448 * 448}
_SHORTEST_SIDE = 64  # The pipeline's own resizing fails on less than a patch.
_TAG_START = "<ov_genai_"
_BREAK = "\N{ZERO WIDTH SPACE}"
_MARK_START, _MARK_END = mark_control_tokens("x", re.compile("x")).split("x")


@dataclass(frozen=True)
class PipelinePrompt:
    """`ids` leave out the `pictures`, which `text` has a tag for."""

    messages: Messages
    text: str
    ids: list[int]
    pictures: tuple[Pixels, ...]

    @property
    def least_tokens(self) -> int:
        return len(self.ids) + ASSUMED_PICTURE_TOKENS * len(self.pictures)


class PromptWriter:
    """Renders with the same template code as the transformers backend. Thread-safe."""

    def __init__(self, export: Export, dialect: Dialect) -> None:
        self._template = ChatTemplate(export.chat_template, export.tokenizer, None)
        self._dialect = dialect
        self.greeting = self._template.greeting
        self._encoding = threading.Lock()
        adds_bos = self._template.with_bos([]) != []
        self._added_bos = export.tokenizer.bos_token if adds_bos else ""

    def write(self, messages: Messages, request: Request) -> PipelinePrompt:
        shown = [(message.role, _as_pictures(message, request.detail)) for message in messages]
        pictures = [part for _, parts in shown for part in parts if isinstance(part, Image)]
        place = secrets.token_hex(8)  # No user can type it.
        worded = [
            Message.of(role, *(place if isinstance(part, Image) else part for part in parts)) for role, parts in shown
        ]
        rendered = self._template.render_for(request, worded, self._dialect)
        with self._encoding:
            ids = self._template.encode(rendered.replace(place, ""))
        numbers = count()
        text = re.sub(place, lambda _: f"{_TAG_START}image_{next(numbers)}>", self._for_pipeline(rendered))
        return PipelinePrompt(messages, text, ids, tuple(_sized(part, request.detail) for part in pictures))

    def _for_pipeline(self, rendered: str) -> str:
        """The vision pipeline tokenizes by itself: it adds the BOS, and obeys any whole control token or tag."""
        text = re.sub(f"{_MARK_START}(.)", rf"\1{_BREAK}", rendered).replace(_MARK_END, "")
        return text.replace(_TAG_START, f"<{_BREAK}{_TAG_START[1:]}").removeprefix(self._added_bos)


def _as_pictures(message: Message, detail: Detail) -> list[Part]:
    parts: list[Part] = []
    for part in message.parts:
        if isinstance(part, Video):
            parts += timed_pictures(without_repeats(part) if (part.detail or detail) == "auto" else part)
        else:
            parts.append(part)
    return parts


def _sized(image: Image, detail: Detail) -> Pixels:
    size = image.pixels.size
    width, height = within(size, area) if (area := _PICTURE_AREAS.get(image.detail or detail)) else size
    return image.pixels.resize((max(width, _SHORTEST_SIDE), max(height, _SHORTEST_SIDE)), reducing_gap=2)
