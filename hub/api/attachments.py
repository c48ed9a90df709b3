"""The pictures, clips and files of one request, fetched and decoded within a budget."""

import threading
from dataclasses import dataclass, field, replace

from hub.api.body import AudioPart, FilePart, ImagePart, Link
from hub.api.translation import Attachment
from hub.core.errors import MediaError, TooLarge
from hub.core.messages import Audio, Detail, Image, Media, Part, Video, sound_of
from hub.media import ReadOptions
from hub.media.addresses import Fetcher, read_base64
from hub.service import OWNER, Service

MAX_PIXELS = 300_000_000
"""Of all attachments together, decoded. The body's size says little: a plain picture compresses a thousandfold."""


@dataclass
class Attachments:
    """`decoders` is shared between requests, and bounds the memory and cores that decoding takes."""

    service: Service
    vision: bool
    decoders: threading.Semaphore
    options: ReadOptions
    fetcher: Fetcher = field(default_factory=Fetcher)
    pixels: int = 0

    def read(self, part: Attachment, place: str) -> tuple[Part, ...]:
        match part:
            case FilePart():
                return self._decode(self._inline(part.file.file_data, place), part.file.filename)
            case AudioPart():
                read, *_ = self._decode(self._inline(part.input_audio.data, place), place)
                if (audio := sound_of(read)) is None:
                    raise MediaError(f"{place} holds no sound. Send a recording, such as a wav or mp3 file.")
                return (audio,)
            case _:
                return self._read_link(part.image_url if isinstance(part, ImagePart) else part.video_url, place)

    def _inline(self, given: str, place: str) -> bytes:
        return self.fetcher.read(given, place) if ":" in given else read_base64(given.encode(), place)

    def _read_link(self, link: Link, place: str) -> tuple[Part, ...]:
        parts = self._decode(self.fetcher.read(link.url, place), place, link.detail)
        if not all(isinstance(part, Media | Audio) for part in parts):
            raise MediaError(f"{place} is not a picture or a clip. Send a document as a part of type file.")
        return tuple(replace(part, detail=link.detail) if isinstance(part, Media) else part for part in parts)

    def _decode(self, data: bytes, name: str, detail: Detail | None = None) -> tuple[Part, ...]:
        with self.decoders:
            parts = self.service.read_file(OWNER, data, name, self.options.for_detail(detail), vision=self.vision)
        self.pixels += sum(map(_pixels, parts))
        if self.pixels > MAX_PIXELS:
            raise TooLarge(
                f"The attachments come to over {MAX_PIXELS // 10**6} megapixels. Send fewer or smaller ones."
            )
        return parts


def _pixels(part: Part) -> int:
    stills = part.frames if isinstance(part, Video) else (part,) if isinstance(part, Image) else ()
    return sum(still.pixels.width * still.pixels.height for still in stills)
