"""Spreads a model's modules over GPUs, the CPU and the disk."""

import copy
import math
from collections import Counter
from collections.abc import Mapping
from itertools import chain

import torch
from accelerate import infer_auto_device_map
from accelerate.utils import CustomDtype
from torch import nn
from transformers import PreTrainedModel

from hub.core.errors import OutOfMemory
from hub.core.options import LoadOptions
from hub.core.units import format_bytes
from hub.models.anatomy import towers
from hub.models.compat import unsplittable_modules
from hub.models.devices import chosen_gpus, limit_key
from hub.models.fit import USABLE_SHARE
from hub.models.gpus import device_memory
from hub.models.machine import host_memory
from hub.models.sizing import Packed

DeviceMap = dict[str, str]
"""The device of each module, by name: `cuda:0`, `cpu`, `disk` and so on."""

# accelerate's count of a quantized layer leaves out its scales, which add an eighth in 4-bit.
_SHARE_BESIDE_SCALES = 8 / 9


def weight_budgets(options: LoadOptions, cache_bytes: int) -> dict[str, float]:
    """The bytes of weights that each device may take, in the order in which they fill."""
    gpus = chosen_gpus(options)
    if len(gpus) == 1 and options.device != "auto" and not options.max_memory:
        return {gpus[0]: math.inf}  # Asking for its free memory would start CUDA, which ZeroGPU forbids.
    free = {name: device_memory(name).free for name in gpus}
    if "mps" not in free:
        free["cpu"] = host_memory().free
    computing = gpus or ["cpu"]
    cache = {name: cache_bytes / len(computing) for name in computing}
    return {
        name: max(0, min(size * USABLE_SHARE - cache.get(name, 0), options.max_memory.get(limit_key(name), math.inf)))
        for name, size in free.items()
    }


def plan_devices(
    skeleton: PreTrainedModel, weights_bytes: int, packed: Packed, dtype: torch.dtype, budgets: Mapping[str, float]
) -> DeviceMap:
    """One device if the model fits on one of the fastest kind, and otherwise accelerate's map."""
    fastest = [name for name in budgets if name != "cpu"] or ["cpu"]
    if whole := [name for name in fastest if weights_bytes <= budgets[name]]:
        return {"": whole[0]}
    # Towers stay whole on the first device: some read their own weights where accelerate cannot fetch them.
    first, language = fastest[0], copy.deepcopy(skeleton)
    pinned = towers(language)
    tower_bytes = dtype.itemsize * sum(weight.numel() for tower in pinned.values() for weight in tower.parameters())
    if tower_bytes > budgets[first]:
        raise OutOfMemory(
            f"This model's vision tower takes {format_bytes(tower_bytes)}, and {first} has "
            f"{format_bytes(budgets[first])} for weights. Allow it more memory, or use --text-only."
        )
    for name in pinned:
        language.set_submodule(name, nn.Identity())
    planned = _spread(language, packed, dtype, {**budgets, first: budgets[first] - tower_bytes})
    for name in pinned:
        planned = _single_out(name, planned, skeleton) | {name: first}
    return planned


def _spread(model: PreTrainedModel, packed: Packed, dtype: torch.dtype, budgets: Mapping[str, float]) -> DeviceMap:
    keys = {name: int(limit_key(name)) if ":" in name else name for name in budgets}
    share = _SHARE_BESIDE_SCALES if packed.layers else 1
    narrow = torch.int8 if packed.bits == 8 else CustomDtype.INT4
    planned = infer_auto_device_map(
        model,
        max_memory={keys[name]: int(size * share) for name, size in budgets.items()},
        no_split_module_classes=unsplittable_modules(model),
        dtype=dtype,
        special_dtypes={f"{name}.weight": narrow for name in packed.layers},
        offload_buffers=True,
    )
    names = {key: name for name, key in keys.items()}
    return {module: names.get(key, "disk") for module, key in planned.items()}


def _single_out(name: str, device_map: DeviceMap, model: nn.Module) -> DeviceMap:
    """The same placement, with each entry that holds the module `name` replaced by entries for its members."""
    steps, split = name.split("."), dict(device_map)
    for holder in (".".join(steps[:depth]) for depth in range(len(steps))):
        if device := split.pop(holder, None):
            module = model.get_submodule(holder)
            tensors = chain(module.named_parameters(recurse=False), module.named_buffers(recurse=False))
            split |= {f"{holder}.{member}".lstrip("."): device for member, _ in chain(module.named_children(), tensors)}
    return split


def main_device(device_map: DeviceMap) -> torch.device:
    """Where inputs go."""
    return torch.device(next((name for name in device_map.values() if name not in ("cpu", "disk")), "cpu"))


def bytes_by_device(model: PreTrainedModel, device_map: DeviceMap) -> dict[str, int]:
    sizes: Counter[str] = Counter()
    for name, tensor in chain(model.named_parameters(), model.named_buffers()):
        holders = [module for module in device_map if not module or f"{name}.".startswith(f"{module}.")]
        sizes[device_map[max(holders, key=len)] if holders else str(tensor.device)] += tensor.nbytes
    return dict(sizes)
