"""What a chat keeps of an attachment, as a file that can be attached again."""

import hashlib
import io
from itertools import pairwise
from typing import Any

from PIL.Image import Image as Pixels

from hub.core.messages import Audio, Document, File, Image, Transcript, Video
from hub.media.spoken import timed_lines

LOSSLESS_PIXELS = 2_100_000
"""As PNG, a phone's photo would take 20 MB."""
_JPEG_SIDE, _WEBP_SIDE = 65_500, 16_383
_LEAST_DELAY_MS = 20
_LONGEST_DELAY_MS, _LONGEST_ANIMATION_MS = 2**24 - 1, 2**30
"""What WebP's encoder takes: over four hours from frame to frame, and twelve days in all."""


def as_files(part: File) -> list[tuple[str, bytes]]:
    """Paths, which follow from the contents, and contents. A clip is its sampled frames, and sound its transcript."""
    match part:
        case Image(pixels=pixels) if pixels.width * pixels.height <= LOSSLESS_PIXELS or max(pixels.size) > _JPEG_SIDE:
            return [_picture(pixels, "png", format="PNG", compress_level=1)]
        case Image():
            return [_picture(part.pixels, "jpg", format="JPEG", quality=95)]
        case Video():
            heard = part.audio and part.audio.transcript and part.audio.transcript.segments
            return [_animation(part), *(as_files(part.audio) if part.audio and heard else ())]
        case Audio():
            return [_named((timed_lines(part.transcript or Transcript()) or "No speech.").encode(), "txt")]
        case Document():
            return [_named(part.text.encode(), "txt")]


def _animation(clip: Video) -> tuple[str, bytes]:
    times = [0.0, *(frame.seconds for frame in clip.frames[1:]), clip.duration]
    longest = min(_LONGEST_DELAY_MS, _LONGEST_ANIMATION_MS // len(clip.frames))
    delays = [max(_LEAST_DELAY_MS, min(longest, round(1000 * (end - start)))) for start, end in pairwise(times)]
    first = clip.frames[0].pixels.copy()
    first.thumbnail((_WEBP_SIDE, _WEBP_SIDE))
    rest = [frame.pixels.resize(first.size) for frame in clip.frames[1:]]  # A recording can change its size.
    options = {"save_all": True, "append_images": rest, "duration": delays, "quality": 90, "method": 0}
    return _picture(first, "webp", format="WEBP", **options)


def _picture(pixels: Pixels, suffix: str, **options: Any) -> tuple[str, bytes]:
    """Without the metadata of its file, which may say where it was taken."""
    encoded, bare = io.BytesIO(), pixels.copy()
    bare.info = {}
    bare.save(encoded, **options)
    return _named(encoded.getvalue(), suffix)


def _named(content: bytes, suffix: str) -> tuple[str, bytes]:
    """The Hub takes 10,000 files in a folder, so they are spread over many."""
    digest = hashlib.sha256(content).hexdigest()
    return f"files/{digest[:2]}/{digest[:32]}.{suffix}", content
