"""Weights that are read from their files one by one, for a model that is quantized as it loads.

transformers maps the files instead. Every weight that it has quantized would then stay resident beside its small copy.
"""

import json
from pathlib import Path
from typing import Any

from safetensors import safe_open
from transformers import GenerationConfig, PreTrainedConfig
from transformers.utils import GENERATION_CONFIG_NAME, SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME

from hub.models.support import read_config


def unmapped_source(folder: Path, config: PreTrainedConfig) -> dict[str, Any]:
    """The arguments that tell `from_pretrained` where the weights are. There are none for an unusual layout."""
    files = _weight_files(folder)
    if not files or config.extra_files or getattr(config, "transformers_weights", None):
        return {}
    slices: dict[str, Any] = {}
    for file in files:
        mapped, read = (safe_open(file, framework="pt", backend=backend) for backend in ("mmap", "pread"))
        # Few rows of a token table are ever read, and Gemma 4's is larger than all of its layers.
        slices |= {name: (mapped if "embed_tokens" in name else read).get_slice(name) for name in read.offset_keys()}
    return {"pretrained_model_name_or_path": None, "state_dict": slices, "generation_config": _generation(folder)}


def _weight_files(folder: Path) -> list[Path]:
    whole, index = folder / SAFE_WEIGHTS_NAME, folder / SAFE_WEIGHTS_INDEX_NAME
    if whole.exists():
        return [whole]
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ()
    return [folder / name for name in sorted(set(shards))]


def _generation(folder: Path) -> GenerationConfig:
    if (folder / GENERATION_CONFIG_NAME).exists():
        return GenerationConfig.from_pretrained(folder)
    return GenerationConfig.from_model_config(read_config(folder))
