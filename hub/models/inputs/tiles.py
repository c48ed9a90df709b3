"""Models that cut a picture into square tiles and add one of the whole: SmolVLM and Idefics 3."""

import math
import re
from typing import Any

from PIL import Image as Pillow

from hub.core.info import Knob
from hub.core.messages import Image, Media
from hub.models.inputs.base import PIXEL_BUDGET, InputProcessor, Inputs, Kind, MediaRequest, pixel_budget


class TiledInputs(InputProcessor):
    times_frames = True

    @property
    def knobs(self) -> tuple[Knob, ...]:
        return (pixel_budget(self.images.size.longest_edge**2),)

    def content(self, kind: Kind) -> dict[str, str]:
        """SmolVLM's own template passes over a video part."""
        return {"type": "text", "text": self.processor.video_token} if kind == "video" else super().content(kind)

    def settings(self, media: Media, wishes: MediaRequest) -> dict[str, Any]:
        settings = super().settings(media, wishes)
        if wishes.detail == "high" and not wishes.options.get(PIXEL_BUDGET):
            return settings
        across = self._tiles_across(media, wishes) if isinstance(media, Image) else 1
        if across > 1 and "do_image_splitting" not in wishes.options:
            settings.pop("do_image_splitting", None)
        return {"size": {"longest_edge": across * self._tile}, **settings}

    def pieces(self, inputs: Inputs, tiles: int) -> list[Inputs]:
        names = [name for name in ("pixel_values", "pixel_attention_mask") if name in inputs]
        runs = zip(*(inputs[name].split(tiles, dim=1) for name in names), strict=True)
        return [dict(zip(names, run, strict=True)) for run in runs]

    def size(self, text: str, views: list[Pillow.Image]) -> tuple[int, int]:
        rows, columns = [(1, 1), *re.findall(r"<row_(\d+)_col_(\d+)>", text)][-1]
        return int(columns) * views[0].width, int(rows) * views[0].height

    @property
    def _tile(self) -> int:
        return self.images.max_image_size["longest_edge"]

    def _tiles_across(self, picture: Image, wishes: MediaRequest) -> int:
        """The most tiles along the longer edge that the budget pays for. Only a pixel budget may enlarge it."""
        short, long = sorted(picture.pixels.size)
        edge = self.images.size.longest_edge
        if pixels := wishes.options.get(PIXEL_BUDGET):
            affordable = pixels // self._tile**2
        else:
            affordable = wishes.tokens // self.processor.image_seq_len - 1 if wishes.detail == "auto" else 0
            edge = min(edge, long)
        counts = range(1, edge // self._tile + 1)
        return max((n for n in counts if n * math.ceil(n * short / long) <= affordable), default=1)
