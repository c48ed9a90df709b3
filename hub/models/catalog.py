"""The models that we suggest: at least one of every family, and the default for this machine."""

from dataclasses import dataclass
from typing import Literal

from hub.models.machine import gpu_memory

Kind = Literal["text", "vision", "ocr"]


@dataclass(frozen=True)
class Suggestion:
    """`family` is the config's `model_type`; `parameters` is rounded."""

    name: str
    family: str
    kind: Kind
    parameters: int
    note: str
    gated: bool = False


def _suggest(name: str, family: str, kind: Kind, billions: float, note: str, *, gated: bool = False) -> Suggestion:
    return Suggestion(name, family, kind, round(billions * 1e9), note, gated)


CPU_DEFAULT = _suggest(
    "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", "smolvlm", "vision", 0.256, "Pictures and clips, quick on a CPU"
)
_GPU_DEFAULTS = (
    _suggest("Qwen/Qwen3-VL-2B-Instruct", "qwen3_vl", "vision", 2.1, "Pictures, clips, boxes and tools"),
    _suggest("Qwen/Qwen3-VL-4B-Instruct", "qwen3_vl", "vision", 4.4, "The same, for a 12 GB GPU"),
    _suggest("Qwen/Qwen3-VL-8B-Instruct", "qwen3_vl", "vision", 8.8, "The same, for a 24 GB GPU"),
)
SUGGESTIONS = (
    CPU_DEFAULT,
    _suggest("Qwen/Qwen3.5-0.8B", "qwen3_5", "vision", 0.87, "Pictures, clips, reasoning and tools"),
    _suggest("openbmb/MiniCPM-V-4.6", "minicpmv4_6", "vision", 1.3, "Large pictures in few tokens"),
    *_GPU_DEFAULTS,
    _suggest("Qwen/Qwen2.5-VL-3B-Instruct", "qwen2_5_vl", "vision", 3.8, "Pictures, clips and boxes"),
    # Only this revision holds the checkpoint in the form that transformers reads.
    _suggest("baidu/ERNIE-4.5-VL-28B-A3B-PT@refs/pr/11", "ernie4_5_vl_moe", "vision", 29, "Reasons about pictures"),
    _suggest("PaddlePaddle/PaddleOCR-VL-1.5", "paddleocr_vl", "ocr", 0.96, "Text, tables, formulas and charts"),
    _suggest("HuggingFaceTB/SmolLM2-135M-Instruct", "llama", "text", 0.135, "The quickest on a CPU"),
    _suggest("baidu/ERNIE-4.5-0.3B-PT", "ernie4_5", "text", 0.36, "Chinese and English"),
    _suggest("openbmb/MiniCPM4-0.5B", "minicpm", "text", 0.43, "Chinese and English"),
    _suggest("Qwen/Qwen2.5-0.5B-Instruct", "qwen2", "text", 0.49, "Many languages, and tools"),
    _suggest("Qwen/Qwen3-0.6B", "qwen3", "text", 0.6, "Reasoning and tools"),
    _suggest("meta-llama/Llama-3.2-1B-Instruct", "llama", "text", 1.2, "Llama 3, with tools", gated=True),
    _suggest("meta-llama/Llama-2-7b-chat-hf", "llama", "text", 6.7, "Llama 2", gated=True),
    _suggest("baidu/ERNIE-4.5-21B-A3B-PT", "ernie4_5_moe", "text", 22, "A mixture of experts"),
)

# Sixteen bits a weight, and a quarter as much again for the cache and the pictures.
_BYTES_A_PARAMETER = 2.5


def default_model(device: str = "auto") -> str:
    """The model to start with when none is named."""
    gpus = {} if device in ("cpu", "npu") else gpu_memory()
    free = [memory.free for name, memory in gpus.items() if device == "auto" or name.startswith(device)]
    return best_for_gpu(max(free, default=0)).name


def best_for_gpu(free_bytes: int) -> Suggestion:
    """The best model for pictures and clips that runs in 16 bits on a GPU with that much memory."""
    fitting = [model for model in _GPU_DEFAULTS if model.parameters * _BYTES_A_PARAMETER <= free_bytes]
    return fitting[-1] if fitting else CPU_DEFAULT
