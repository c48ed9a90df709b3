"""The pictures, clips and files of one request, fetched and decoded within a budget."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from hub.core.errors import MediaError, TooLarge
from hub.core.messages import Audio, Detail, Image, Media, Part, Video, sound_of
from hub.core.urls import is_address
from hub.media import ReadOptions
from hub.media.addresses import Fetcher, file_name, read_base64
from hub.service import OWNER, Service

MAX_PIXELS = 300_000_000
"""Of all attachments together, decoded. The body's size says little: a plain picture compresses a thousandfold."""


@dataclass(frozen=True)
class SentFile:
    """An attachment as a body has it.

    Attributes:
        place: Where in the body, such as `messages[0].content[1]`.
        source: A URL. A file or a recording may also be bare base64.
    """

    place: str
    kind: Literal["media", "recording", "file"]
    source: str
    name: str = ""
    detail: Detail | None = None


Read = Callable[[SentFile], tuple[Part, ...]]


@dataclass
class Attachments:
    """`decoders` is shared between requests, and bounds the memory and cores that decoding takes."""

    service: Service
    vision: bool
    decoders: threading.Semaphore
    options: ReadOptions
    fetcher: Fetcher = field(default_factory=Fetcher)
    pixels: int = 0

    def read(self, sent: SentFile) -> tuple[Part, ...]:
        place, is_url = sent.place, sent.kind == "media" or ":" in sent.source
        data = self.fetcher.read(sent.source, place) if is_url else read_base64(sent.source.encode(), place)
        parts = self._decode(data, sent.name or place, sent.detail)
        if sent.kind == "recording":
            if (audio := sound_of(parts[0])) is None:
                raise MediaError(f"{place} holds no sound. Send a recording, such as a wav or mp3 file.")
            return (audio,)
        if sent.kind == "media" and not all(isinstance(part, Media | Audio) for part in parts):
            raise MediaError(f"{place} is not a picture or a clip. Send a document as a file.")
        return tuple(replace(part, detail=sent.detail) if isinstance(part, Media) else part for part in parts)

    def _decode(self, data: bytes, name: str, detail: Detail | None) -> tuple[Part, ...]:
        with self.decoders:
            parts = self.service.files.read_file(OWNER, data, name, self.options.for_detail(detail), vision=self.vision)
        self.pixels += sum(map(_pixels, parts))
        if self.pixels > MAX_PIXELS:
            raise TooLarge(
                f"The attachments come to over {MAX_PIXELS // 10**6} megapixels. Send fewer or smaller ones."
            )
        return parts


def sent_document(place: str, source: str, name: str, detail: Detail | None = None) -> SentFile:
    """One that has no name takes that of its address."""
    fetched = is_address(source[:8])  # The rest may be megabytes of base64.
    return SentFile(place, "file", source, name or (file_name(source) if fetched else "attachment"), detail)


def _pixels(part: Part) -> int:
    stills = part.frames if isinstance(part, Video) else (part,) if isinstance(part, Image) else ()
    return sum(still.pixels.width * still.pixels.height for still in stills)
