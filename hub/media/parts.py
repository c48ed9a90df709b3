"""Pixels as message parts, with the digests that caches key on."""

import hashlib
from collections.abc import Iterable

from PIL.Image import Image as Pixels

from hub.core.messages import Frame, Image, Video
from hub.media.colour import to_rgb


def picture(pixels: Pixels, name: str) -> Image:
    """A part for pixels that are already upright."""
    pixels = to_rgb(pixels)
    return Image(name, _digest(pixels), pixels)


def clip(frames: Iterable[Frame], name: str, duration: float) -> Video:
    """A part for upright RGB frames of one size."""
    frames = tuple(frames)
    content = [float(duration), *((float(frame.seconds), _digest(frame.pixels)) for frame in frames)]
    return Video(name, hashlib.sha256(repr(content).encode()).hexdigest(), frames, duration)


def _digest(pixels: Pixels) -> str:
    digest = hashlib.sha256(repr(pixels.size).encode())
    digest.update(pixels.tobytes())
    return digest.hexdigest()
