"""The table of families. An entry holds only exceptions; a model without one is served by what its processor shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

from transformers import ProcessorMixin

from hub.core.info import BoxScale
from hub.core.plugins import load_plugin
from hub.models.inputs.base import InputProcessor
from hub.models.inputs.grid import EvenlyTimedGridInputs, GridInputs, PairedGridInputs
from hub.models.inputs.slices import SlicedInputs
from hub.models.inputs.tiles import TiledInputs


@dataclass(frozen=True, kw_only=True)
class Family:
    """What is particular to one `model_type`.

    Attributes:
        inputs: How it takes pictures and clips.
        box_scale: The coordinates of the boxes in its answers.
        ocr_prompts: The prompts that it was trained on, by OCR task.
    """

    inputs: type[InputProcessor] | None = None
    box_scale: BoxScale = "per-mille"
    ocr_prompts: Mapping[str, str] = field(default_factory=dict)

    def input_processor(self, processor: ProcessorMixin) -> InputProcessor:
        return (self.inputs or _inputs_like(processor))(processor)


FAMILIES = MappingProxyType(
    {
        "ernie4_5_vl_moe": Family(inputs=PairedGridInputs),
        "paddleocr_vl": Family(
            ocr_prompts={
                "text": "OCR:",
                "table": "Table Recognition:",
                "formula": "Formula Recognition:",
                "chart": "Chart Recognition:",
                "spotting": "Spotting:",
                "seal": "Seal Recognition:",
            }
        ),
        "qwen2_vl": Family(inputs=EvenlyTimedGridInputs),
        "qwen2_5_vl": Family(inputs=EvenlyTimedGridInputs, box_scale="resized-pixels"),
    }
)


def family_of(model_type: str) -> Family:
    """A plugin's entry comes before ours."""
    return load_plugin("families", model_type, Family) or FAMILIES.get(model_type) or Family()


def _inputs_like(processor: ProcessorMixin) -> type[InputProcessor]:
    images = processor.image_processor
    size = getattr(images, "size", None)
    if "image_grid_thw" in images.model_input_names and size and size.shortest_edge and size.longest_edge:
        return GridInputs
    if hasattr(images, "max_image_size") and hasattr(processor, "image_seq_len"):
        return TiledInputs
    if hasattr(images, "max_slice_nums") and hasattr(processor, "slice_start_token"):
        return SlicedInputs
    return InputProcessor
