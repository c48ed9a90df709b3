"""What this machine can read and multiply in a second, and what a model's token needs of each."""

from collections.abc import Iterator
from functools import cache, partial

import torch
from transformers import PreTrainedConfig, PreTrainedModel

from benchmarks.rows import seconds
from hub.engine.protocol import Runner
from hub.kernels.compiler import compiler
from hub.kernels.jit.llvm import BYTE_PRODUCTS
from hub.kernels.modules import ComputeContext, Linear
from hub.kernels.weights import Weights
from hub.models.machine import native_bf16

DRAFT_HEAD_BITS = {"none": 8, "8bit": 8, "4bit": 4.5}


@cache
def memory_bandwidth() -> float:
    """Bytes a second: the best of torch's sum and our own product, each over a gigabyte."""
    values = torch.ones(1 << 17, 1 << 11)
    product = Linear(Weights(values), ComputeContext(compiler(), False, torch.float32))
    return values.nbytes / min(seconds(read) for read in [values.sum, partial(product.by_kernel, values[0])] * 5)


@cache
def peak_operations(dtype: torch.dtype) -> float:
    """Operations a second in torch's product of two large matrices."""
    square = torch.ones(2048, 2048, dtype=dtype)
    product = torch._int_mm if dtype == torch.int8 else torch.mm
    return 2 * 2048**3 / min(seconds(partial(product, square, square)) for _ in range(5))


def bandwidth_share(runner: Runner, model: PreTrainedModel, quant: str, context: int, speed: float) -> str:
    return f"{token_bytes(model, quant, context) * speed / runner.call(memory_bandwidth):.0%} of bandwidth"


def arithmetic_share(runner: Runner, model: PreTrainedModel, quant: str, speed: float) -> str:
    """It counts the linear layers alone, against the fastest type that the precision allows on this CPU."""
    dtypes = [torch.float32, *[torch.bfloat16] * native_bf16(), *[torch.int8] * (BYTE_PRODUCTS and quant != "none")]
    dtype = runner.call(lambda: max(dtypes, key=peak_operations))
    # A prompt leaves nothing in the layers that share another's keys, and so stops before them.
    shared = getattr(model.config.get_text_config(), "num_kv_shared_layers", 0)
    skipped = set(model.get_decoder().layers[-shared:].modules()) if shared else set()
    layers = [(layer, share) for layer, share in _layers(model) if layer not in skipped]
    operations = sum(2 * share * layer.in_features * layer.out_features for layer, share in layers)
    return f"{operations * speed / peak_operations(dtype):.0%} of peak {str(dtype).removeprefix('torch.')}"


def token_bytes(model: PreTrainedModel, quant: str, context: int) -> float:
    """A token reads the layers with its own experts, the head's low-bit copy, and what it keeps of the past."""
    config = model.config.get_text_config()
    weights = sum(
        share * part.nbytes
        for layer, share in _layers(model)
        for part in (layer.weights.values, layer.weights.scales)
        if part is not None
    )
    return weights + config.vocab_size * config.hidden_size * DRAFT_HEAD_BITS[quant] / 8 + past_bytes(config, context)


def past_bytes(config: PreTrainedConfig, context: int) -> int:
    """Keys and values in 16 bits, and recurrent states in 32. A short convolution's few values do not count."""
    total = 0
    for index, kind in enumerate(getattr(config, "layer_types", None) or ["full_attention"] * config.num_hidden_layers):
        layer = config.per_layer_config[index]
        if kind == "linear_attention":
            total += 4 * layer.linear_num_value_heads * layer.linear_key_head_dim * layer.linear_value_head_dim
        elif kind != "conv":
            seen = min(context, layer.sliding_window) if kind == "sliding_attention" else context
            head = getattr(layer, "head_dim", None) or layer.hidden_size // layer.num_attention_heads
            total += 2 * 2 * seen * layer.num_key_value_heads * head
    return total


def _layers(model: PreTrainedModel) -> Iterator[tuple[Linear, float]]:
    """The decoder's linear layers, each with the share of tokens that pass through it."""
    config = model.config.get_text_config()
    for name, module in model.get_decoder().named_modules():
        if isinstance(module, Linear):
            yield module, config.num_experts_per_tok / config.num_experts if ".experts." in name else 1
