"""The input processor that serves any vision model. Subclasses hold what a kind of model does differently."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from PIL import Image as Pillow
from PIL import ImageOps
from transformers import ProcessorMixin

from hub.core.errors import InvalidRequest
from hub.core.info import Knob
from hub.core.messages import Detail, Image, Media, Video
from hub.models.compat import VideoMetadata

Kind = Literal["image", "video"]
Inputs = Mapping[str, Any]
"""What transformers' processor made of one picture or clip."""

MAX_ASPECT = 200
LONGEST_SLIVER = 8192
MIN_FRAME_EDGE = 16
TICKS_A_SECOND = 1000
TILING_SWITCHES = ("crop_to_patches", "do_image_splitting", "do_pan_and_scan")
OURS_TO_SET = frozenset(
    {
        *("data_format", "device", "font", "input_data_format", "return_metadata", "return_row_col_info"),
        *("return_tensors", "video_metadata", "do_sample_frames", "fps", "num_frames", "stack_frames"),
    }
)
PIXEL_BUDGET = "max_pixels"
CAPTIONERS = ("FuyuProcessor", "GitProcessor")
"""These take one picture, and put it before the text themselves."""


@dataclass(frozen=True)
class MediaRequest:
    """What a request asks for one picture or clip. `tokens` is the budget of `auto`."""

    detail: Detail
    tokens: int
    options: Mapping[str, Any]


class InputProcessor:
    """Feeds one picture or clip at a time to the checkpoint's own processor.

    Attributes:
        times_frames: The model is told each frame's time, so repeated frames can be left out.
        causal_media: A picture's tokens do not look ahead, so a prompt chunk may end among them.
    """

    times_frames = False
    causal_media = False

    def __init__(self, processor: ProcessorMixin) -> None:
        self.processor = processor
        self.images = processor.image_processor
        self.videos: Any = getattr(processor, "video_processor", None)

    @property
    def knobs(self) -> tuple[Knob, ...]:
        """The options worth showing to a person."""
        return ()

    @property
    def separable(self) -> bool:
        """The processor can say what one picture becomes in a prompt, whatever else the prompt holds."""
        return type(self.processor).replace_image_token is not ProcessorMixin.replace_image_token

    @property
    def alike_in_company(self) -> bool:
        """LLaVA-OneVision cuts only a lone picture into tiles, and Emu3 pads all to the size of the largest."""
        padded = type(self.processor).__name__ == "Emu3Processor"
        return "batch_num_images" not in self.images.model_input_names and not padded

    @property
    def placeholders(self) -> dict[Kind, str]:
        """What the processor looks for in a prompt. It is mostly the token that it then repeats."""
        image = getattr(self.processor, "image_placeholder_token", None) or getattr(self.processor, "image_token", None)
        tokens: dict[Kind, str | None] = {"image": image, "video": getattr(self.processor, "video_token", None)}
        return {kind: token for kind, token in tokens.items() if token}

    @property
    def adds_bos(self) -> bool:
        """Emu3's processor opens every prompt with the token that its tokenizer leaves out."""
        return type(self.processor).__name__ == "Emu3Processor"

    @property
    def lead_in(self) -> str:
        """What stands for a picture in a prompt of plain text."""
        return "" if type(self.processor).__name__ in CAPTIONERS else self.placeholders.get("image", "")

    @property
    def min_frames(self) -> int:
        return getattr(self.videos, "temporal_patch_size", 1)

    def content(self, kind: Kind) -> dict[str, str]:
        """The part that stands for a picture or clip in the chat template's messages."""
        return {"type": kind}

    def settings(self, media: Media, wishes: MediaRequest) -> dict[str, Any]:
        """The processor's options for this picture or clip."""
        known = _option_names(self.images if isinstance(media, Image) else self.videos)
        low = dict.fromkeys(TILING_SWITCHES, False) if wishes.detail == "low" else {}
        return {name: value for name, value in {**low, **wishes.options}.items() if name in known}

    def frame_size(self, clip: Video, wishes: MediaRequest) -> tuple[int, int]:
        """The size at which a clip's frames go to the processor."""
        return clip.frames[0].pixels.size

    def label(self, kind: Kind, index: int, options: Mapping[str, Any]) -> str:
        """Text that goes before the prompt's `index`th picture or clip."""
        return ""

    def pieces(self, inputs: Inputs, tiles: int) -> list[Inputs]:
        """The vision tower's work, cut into runs of at most `tiles` tiles or frames where it can be."""
        return [inputs]

    def views(self, media: Media, inputs: Inputs) -> list[Pillow.Image]:
        """The tiles or frames that the tower sees."""
        pixels = inputs.get("pixel_values_videos", inputs.get("pixel_values"))
        if isinstance(pixels, torch.Tensor) and pixels.ndim >= 4 and pixels.shape[-3] == 3:
            return [self._to_picture(tile) for tile in pixels.flatten(0, -4)]
        return source_pictures(media)

    def size(self, text: str, views: list[Pillow.Image]) -> tuple[int, int]:
        """The width and height that the picture or frames were resized to."""
        return views[0].size

    def check(self, options: Mapping[str, Any]) -> None:
        """Refuse options that the processor would ignore, and knobs turned past their ends."""
        knobs = {knob.name: knob for knob in self.knobs}
        known = knobs.keys() | _option_names(self.images) | _option_names(self.videos)
        for name, value in options.items():
            if name not in known:
                raise InvalidRequest(f"The processor has no option {name!r}. It takes {', '.join(sorted(known))}.")
            if name in knobs:
                _check_knob(knobs[name], value)

    def process(self, text: str, media: Media, wishes: MediaRequest) -> Inputs:
        """Run the processor on `text`, a rendered prompt with this one picture or clip in it."""
        return self._call(text=[text], **self._given([media], wishes))

    def process_together(self, text: str, media: Sequence[Media], wishes: MediaRequest) -> Inputs:
        """Run the processor on a whole prompt, with all its pictures or its one clip."""
        if len(media) > 1 and type(self.processor).__name__ in CAPTIONERS:
            raise InvalidRequest("This model looks at one picture in a chat, and at no clip. Start a new chat.")
        return self._call(text=[text], **self._given(media, wishes), sanitize_control_tokens=True)

    def _given(self, media: Sequence[Media], wishes: MediaRequest) -> dict[str, Any]:
        first, settings = media[0], self.settings(media[0], wishes)
        if isinstance(first, Image):
            pictures = [_not_a_sliver(pixels) for picture in media for pixels in source_pictures(picture)]
            return {"images": [pictures], "images_kwargs": settings}
        frames = [*first.frames, *first.frames[-1:] * (self.min_frames - len(first.frames))]
        size = self.frame_size(first, wishes)
        ours = {
            "do_sample_frames": False,
            "input_data_format": "channels_last",
            "video_metadata": [_metadata([frame.seconds for frame in frames], first.duration)],
            "return_metadata": True,  # Some processors read the times from it, and forget to ask for it.
        }
        pixels = np.stack([_workable_frame(frame.pixels, size) for frame in frames])
        # MiniMax's processor takes for granted that frames were resized as they were decoded.
        return {"videos": [pixels], "videos_kwargs": {"do_resize": self.videos.do_resize} | settings | ours}

    def _call(self, **given: Any) -> Inputs:
        if "mm_token_type_ids" in self.processor.model_input_names:
            given["return_mm_token_type_ids"] = True
        inputs = self.processor(
            **given, add_special_tokens=False, return_tensors="pt", return_text_replacement_offsets=True
        )
        return {
            name: value for name, value in inputs.items() if name not in ("attention_mask", "labels", "video_metadata")
        }

    def _to_picture(self, tile: torch.Tensor) -> Pillow.Image:
        """Undo the normalization of a `[3, height, width]` tile."""
        if self.images.do_normalize:
            mean, std = (torch.tensor(x).view(-1, 1, 1) for x in (self.images.image_mean, self.images.image_std))
            tile = tile * std + mean
        return Pillow.fromarray((tile * 255).round().clamp(0, 255).byte().permute(1, 2, 0).numpy())


def source_pictures(media: Media) -> list[Pillow.Image]:
    return [media.pixels] if isinstance(media, Image) else [frame.pixels for frame in media.frames]


def pixel_budget(most: int) -> Knob:
    return Knob(PIXEL_BUDGET, "Pixel budget of a picture or frame (0 follows detail)", 0, bounds=(0, most))


def _option_names(part: Any) -> set[str]:
    return set() if part is None else part.valid_kwargs.__annotations__.keys() - OURS_TO_SET


def _check_knob(knob: Knob, value: object) -> None:
    if knob.choices:
        valid, wanted = value in knob.choices, " or ".join(knob.choices)
    elif knob.bounds:
        low, high = knob.bounds
        valid, wanted = type(value) is int and low <= value <= high, f"a whole number from {low} to {high}"
    else:
        valid, wanted = isinstance(value, bool), "true or false"
    if not valid:
        raise InvalidRequest(f"{knob.name} must be {wanted}, not {value!r}.")


def _metadata(times: list[float], duration: float) -> VideoMetadata:
    """Processors take times as frame numbers and a rate, and the sampling rate from the frames' share of a total."""
    ticks = [round(seconds * TICKS_A_SECOND) for seconds in times]
    spacing = (ticks[-1] - ticks[0]) / max(len(ticks) - 1, 1) or TICKS_A_SECOND
    return VideoMetadata(round(spacing * len(ticks)), TICKS_A_SECOND, duration=duration, frames_indices=ticks)


def _padded(pixels: Pillow.Image, edge: int) -> Pillow.Image:
    border = (0, 0, max(edge - pixels.width, 0), max(edge - pixels.height, 0))
    return ImageOps.expand(pixels, border, fill="white") if any(border) else pixels


def _not_a_sliver(pixels: Pillow.Image) -> Pillow.Image:
    """Processors refuse, or round to nothing, a picture that is 200 times as long as it is wide."""
    if max(pixels.size) <= min(pixels.size) * MAX_ASPECT:
        return pixels
    # Padding grows with the square of the length, so that comes down first.
    scale = min(1, LONGEST_SLIVER / max(pixels.size))
    shrunk = pixels.resize((max(1, round(pixels.width * scale)), max(1, round(pixels.height * scale))))
    return _padded(shrunk, 2 * max(shrunk.size) // MAX_ASPECT)


def _workable_frame(pixels: Pillow.Image, size: tuple[int, int]) -> np.ndarray:
    """A frame needs room for the time that ERNIE paints on it."""
    return np.asarray(_padded(_not_a_sliver(pixels.resize(size)), MIN_FRAME_EDGE))
