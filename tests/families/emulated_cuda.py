"""A GPU made of the CPU's memory. It computes real values, and refuses what CUDA refuses of tensors' whereabouts.

torch's own fake tensors have no values, so no answer could be compared under them.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

GPU = torch.device("cuda:0")

_FACTORIES = frozenset(
    getattr(torch, name)
    for name in ("arange", "empty", "eye", "full", "linspace", "ones", "rand", "randn", "tensor", "zeros")
)
_PLACED_AS_THE_FIRST = frozenset(
    ("__getitem__", "__setitem__", "copy_", "expand_as", "view_as", "reshape_as", "split", "tensor_split", "__set__")
) | {"_has_compatible_shallow_copy_type"}
"""Their other tensors may be on the CPU."""


def on_gpu(tensor):
    """The mark is on the storage, which views share."""
    return getattr(_storage(tensor), "on_gpu", False)


def _storage(tensor):
    """Gemma's masks are made under `vmap`, whose tensors wrap the real ones."""
    return torch.func.debug_unwrap(tensor).untyped_storage()


class EmulatedCuda(TorchFunctionMode):
    def __torch_function__(self, function, _types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name == "__get__":
            return _attribute(function, args[0])
        if name in ("to", "cpu", "cuda", "type_as"):
            return _moved(name, *args, **kwargs)
        if name in ("numpy", "__array__") and on_gpu(args[0]):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if kwargs.get("device") is not None:
            gpu = torch.device(kwargs["device"]).type == "cuda"
            result = function(*args, **kwargs | {"device": "cpu"} if gpu else kwargs)
            if isinstance(result, Tensor) and any(result is given for given in args):
                return _placed(result, gpu)
        else:
            gpu = function not in _FACTORIES and _computes_on_gpu(name, list(_tensors([args, list(kwargs.values())])))
            result = function(*args, **kwargs)
        for tensor in _tensors([result]) if gpu and name != "tolist" else ():
            _storage(tensor).on_gpu = True
        return result


def _attribute(getter, tensor):
    name = getter.__self__.__name__
    if name in ("device", "is_cuda", "is_cpu") and on_gpu(tensor):
        return {"device": GPU, "is_cuda": True, "is_cpu": False}[name]
    return getter(tensor)


def _computes_on_gpu(name, tensors):
    places = [on_gpu(tensor) for tensor in tensors]
    if all(places) or not any(places):
        return any(places)
    if name in _PLACED_AS_THE_FIRST:
        indexed = name == "__getitem__" or (name == "__setitem__" and any(places[1:-1]))
        strays = indexed and not places[0] and any(tensor.ndim for tensor in tensors[1:] if on_gpu(tensor))
    else:
        in_place = name.endswith("_") and (name.startswith("__i") or not name.endswith("__"))
        strays = (in_place and not places[0]) or any(tensor.ndim for tensor in tensors if not on_gpu(tensor))
    if strays:
        raise RuntimeError(f"Expected all tensors to be on the same device, but found cuda:0 and cpu in {name}")
    return places[0] or name not in _PLACED_AS_THE_FIRST


def _moved(name, tensor, *args, **kwargs):
    gpu, dtype = {"cpu": False, "cuda": True}.get(name, on_gpu(tensor)), tensor.dtype
    for target in (*args, kwargs.get("device"), kwargs.get("dtype")):
        if isinstance(target, Tensor):
            gpu, dtype = on_gpu(target), target.dtype
        elif isinstance(target, torch.dtype | type):
            dtype = target
        elif isinstance(target, torch.device | str):
            gpu = torch.device(target).type == "cuda"
    return _placed(tensor.to(dtype, copy=kwargs.get("copy", False) or gpu != on_gpu(tensor)), gpu, fresh=True)


def _placed(tensor, gpu, *, fresh=False):
    placed = tensor if fresh or gpu == on_gpu(tensor) else tensor.clone()
    _storage(placed).on_gpu = gpu
    return placed


def _tensors(values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)
