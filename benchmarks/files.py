"""The models that are timed, as checkpoints and as GGUF. What is made here is kept in the user's cache directory."""

import shutil
from pathlib import Path

import torch
from platformdirs import user_cache_path
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from benchmarks.peer import running_peer
from hub.core.generators import drain
from hub.hf import fetch, parse_model
from tests import gguf_files
from tests.real_models import TEXT_MODEL

CACHE = user_cache_path("lenshub-bench")
PEER_FORMATS = {"none": "F16", "8bit": "Q8_0", "4bit": "Q4_0"}
LARGE = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 23,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 64,
}


def downloaded(name: str) -> Path:
    return drain(fetch(parse_model(name)))


def random_llama() -> Path:
    """1.5 billion random parameters, with SmolLM2's tokenizer, and an F16 copy in `gguf/`."""
    folder, partial, small = CACHE / "random-llama", CACHE / "random-llama.partial", downloaded(TEXT_MODEL)
    if not folder.exists():
        shutil.rmtree(partial, ignore_errors=True)
        with torch.device("meta"):
            model = LlamaForCausalLM(LlamaConfig.from_pretrained(small, **LARGE)).bfloat16()
        model.to_empty(device="cpu").tie_weights()
        generator = torch.Generator().manual_seed(0)
        for weight in model.parameters():
            weight.data.copy_(torch.randn(weight.shape, generator=generator) * 0.02 if weight.ndim > 1 else 1)
        model.save_pretrained(partial)
        AutoTokenizer.from_pretrained(small).save_pretrained(partial)
        gguf_files.convert(partial, partial / "gguf")
        partial.rename(folder)
    return folder


def as_gguf(f16: Path, name: str, quant: str) -> Path:
    """The F16 file in the format that llama.cpp is timed with at one of our precisions."""
    if quant == "none":
        return f16
    target = CACHE / f"{name}-{PEER_FORMATS[quant]}.gguf"
    if not target.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with running_peer() as peer:
            peer("quantize", f16, target.with_suffix(".partial"), PEER_FORMATS[quant])
        target.with_suffix(".partial").rename(target)
    return target
