"""Which devices a load may use, and the type that suits them."""

import gc

import torch

from hub.core.errors import InvalidRequest
from hub.core.options import LoadOptions
from hub.models.jit_support import numba_failure
from hub.models.machine import gpu_names, native_bf16, trim_heap


def chosen_gpus(options: LoadOptions) -> list[str]:
    """The GPUs that `options.device` stands for; none means the CPU."""
    present = gpu_names()
    if unknown := set(options.max_memory) - {"cpu", *map(limit_key, present)}:
        raise InvalidRequest(f"--max-memory names GPU {min(unknown)}, which this machine lacks. Use cpu=SIZE.")
    if options.device in ("auto", "cpu"):
        return present if options.device == "auto" else []
    if chosen := [name for name in present if options.device in (name, name.partition(":")[0])]:
        return chosen
    choices = ", ".join(["auto", "cpu", *present])
    raise InvalidRequest(f"torch finds no device {options.device!r} on this machine. Choose from: {choices}.")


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
    for kind in {name.partition(":")[0] for name in gpu_names()}:
        getattr(torch, kind).empty_cache()
    trim_heap()


def _gpu_has_bf16(name: str) -> bool:
    if name == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    if name.startswith("xpu"):
        return torch.xpu.is_bf16_supported()
    return torch.cuda.get_device_capability(name)[0] >= 8
