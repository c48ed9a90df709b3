"""The tensors of a GGUF file and its shards, under transformers' names."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import gguf
import numpy as np
import torch
from numpy.typing import NDArray

from hub.core.errors import ModelError
from hub.models.gguf_config import needs_llama_cpp
from hub.tokenizer.gguf_header import GgufHeader, TensorEntry, cut_off, read_header

_SHARD = re.compile(r"(?P<stem>.+)-\d{5}-of-(?P<count>\d{5})(?P<suffix>\.gguf)", re.IGNORECASE)
_TENSOR = re.compile(r"(?:blk\.(?P<layer>\d+)\.)?(?P<module>\w+)\.(?P<kind>weight|bias)")
_OUTER_MODULES = {"token_embd": "model.embed_tokens", "output_norm": "model.norm", "output": "lm_head"}
_LAYER_MODULES = {
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj",
    "attn_q_norm": "self_attn.q_norm",
    "attn_k_norm": "self_attn.k_norm",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}


@dataclass(frozen=True)
class StoredTensor:
    """A tensor that stays in its file until transformers indexes it, so only one is ever held twice.

    With `head_dim`, each head's rows go from llama.cpp's order (0, n/2, 1, n/2 + 1, ...) back to their own.
    """

    path: Path
    entry: TensorEntry
    head_dim: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.entry.shape

    @property
    def stored_bytes(self) -> int:
        if self.entry.ggml_type not in gguf.GGML_QUANT_SIZES:
            raise needs_llama_cpp(f"holds tensors of the unknown type {self.entry.ggml_type}")
        block_length, block_bytes = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType(self.entry.ggml_type)]
        return math.prod(self.shape) // block_length * block_bytes

    def values(self) -> NDArray[np.float32]:
        kind = gguf.GGMLQuantizationType(self.entry.ggml_type)
        packed = np.fromfile(self.path, np.uint8, self.stored_bytes, offset=self.entry.start)
        try:
            values = gguf.dequantize(packed.reshape(*self.shape[:-1], -1), kind)
        except NotImplementedError as error:
            raise needs_llama_cpp(f"holds {kind.name} tensors") from error
        if self.head_dim:
            values = values.reshape(-1, self.head_dim // 2, 2, *self.shape[1:]).swapaxes(1, 2)
        return values.reshape(self.shape)

    def __getitem__(self, index: object) -> torch.Tensor:
        return torch.from_numpy(self.values())[index]  # type: ignore[index]


def read_shards(path: Path) -> list[GgufHeader]:
    """The header of each file of the model that `path` is part of. The first has the metadata."""
    header = read_header(path)
    count, name = header.metadata.get("split.count", 1), _SHARD.fullmatch(path.name)
    if count <= 1:
        return [header]
    if name is None:
        raise ModelError(f"{path.name} is one of {count} shards. Give them back names like x-00001-of-{count:05}.gguf.")
    files = [path.with_name(f"{name['stem']}-{n:05}-of-{name['count']}{name['suffix']}") for n in range(1, count + 1)]
    if absent := [file.name for file in files if not file.is_file()]:
        raise ModelError(f"The shard {absent[0]} is missing. Put all {count} of the model's files in one folder.")
    return [header if file == path else read_header(file) for file in files]


def stored_tensors(shards: list[GgufHeader]) -> dict[str, StoredTensor]:
    """Every tensor by its GGUF name, checked to lie within its file."""
    tensors = {name: StoredTensor(shard.path, entry) for shard in shards for name, entry in shard.tensors.items()}
    sizes = {shard.path: shard.path.stat().st_size for shard in shards}
    for tensor in tensors.values():
        if tensor.entry.start + tensor.stored_bytes > sizes[tensor.path]:
            raise cut_off(tensor.path)
    return tensors


def renamed(tensors: dict[str, StoredTensor], interleaved_head_dim: int | None) -> dict[str, StoredTensor]:
    """The tensors of a model shaped like Llama, as its state dict. One that has no place there is refused."""
    state = {}
    for name, tensor in tensors.items():
        parts = _TENSOR.fullmatch(name)
        module = parts and (_LAYER_MODULES if parts["layer"] else _OUTER_MODULES).get(parts["module"])
        if not parts or not module:
            raise needs_llama_cpp(f"has the tensor {name}")
        prefix = f"model.layers.{parts['layer']}." if parts["layer"] else ""
        head_dim = interleaved_head_dim if parts["module"] in ("attn_q", "attn_k") else None
        state[f"{prefix}{module}.{parts['kind']}"] = replace(tensor, head_dim=head_dim)
    return state
