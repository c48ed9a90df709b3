"""Small GGUF files written from nothing: vocabularies, and models with random weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import gguf
import numpy as np
from tokenizers.pre_tokenizers import ByteLevel

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, _, BYTE = range(1, 7)
ALPHABET = sorted(ByteLevel.alphabet())
HIDDEN, HEADS, KV_HEADS, HEAD_DIM, WIDE, LAYERS = 64, 4, 2, 16, 96, 2


def write_gguf(path: Path, metadata: Mapping, tensors: Mapping | None = None, **options) -> Path:
    """A tensor is an array, or an array of bytes with its quantization. Returns the first file written."""
    keys = dict(metadata)
    writer = gguf.GGUFWriter(path, keys.pop("general.architecture", "llama"), **options)
    for key, value in keys.items():
        kind = gguf.GGUFValueType
        writer.add_key_value(key, value, kind.UINT32 if type(value) is int else kind.get_type(value))
    for name, tensor in (tensors or {}).items():
        values, quantization = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, values, raw_dtype=quantization)
    first = writer.format_shard_names(path)[0]
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return first


def vocabulary_keys(types: Mapping[str, int], **keys) -> dict:
    keys = {"tokens": list(types), "token_type": list(types.values()), **keys}
    return {f"tokenizer.ggml.{key}": value for key, value in keys.items() if value is not None}


def byte_level_keys(merges: Sequence[str] = ("Ġ Ġ",), added: Mapping[str, int] | None = None, **keys) -> dict:
    """`<|end|>` is 0; then come the bytes, what `merges` make of them, and the `added` tokens with their types."""
    made = [merge.replace(" ", "") for merge in merges]
    types = {"<|end|>": CONTROL} | dict.fromkeys(ALPHABET + made, NORMAL) | dict(added or {})
    defaults = {"model": "gpt2", "pre": "gpt-2", "merges": list(merges), "eos_token_id": 0, "bos_token_id": 0}
    return vocabulary_keys(types, **defaults | keys)


def sentencepiece_keys(scores: Mapping[str, float], added: Mapping[str, int] | None = None, **keys) -> dict:
    """Laid out as Llama 2's is: three reserved tokens, the bytes, then the pieces."""
    types = {"<unk>": UNKNOWN, "<s>": CONTROL, "</s>": CONTROL} | {f"<0x{byte:02X}>": BYTE for byte in range(256)}
    types |= dict.fromkeys(scores, NORMAL) | dict(added or {})
    return vocabulary_keys(types, model="llama", scores=[float(scores.get(token, 0)) for token in types], **keys)


def random_model(architecture: str, **keys) -> tuple[dict, dict[str, np.ndarray]]:
    """The metadata and tensors of a model. `keys` are added under the architecture's name."""
    vocabulary = byte_level_keys(add_bos_token=False)
    shapes = {"token_embd.weight": (len(vocabulary["tokenizer.ggml.tokens"]), HIDDEN), "output_norm.weight": (HIDDEN,)}
    for layer in range(LAYERS):
        shapes |= {f"blk.{layer}.{name}": shape for name, shape in _layer_shapes(architecture, layer).items()}
    random = np.random.default_rng(0)
    tensors = {name: random.normal("norm" in name, 0.15, shape).astype(np.float32) for name, shape in shapes.items()}
    tensors |= {name: -np.exp(values) for name, values in tensors.items() if name.endswith("ssm_a")}
    own = _KEYS | (_QWEN35_KEYS if architecture == "qwen35" else {}) | keys
    named = {f"{architecture}.{key}": value for key, value in own.items()}
    return {"general.architecture": architecture, **named, **vocabulary}, tensors


_KEYS = {
    "block_count": LAYERS,
    "context_length": 512,
    "embedding_length": HIDDEN,
    "feed_forward_length": WIDE,
    "attention.head_count": HEADS,
    "attention.head_count_kv": KV_HEADS,
    "attention.key_length": HEAD_DIM,
    "attention.value_length": HEAD_DIM,
    "attention.layer_norm_rms_epsilon": 1e-5,
    "rope.freq_base": 50_000.0,
}
_QWEN35_KEYS = {
    "full_attention_interval": 2,
    "rope.dimension_count": 8,
    "rope.dimension_sections": [2, 1, 1, 0],
    "ssm.conv_kernel": 4,
    "ssm.state_size": 32,
    "ssm.group_count": 2,
    "ssm.time_step_rank": 2,
    "ssm.inner_size": 64,
}


def _layer_shapes(architecture: str, layer: int) -> dict[str, tuple[int, ...]]:
    hybrid = architecture == "qwen35"
    shapes = {"attn_norm": (HIDDEN,), "post_attention_norm" if hybrid else "ffn_norm": (HIDDEN,)}
    shapes |= {"ffn_gate": (WIDE, HIDDEN), "ffn_up": (WIDE, HIDDEN), "ffn_down": (HIDDEN, WIDE)}
    others = {}
    if hybrid and layer == 0:
        shapes |= {"attn_qkv": (192, HIDDEN), "attn_gate": (64, HIDDEN), "ssm_conv1d": (192, 4), "ssm_norm": (32,)}
        shapes |= {"ssm_alpha": (2, HIDDEN), "ssm_beta": (2, HIDDEN), "ssm_out": (HIDDEN, 64)}
        others = {"ssm_a": (2,), "ssm_dt.bias": (2,)}
    else:
        rows = {"attn_q": HEADS * HEAD_DIM * (1 + hybrid), "attn_k": KV_HEADS * HEAD_DIM, "attn_v": KV_HEADS * HEAD_DIM}
        shapes |= {name: (count, HIDDEN) for name, count in rows.items()} | {"attn_output": (HIDDEN, HEADS * HEAD_DIM)}
        if architecture == "qwen2":
            others = {f"{name}.bias": (count,) for name, count in rows.items()}
        if architecture in ("qwen3", "qwen35"):
            shapes |= {"attn_q_norm": (HEAD_DIM,), "attn_k_norm": (HEAD_DIM,)}
    return {f"{name}.weight": shape for name, shape in shapes.items()} | others
