"""Counts a model's bytes on the meta device."""

from dataclasses import dataclass
from typing import get_args

from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel

from hub.core.options import LoadOptions, Quant
from hub.models.anatomy import linear_layers
from hub.models.cache_sizing import cached_values
from hub.models.checkpoint import Checkpoint
from hub.models.compat import VIDEO_PROCESSOR_MAPPING_NAMES
from hub.models.devices import cache_dtype, weight_dtype
from hub.models.needs import CACHE_TOKENS, Needs
from hub.models.quantization import NF4_BLOCK, layers_outside, skipped_modules

UNSTATED_CONTEXT = 4096
_BITS: dict[Quant, int] = {"8bit": 8, "4bit": 4}
_SCALE_BYTES = 4


@dataclass(frozen=True)
class Packed:
    """The layers whose weights take `bits` each."""

    layers: dict[str, nn.Linear]
    bits: int = 16

    @property
    def weights(self) -> int:
        return sum(layer.weight.numel() for layer in self.layers.values())

    @property
    def scales_bytes(self) -> int:
        """8-bit weights have a scale for each row, and narrower ones for each block."""
        rows = sum(layer.out_features for layer in self.layers.values())
        return _SCALE_BYTES * (rows if self.bits == 8 else self.weights // NF4_BLOCK)


def packed_layers(checkpoint: Checkpoint, skeleton: PreTrainedModel, quant: Quant) -> Packed:
    """What is quantized once the checkpoint is loaded with `quant`."""
    if checkpoint.unpacked_from:
        return Packed({})
    if stored := checkpoint.quantization:
        head = [name for name, layer in linear_layers(skeleton).items() if layer is skeleton.get_output_embeddings()]
        skipped = stored.get("llm_int8_skip_modules") or stored.get("modules_to_not_convert") or []
        # Formats that name no width may be unpacked as they load.
        return Packed(layers_outside(skeleton, head + skipped), stored["bits"]) if "bits" in stored else Packed({})
    if quant == "none":
        return Packed({})
    return Packed(layers_outside(skeleton, skipped_modules(skeleton)), _BITS[quant])


def measure(checkpoint: Checkpoint, skeleton: PreTrainedModel, options: LoadOptions) -> Needs:
    tied = skeleton.all_tied_weights_keys
    parameters = sum(weight.numel() for name, weight in skeleton.named_parameters() if name not in tied)
    buffers = sum(buffer.nbytes for buffer in skeleton.buffers())
    packings = {quant: packed_layers(checkpoint, skeleton, quant) for quant in get_args(Quant)}

    def footprint(packed: Packed, width: int) -> int:
        return (parameters - packed.weights) * width + packed.weights * packed.bits // 8 + buffers

    text = checkpoint.config.get_text_config()
    context = context_length(checkpoint.config)
    vision = checkpoint.vision and not options.text_only
    width = weight_dtype(options).itemsize
    return Needs(
        family=checkpoint.family,
        vision=vision,
        video=vision and checkpoint.family in VIDEO_PROCESSOR_MAPPING_NAMES,
        context_length=context,
        parameters=parameters,
        weights_bytes={quant: footprint(packed, 2) for quant, packed in packings.items()},
        loaded_bytes={quant: footprint(packed, width) + packed.scales_bytes for quant, packed in packings.items()},
        cache_bytes=cached_values(text, min(context, CACHE_TOKENS)) * cache_dtype(options).itemsize,
        fixed_precision=bool(checkpoint.quantization or checkpoint.gguf),
        unpacked_from=checkpoint.unpacked_from,
    )


def context_length(config: PreTrainedConfig) -> int:
    """LongRoPE changes every position's rotation once a prompt passes the original length, which no cache survives."""
    text = config.get_text_config()
    rope = getattr(text, "rope_parameters", None) or {}
    if rope.get("short_factor") != rope.get("long_factor"):
        return rope["original_max_position_embeddings"]
    return getattr(text, "max_position_embeddings", None) or getattr(text, "max_seq_len", UNSTATED_CONTEXT)
