"""A transformers config from a GGUF file's metadata, for the architectures that are shaped like Llama."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import transformers as tf
from numpy.typing import NDArray

from hub.core.errors import ModelError


@dataclass(frozen=True)
class Architecture:
    """`interleaved`: llama.cpp's converter has reordered the rows of the query and key weights."""

    model_type: str
    interleaved: bool = False


ARCHITECTURES: Mapping[str, Architecture] = {
    "llama": Architecture("llama", interleaved=True),
    "minicpm": Architecture("granite", interleaved=True),
    "granite": Architecture("granite", interleaved=True),
    "qwen2": Architecture("qwen2"),
    "qwen3": Architecture("qwen3"),
    "ernie4_5": Architecture("ernie4_5"),
}

# Llama 3.1 and later share these, and differ only in how much they slow the lowest frequencies.
_LLAMA3_ROPE = {"low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 8192}


def needs_llama_cpp(what: str) -> ModelError:
    return ModelError(f"This GGUF file {what}, which transformers would not run correctly. Use --engine llama.cpp.")


def build_config(
    architecture: str, keys: Mapping[str, Any], rope_divisors: NDArray[np.float32] | None, **settings: Any
) -> tf.PreTrainedConfig:
    """`keys` is the metadata under the architecture's name; `rope_divisors` is the tensor `rope_freqs`, if any."""
    hidden, heads = keys["embedding_length"], keys["attention.head_count"]
    if keys.get("expert_count") or not isinstance(heads, int):
        raise needs_llama_cpp("has experts, or layers that differ in shape")
    head_dim = keys.get("attention.key_length", hidden // heads)
    if keys.get("rope.dimension_count", head_dim) != head_dim:
        raise needs_llama_cpp("rotates only part of each attention head")
    model_type = ARCHITECTURES[architecture].model_type
    return tf.AutoConfig.for_model(
        model_type,
        hidden_size=hidden,
        intermediate_size=keys["feed_forward_length"],
        num_hidden_layers=keys["block_count"],
        num_attention_heads=heads,
        num_key_value_heads=keys.get("attention.head_count_kv", heads),
        head_dim=head_dim,
        max_position_embeddings=keys["context_length"],
        rms_norm_eps=keys["attention.layer_norm_rms_epsilon"],
        rope_parameters=_rope(keys, head_dim, rope_divisors),
        **(_multipliers(architecture, keys, head_dim) if model_type == "granite" else {}),
        **settings,
    )


def _multipliers(architecture: str, keys: Mapping[str, Any], head_dim: int) -> dict[str, float]:
    """The first MiniCPM files state none of these, since every model then had the same."""
    minicpm = (12.0, 1.4 / math.sqrt(keys["block_count"]), keys["embedding_length"] / 256)
    embedding, residual, logits = minicpm if architecture == "minicpm" else (1.0, 1.0, 1.0)
    return {
        "embedding_multiplier": keys.get("embedding_scale", embedding),
        "residual_multiplier": keys.get("residual_scale", residual),
        "logits_scaling": keys.get("logit_scale", logits),
        "attention_multiplier": keys.get("attention.scale") or head_dim**-0.5,
    }


def _rope(keys: Mapping[str, Any], head_dim: int, divisors: NDArray[np.float32] | None) -> dict[str, Any]:
    theta = keys.get("rope.freq_base", 10_000.0)
    scaling = keys.get("rope.scaling.type", "linear")
    factor = 1.0 if scaling == "none" else keys.get("rope.scaling.factor", keys.get("rope.scale_linear")) or 1.0
    if scaling not in ("none", "linear"):
        raise needs_llama_cpp(f"stretches its positions with {scaling}")
    if divisors is None:
        return {"rope_theta": theta} | ({"rope_type": "linear", "factor": factor} if factor != 1 else {})
    slowdown = float(divisors.max())
    expected = _llama3_divisors(theta, head_dim, slowdown)
    if factor != 1 or divisors.shape != expected.shape or not np.allclose(divisors, expected, rtol=1e-3):
        raise needs_llama_cpp("has rotary frequencies of its own (rope_freqs)")
    return {"rope_theta": theta, "rope_type": "llama3", "factor": slowdown, **_LLAMA3_ROPE}


def _llama3_divisors(theta: float, head_dim: int, slowdown: float) -> NDArray[np.float64]:
    """What Llama 3.1 divides each frequency by: 1 for the fast ones, `slowdown` for the slow, a blend between."""
    low, high, context = _LLAMA3_ROPE.values()
    turns = context * theta ** (-np.arange(0, head_dim, 2) / head_dim) / (2 * math.pi)
    kept = np.clip((turns - low) / (high - low), 0, 1)
    return 1 / (kept + (1 - kept) / slowdown)
