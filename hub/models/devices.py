"""Which devices a load may use, the type that suits them, and what it looks like when they are full."""

import gc
import re
from contextlib import AbstractContextManager, nullcontext

import torch

from hub.core.errors import InvalidRequest
from hub.core.options import LoadOptions
from hub.models.gpus import gpu_names, unusable_gpus
from hub.models.jit_support import numba_failure
from hub.models.machine import native_bf16, trim_heap

# Only the allocators of CUDA and XPU raise an error of their own. A CPU's and a Mac's raise a plain `RuntimeError`.
_OUT_OF_MEMORY = re.compile(
    r"can(?:'t|not) allocate memory|(?:out of|not enough|insufficient) memory|invalid buffer size|_ALLOC_FAILED",
    re.IGNORECASE,
)


def chosen_gpus(options: LoadOptions) -> list[str]:
    """The GPUs that `options.device` stands for. Without any, or with only unusable ones, it is the CPU."""
    chosen = gpu_names(options.device)
    if not chosen and unusable_gpus(options.device):
        return []
    if not chosen and options.device not in ("auto", "cpu"):
        choices = ", ".join(["auto", "cpu", *gpu_names()])
        raise InvalidRequest(f"torch finds no device {options.device!r} on this machine. Choose from: {choices}.")
    if (limited := set(options.max_memory) - {"cpu"}) and (unknown := limited - set(map(limit_key, gpu_names()))):
        raise InvalidRequest(f"--max-memory names GPU {min(unknown)}, which this machine lacks. Use cpu=SIZE.")
    return chosen


def made_current(name: str) -> AbstractContextManager[object]:
    """Libraries that name no card use the current one, and would otherwise make a context on the first."""
    kind, _, index = name.partition(":")
    # The first is current already, and ZeroGPU forbids the switch.
    return nullcontext() if index in ("", "0") or not gpu_names(name) else getattr(torch, kind).device(name)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError | OSError) and bool(_OUT_OF_MEMORY.search(str(error)))


def limit_key(device: str) -> str:
    """How `LoadOptions.max_memory` names a device."""
    return "0" if device == "mps" else device.rpartition(":")[2]


def weight_dtype(options: LoadOptions) -> torch.dtype:
    """The type of the weights that are not quantized. The checkpoint's own plays no part."""
    if options.dtype != "auto":
        return getattr(torch, options.dtype)
    if gpus := chosen_gpus(options):
        return torch.bfloat16 if all(map(_gpu_has_bf16, gpus)) else torch.float16
    # The fused kernels read bfloat16 weights on any CPU, and compute in float32 where that is quicker.
    return torch.bfloat16 if native_bf16() or (options.fused and not numba_failure()) else torch.float32


def cache_dtype(options: LoadOptions) -> torch.dtype:
    """The widest type that keys and values may take."""
    return weight_dtype(options) if chosen_gpus(options) or native_bf16() else torch.float32


def release_memory() -> None:
    """Give the system back the memory of models that nothing refers to any more."""
    gc.collect()
    for name in gpu_names():
        backend = getattr(torch, name.partition(":")[0])
        if name == "mps" or backend.memory_reserved(name):
            with made_current(name):
                backend.empty_cache()
    trim_heap()


def _gpu_has_bf16(name: str) -> bool:
    if name == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    if name.startswith("xpu"):
        return torch.xpu.is_bf16_supported()
    return torch.cuda.get_device_capability(name)[0] >= 8
