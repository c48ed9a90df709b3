"""MiniCPM-V: an overview of a picture or frame, then slices of it, each with the picture's own proportions."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from PIL import Image as Pillow

from hub.core.info import Knob
from hub.core.messages import Image, Media
from hub.models.inputs.base import InputProcessor, Inputs, Kind, MediaRequest, source_pictures

MOST_SLICES = 36


class SlicedInputs(InputProcessor):
    @property
    def knobs(self) -> tuple[Knob, ...]:
        return (
            Knob("slice_mode", "Slice large pictures and frames", self.images.slice_mode),
            Knob("max_slice_nums", "Most slices of a picture (0 follows detail)", 0, bounds=(0, MOST_SLICES)),
            Knob("video_max_slice_nums", "Most slices of a frame (0 follows detail)", 0, bounds=(0, MOST_SLICES)),
            Knob("downsample_mode", "Downsampling", self.images.downsample_mode, choices=("4x", "16x")),
            Knob("use_image_id", "Number the pictures and clips", self.images.use_image_id),
        )

    def settings(self, media: Media, wishes: MediaRequest) -> dict[str, Any]:
        settings = super().settings(media, wishes)
        settings.pop("use_image_id", None)
        slices = settings.pop("max_slice_nums", 0)
        if not isinstance(media, Image):
            slices = wishes.options.get("video_max_slice_nums", slices)
        if slices or wishes.detail != "high":
            settings["max_slice_nums"] = slices or self._affordable_slices(media, wishes)
        return settings

    def label(self, kind: Kind, index: int, options: Mapping[str, Any]) -> str:
        numbered = kind == "image" or type(self.processor).__name__ != "MiniCPMV4_7Processor"
        if not (numbered and options.get("use_image_id", self.images.use_image_id)):
            return ""
        return f"{self.processor.image_id_start_token}{index}{self.processor.image_id_end_token}"

    def process(self, text: str, media: Media, wishes: MediaRequest) -> Inputs:
        """The tower needs the downsampling too."""
        return {**super().process(text, media, wishes), "downsample_mode": self._downsampling(wishes)}

    def pieces(self, inputs: Inputs, tiles: int) -> list[Inputs]:
        suffix = "_videos" if "pixel_values_videos" in inputs else ""
        sizes = inputs[f"target_sizes{suffix}"].split(tiles)
        widths = [int(run.prod(-1).sum()) * self.images.patch_size for run in sizes]
        return [
            {**inputs, f"pixel_values{suffix}": pixels, f"target_sizes{suffix}": run}
            for pixels, run in zip(inputs[f"pixel_values{suffix}"].split(widths, dim=-1), sizes, strict=True)
        ]

    def views(self, media: Media, inputs: Inputs) -> list[Pillow.Image]:
        suffix = "" if isinstance(media, Image) else "_videos"
        return [
            self._to_picture(_unfolded(piece[f"pixel_values{suffix}"][0], int(piece[f"target_sizes{suffix}"][0, 0])))
            for piece in self.pieces(inputs, 1)
        ]

    def size(self, text: str, views: list[Pillow.Image]) -> tuple[int, int]:
        rows = text.split(self.processor.image_end_token)[1].split("\n")
        columns = rows[0].count(self.processor.slice_start_token)
        return (columns * views[1].width, len(rows) * views[1].height) if columns else views[0].size

    def _call(self, **given: Any) -> Inputs:
        """A picture's number depends on the prompt, so `label` adds it."""
        return super()._call(**given, use_image_id=False)

    def _downsampling(self, wishes: MediaRequest) -> str:
        return wishes.options.get("downsample_mode", self.images.downsample_mode)

    def _affordable_slices(self, media: Media, wishes: MediaRequest) -> int:
        """As many as the budget pays for beside the overview, and as the picture fills without being enlarged."""
        if wishes.detail == "low":
            return 1
        pictures, area = source_pictures(media), self.images.scale_resolution**2
        tokens = area / self.images.patch_size**2 / int(self._downsampling(wishes).removesuffix("x"))
        affordable = int(wishes.tokens / len(pictures) / tokens) - 1
        return max(1, min(affordable, math.prod(pictures[0].size) // area, self.images.max_slice_nums))


def _unfolded(strip: torch.Tensor, rows: int) -> torch.Tensor:
    """`[3, patch, patches * patch]`, the patches side by side, back to `[3, height, width]`."""
    return strip.unflatten(-1, (rows, -1)).transpose(1, 2).flatten(1, 2)
