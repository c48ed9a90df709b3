"""The models that we suggest: at least one of every family, and the default for this machine."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from hub.core.units import format_bytes
from hub.models.gpus import device_memory, gpu_names
from hub.models.machine import Memory, cpu_cores, host_memory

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
DEFAULTS = (
    CPU_DEFAULT,
    _suggest("Qwen/Qwen3.5-0.8B", "qwen3_5", "vision", 0.87, "Pictures, clips, reasoning and tools"),
    _suggest("Qwen/Qwen3-VL-2B-Instruct", "qwen3_vl", "vision", 2.1, "Pictures, clips, boxes and tools"),
    _suggest("Qwen/Qwen3-VL-4B-Instruct", "qwen3_vl", "vision", 4.4, "The same, for a 12 GB GPU"),
    _suggest("Qwen/Qwen3-VL-8B-Instruct", "qwen3_vl", "vision", 8.8, "The same, for a 24 GB GPU"),
)
"""Each is better than the last. All take pictures and clips, and none is gated."""

GPU_OCR = _suggest("PaddlePaddle/PaddleOCR-VL-1.5", "paddleocr_vl", "ocr", 0.96, "Text, tables, formulas and charts")
CPU_OCR = _suggest("ibm-granite/granite-docling-258M", "idefics3", "ocr", 0.258, "Whole pages, quick on a CPU")

SUGGESTIONS = (
    *DEFAULTS,
    _suggest("LiquidAI/LFM2.5-VL-450M", "lfm2_vl", "vision", 0.45, "LFM2-VL: pictures, made for a CPU"),
    _suggest("LiquidAI/LFM2.5-VL-1.6B", "lfm2_vl", "vision", 1.6, "LFM2-VL: the same, for a laptop"),
    _suggest("google/gemma-4-E2B-it", "gemma4", "vision", 5.1, "Gemma 4: pictures, reasoning and tools"),
    _suggest("google/gemma-4-E4B-it", "gemma4", "vision", 8.0, "Gemma 4: the same, for a 24 GB GPU"),
    _suggest("openbmb/MiniCPM-V-4.6", "minicpmv4_6", "vision", 1.3, "Large pictures in few tokens"),
    _suggest("Qwen/Qwen2.5-VL-3B-Instruct", "qwen2_5_vl", "vision", 3.8, "Pictures, clips and boxes"),
    # Only this revision holds the checkpoint in the form that transformers reads.
    _suggest("baidu/ERNIE-4.5-VL-28B-A3B-PT@refs/pr/11", "ernie4_5_vl_moe", "vision", 29, "Reasons about pictures"),
    GPU_OCR,
    CPU_OCR,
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
# Reading a picture takes time in proportion to the weights, and is shared out among the cores.
_PARAMETERS_A_CORE = 0.27e9
# Writing is bound by the memory's speed, which more cores do not raise.
_MOST_CPU_PARAMETERS = 2.5e9


def default_model(device: str = "auto") -> str:
    """The model to start with when none is named."""
    if gpus := gpu_names(device):
        return best_for_gpu(max(device_memory(name).free for name in gpus)).name
    return best_for_cpu(cpu_cores(), host_memory()).name


def default_ocr_model(device: str = "auto") -> str:
    """The model to read pages with when none is named. The better one looks at each element of a page apart."""
    free = max((device_memory(name).free for name in gpu_names(device)), default=0)
    return (GPU_OCR if free >= GPU_OCR.parameters * _BYTES_A_PARAMETER else CPU_OCR).name


def default_speech_model(device: str = "auto") -> str:
    """The most accurate Whisper that still transcribes many times faster than people speak."""
    if max((device_memory(name).total for name in gpu_names(device)), default=0) >= 10 * 10**9:
        return "openai/whisper-large-v3-turbo"
    roomy = gpu_names(device) or (cpu_cores() >= 4 and host_memory().total >= 8 * 10**9)
    return "openai/whisper-small" if roomy else "openai/whisper-base"


def best_for_gpu(free_bytes: int) -> Suggestion:
    """The best model that runs in 16 bits in that much memory."""
    return _best(free_bytes / _BYTES_A_PARAMETER)


def best_for_cpu(cores: int, memory: Memory) -> Suggestion:
    """The best model that such a machine holds, and that answers about a picture within seconds."""
    return _best(min(_held_in_ram(memory), cores * _PARAMETERS_A_CORE, _MOST_CPU_PARAMETERS))


def advice_on(default: str, device: str) -> dict[str, str]:
    """By the default's name: the next better model, if only its speed kept a CPU from starting with it."""
    better = next((above for model, above in pairwise(DEFAULTS) if model.name == default), None)
    if better is None or gpu_names(device) or better.parameters > _held_in_ram(host_memory()):
        return {}
    return {
        default: f"This model was chosen for its speed on this machine. {better.name} also fits (about "
        f"{format_bytes(2 * better.parameters)}), and answers better but more slowly. Pick it from the list of models."
    }


def _held_in_ram(memory: Memory) -> float:
    """Parameters. Half of the RAM is left to the machine's other programs."""
    return min(memory.total / 2, memory.free) / _BYTES_A_PARAMETER


def _best(parameters: float) -> Suggestion:
    return next((model for model in reversed(DEFAULTS) if model.parameters <= parameters), CPU_DEFAULT)
