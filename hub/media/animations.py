"""Animated GIF, PNG, WebP and AVIF, as clips."""

import hashlib
from collections.abc import Generator, Mapping, Sequence
from functools import partial
from itertools import accumulate

from PIL.ImageFile import ImageFile

from hub.core.errors import TooLarge
from hub.core.messages import Footage, Frame
from hub.media.limits import MAX_ANIMATION_PIXELS
from hub.media.pictures import decode, open_picture
from hub.media.source import Source

_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
_DEFAULT_DELAY_MS = 100


def is_animation(image: ImageFile) -> bool:
    return image.format in _ANIMATED_FORMATS and len(_positions(image)) > 1


def animation_footage(source: Source) -> Footage:
    with open_picture(source) as image:
        positions = _positions(image)
        if len(positions) * image.width * image.height > MAX_ANIMATION_PIXELS:
            raise TooLarge(
                f"{source.name} has {len(positions)} frames of {image.width}x{image.height}, past an animation's "
                f"limit of {MAX_ANIMATION_PIXELS / 1e6:.0f} megapixels in all. Convert it to MP4 first."
            )
        *times, duration = (ms / 1000 for ms in accumulate((_delay(image, at) for at in positions), initial=0.0))
        pixels = image.width * image.height
    with source.open() as file:
        digest = hashlib.sha256(file.read()).hexdigest()
    return Footage(
        digest, times, duration, (), pixels, partial(_shown, source, dict(zip(times, positions, strict=True)))
    )


def _shown(
    source: Source, positions: Mapping[float, int], times: Sequence[float], area: int
) -> Generator[Frame, None, None]:
    with open_picture(source) as image:
        for time in times:
            image.seek(positions[time])
            yield Frame(time, decode(image, source.name, area))


def _positions(image: ImageFile) -> range:
    """A PNG may begin with a still for viewers that cannot animate, which is no part of the animation."""
    return range(1 if image.info.get("default_image") else 0, getattr(image, "n_frames", 1))


def _delay(image: ImageFile, position: int) -> float:
    """Milliseconds for which a frame shows. As in browsers, 10 or fewer stand for a default."""
    image.seek(position)
    image.load()  # WebP and AVIF tell the delay only now.
    delay = image.info.get("duration", 0)
    return delay if delay > 10 else _DEFAULT_DELAY_MS
