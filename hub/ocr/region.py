"""The part of a page that is read."""

import math
from dataclasses import dataclass

from hub.core.errors import InvalidRequest
from hub.core.messages import Image
from hub.media import picture
from hub.output.elements import Rectangle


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

    @property
    def box(self) -> Rectangle:
        return round(self.left, 3), round(self.top, 3), round(self.right, 3), round(self.bottom, 3)

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def share_within(self, other: "Region") -> float:
        across = min(self.right, other.right) - max(self.left, other.left)
        down = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(across, 0) * max(down, 0) / self.area

    def crop(self, image: Image) -> Image:
        width, height = image.pixels.size
        start = math.floor(self.left * width), math.floor(self.top * height)
        end = math.ceil(self.right * width), math.ceil(self.bottom * height)
        return picture(image.pixels.crop((*start, *end)), image.name)
