"""Which layers are quantized, and with what settings."""

from typing import Any

import torch
from torch import nn
from transformers import BitsAndBytesConfig, PreTrainedModel

from hub.core.errors import ModelError
from hub.core.options import Quant
from hub.models.anatomy import linear_layers, towers
from hub.models.compat import float32_modules, should_convert_module

NF4_BLOCK = 64
# On a CPU, 4-bit weights are repacked in groups of this many rows.
_PACKED_ROWS = 32


def skipped_modules(model: PreTrainedModel) -> list[str]:
    """What stays as it is: the towers, the output layer, and layers whose shape does not divide into blocks."""
    head = model.get_output_embeddings()
    skipped = [*towers(model), *float32_modules(model)]
    return skipped + [
        name
        for name, layer in layers_outside(model, skipped).items()
        if layer is head or layer.in_features % NF4_BLOCK or layer.out_features % _PACKED_ROWS
    ]


def layers_outside(model: PreTrainedModel, skipped: list[str]) -> dict[str, nn.Linear]:
    """The layers that get quantized, given what is skipped."""
    return {name: layer for name, layer in linear_layers(model).items() if should_convert_module(name, skipped)}


def check_whole_blocks(model: PreTrainedModel, stored: dict[str, Any]) -> None:
    """transformers unpacks FP8 as if a weight's scales covered equal parts of it, which a last, short block breaks."""
    if not (block := stored.get("weight_block_size")):
        return
    skipped = [*towers(model), *(stored.get("modules_to_not_convert") or stored.get("ignored_layers") or ())]
    for name, weight in model.named_parameters():
        packed = "_proj" in name and "bias" not in name and should_convert_module(name.removesuffix(".weight"), skipped)
        if packed and any(size > step and size % step for size, step in zip(weight.shape[-2:], block, strict=False)):
            raise ModelError(
                f"This model's FP8 weights cannot be unpacked here: {name} does not divide into their blocks. "
                "Choose a copy in 16 bits, or a GGUF copy with --engine llama.cpp."
            )


def bitsandbytes_config(skipped: list[str], quant: Quant, dtype: torch.dtype, *, offloads: bool) -> BitsAndBytesConfig:
    """With `offloads`, the layers that go to the CPU beside a GPU stay unquantized."""
    return BitsAndBytesConfig(
        load_in_8bit=quant == "8bit",
        load_in_4bit=quant == "4bit",
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=dtype,
        llm_int8_skip_modules=skipped,
        llm_int8_enable_fp32_cpu_offload=offloads,
    )
