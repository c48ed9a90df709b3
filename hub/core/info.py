"""What a loaded model declares about itself, so that no front end has to know its family."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from hub.core.request import Sampling

BoxScale = Literal["per-mille", "resized-pixels"]


@dataclass(frozen=True)
class Knob:
    """One of the media processor's own options, offered for `Request.processor_kwargs`.

    It is a switch if `default` is a bool, a choice if there are `choices`, and otherwise a number in `bounds`.
    """

    name: str
    label: str
    default: bool | int | str
    choices: tuple[str, ...] = ()
    bounds: tuple[int, int] | None = None


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """A snapshot; `path`, `compiling` and `notices` change when the kernels become ready.

    Attributes:
        name: The text that named the model.
        base_model: The model that it adapts, if it is an adapter.
        vision: It takes pictures, and clips: as timed pictures unless `native_video`.
        chat: It has a chat template. A base model has none and continues plain text.
        reasoning: Its answers may begin with reasoning; `thinking_switch` if that can be turned off.
        tools: It can be given tools.
        defaults: The sampling that it ships with.
        box_scale: The coordinates of the boxes in its answers.
        ocr_prompts: The prompts that it was trained on, by OCR task.
        layout_model: What cuts a page into elements for it, if it reads only one at a time.
        batch_size: How many requests are worth sending to it at once.
        path: The code that decodes, as the status line names it.
        placement: Bytes of weights on each device.
    """

    name: str
    context_length: int
    family: str = ""
    base_model: str = ""
    vision: bool = False
    native_video: bool = False
    chat: bool = True
    reasoning: bool = False
    thinking_switch: bool = False
    tools: bool = False
    defaults: Sampling = field(default_factory=Sampling)
    knobs: tuple[Knob, ...] = ()
    box_scale: BoxScale = "per-mille"
    ocr_prompts: Mapping[str, str] = field(default_factory=dict)
    layout_model: str = ""
    batch_size: int = 1
    device: str = ""
    precision: str = ""
    path: str = ""
    compiling: bool = False
    placement: Mapping[str, int] = field(default_factory=dict)
    notices: tuple[str, ...] = ()

    @property
    def memory_bytes(self) -> int:
        return sum(size for device, size in self.placement.items() if device != "disk")
