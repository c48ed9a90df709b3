"""Models that read a picture whole, as a grid of patches that follows its size: Qwen-VL, ERNIE-VL, PaddleOCR-VL."""

import math
from typing import Any

import torch
from PIL import Image as Pillow

from hub.core.info import Knob
from hub.core.messages import Image, Media, Video
from hub.models.inputs.base import PIXEL_BUDGET, InputProcessor, Inputs, MediaRequest, pixel_budget, source_pictures

LOW_TOKENS = 64
"""What `low` may spend on a picture or frame. The least that Qwen2.5-VL and ERNIE-VL take is four, a blur."""


class GridInputs(InputProcessor):
    """The processor's `size` holds the least and the greatest area, under the names of edges."""

    causal_media = True
    times_frames = True
    grid_rows_a_step = 1

    @property
    def knobs(self) -> tuple[Knob, ...]:
        return (pixel_budget(self.images.size.longest_edge),)

    def settings(self, media: Media, wishes: MediaRequest) -> dict[str, Any]:
        settings = super().settings(media, wishes)
        settings.pop(PIXEL_BUDGET, None)
        least = settings.pop("min_pixels", None)
        most = self._area(wishes, wishes.tokens) if isinstance(media, Image) else None
        if most is None and least is None:
            return settings
        size = self.images.size if isinstance(media, Image) else self.videos.size
        least, most = least or min(size.shortest_edge, most or math.inf), most or size.longest_edge
        return {"size": {"shortest_edge": least, "longest_edge": max(least, most)}, **settings}

    def frame_size(self, clip: Video, wishes: MediaRequest) -> tuple[int, int]:
        """Shrink the frames here, since some video processors count `size` by the frame and others by the clip."""
        width, height = clip.frames[0].pixels.size
        area = self._area(wishes, wishes.tokens // math.ceil(len(clip.frames) / self.min_frames))
        if area is None or width * height <= area:
            return width, height
        units = math.sqrt(area / (width * height)) / self._unit
        return max(int(width * units), 1) * self._unit, max(int(height * units), 1) * self._unit

    def pieces(self, inputs: Inputs, tiles: int) -> list[Inputs]:
        if "video_grid_thw" not in inputs:
            return [inputs]
        rows, height, width = inputs["video_grid_thw"][0].tolist()
        runs = inputs["pixel_values_videos"].unflatten(0, (rows, -1)).split(tiles * self.grid_rows_a_step)
        return [
            {"pixel_values_videos": run.flatten(0, 1), "video_grid_thw": torch.tensor([[len(run), height, width]])}
            for run in runs
        ]

    def views(self, media: Media, inputs: Inputs) -> list[Pillow.Image]:
        grid = inputs["image_grid_thw" if isinstance(media, Image) else "video_grid_thw"]
        _, height, width = (grid[0] * self.images.patch_size).tolist()
        return [picture.resize((width, height), reducing_gap=2) for picture in source_pictures(media)]

    @property
    def _unit(self) -> int:
        """The edge, in pixels, of the square that becomes one token."""
        return self.images.patch_size * self.images.merge_size

    def _area(self, wishes: MediaRequest, tokens: int) -> int | None:
        """The most pixels for a picture or frame, or `None` for the processor's own limit."""
        size = self.images.size
        affordable = min(max(tokens * self._unit**2, size.shortest_edge), size.longest_edge)
        low = max(min(LOW_TOKENS * self._unit**2, affordable, size.longest_edge // 16), size.shortest_edge)
        by_detail = {"low": low, "auto": affordable, "high": None}
        return wishes.options.get(PIXEL_BUDGET) or by_detail[wishes.detail]


class EvenlyTimedGridInputs(GridInputs):
    """Qwen2-VL and Qwen2.5-VL know only a clip's rate, so its frames must stay evenly spaced."""

    times_frames = False


class PairedGridInputs(GridInputs):
    """ERNIE-VL has a grid row for each frame, and merges pairs of them after the tower."""

    grid_rows_a_step = 2
