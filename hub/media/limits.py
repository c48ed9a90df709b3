"""How much is read, and how much of it is kept. The `MAX_` limits are checked before decoding."""

import math

from hub.core.errors import TooLarge

MAX_FILE_BYTES = 4_000_000_000
MAX_TEXT_BYTES = 10_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_PICTURE_PIXELS = 260_000_000
MAX_FRAME_PIXELS = 8192 * 8192
MAX_ANIMATION_PIXELS = 2_000_000_000  # All frames together: each is drawn over the last, so none can be skipped.
MAX_FRAMES = 256
MAX_SCENES = 300
MAX_SOUND_MINUTES = 240
MAX_PAGES = 5000
MAX_ATTACHED_PAGES = 50

KEPT_PICTURE_PIXELS = 4096 * 4096  # Qwen3-VL's budget, the largest of any family.
KEPT_PAGE_PIXELS = 2048 * 2048
KEPT_FRAME_PIXELS = 1920 * 1080
KEPT_CLIP_PIXELS = 32 * KEPT_FRAME_PIXELS

Size = tuple[int, int]


def check_pixels(name: str, size: Size, limit: int) -> None:
    width, height = size
    if width * height > limit:
        raise TooLarge(
            f"{name} is {width}x{height} pixels, past the limit of {limit / 1e6:.0f} megapixels. Scale it down first."
        )


def within(size: Size, area: int) -> Size:
    """The size with the same shape that covers at most `area` pixels. Nothing is enlarged."""
    width, height = size
    scale = min(1.0, math.sqrt(area / (width * height)))
    return max(1, min(area, int(width * scale))), max(1, min(area, int(height * scale)))


def frame_area(count: int) -> int:
    """The pixels that each of a clip's `count` frames may keep."""
    return min(KEPT_FRAME_PIXELS, KEPT_CLIP_PIXELS // count)
