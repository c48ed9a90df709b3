"""Weighing, placing and comparing a model's tensors."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

# The largest relative error. In 16 bits the reference is as rough as what it judges: it rounds after every operation.
TOLERANCE = {torch.float32: 2e-3, torch.float16: 0.05, torch.bfloat16: 0.2}


def storage_bytes(value: object) -> int:
    """The memory behind the tensors in a nest of containers and cache layers."""
    if isinstance(value, Tensor):
        return value.untyped_storage().nbytes()
    if isinstance(value, Mapping):
        return storage_bytes(list(value.values()))
    if isinstance(value, list | tuple):
        return sum(map(storage_bytes, value))
    return storage_bytes(vars(value)) if hasattr(value, "get_seq_length") else 0


def placed(value: Any, device: torch.device, dtype: torch.dtype) -> Any:
    """An input as a model of that type on that device takes it."""
    return value.to(device, dtype if value.is_floating_point() else None) if isinstance(value, Tensor) else value


def named_tensors(module: nn.Module) -> list[tuple[str, Tensor]]:
    return [*module.named_parameters(remove_duplicate=False), *module.named_buffers()]


def set_tensor(module: nn.Module, name: str, tensor: Tensor) -> None:
    path, _, attribute = name.rpartition(".")
    owner = module.get_submodule(path)
    is_parameter = isinstance(getattr(owner, attribute), nn.Parameter)
    setattr(owner, attribute, nn.Parameter(tensor, requires_grad=False) if is_parameter else tensor)


def agrees(ours: Tensor, expected: Tensor, dtype: torch.dtype) -> bool:
    """Whether two results differ by no more than computing in `dtype` explains."""
    return bool((ours.float() - expected.float()).norm() <= TOLERANCE[dtype] * expected.float().norm())
