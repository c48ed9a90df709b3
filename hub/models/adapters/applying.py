"""Puts an adapter's changes in a twin of its base.

A linear layer keeps the base's weights and gains a low-rank term. Any other module, such as a table of tokens, the
output head or a mixture's experts, is replaced by a copy with the change merged in.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

import torch
from accelerate.hooks import AlignDevicesHook, add_hook_to_module
from accelerate.utils import align_module_device
from peft.tuners import lora
from peft.tuners.tuners_utils import BaseTunerLayer
from peft.utils.integrations import dequantize_module_weight
from peft.utils.other import ModulesToSaveWrapper, TrainableTokensWrapper
from torch import Tensor, nn

from hub.models.adapters.layer import LoraLinear
from hub.models.adapters.reading import NAME, Tuning, is_saved, keeps_weights
from hub.models.compat import Conv1D
from hub.models.loaded import LoadedModel
from hub.models.tensors import named_tensors, set_tensor


@torch.no_grad()
def apply(tuning: Tuning, twin: LoadedModel, dtype: torch.dtype) -> Counter[str]:
    """Returns the bytes that it added, by device. `dtype` is that of the base's unquantized weights."""
    model, added = twin.model, Counter[str]()
    bases, head = dict(model.named_modules()), model.get_output_embeddings()
    fresh: list[Tensor] = []
    for name, tuned in tuning.modules.items():
        if (base := bases.get(name)) is None:  # It is in a tower that --text-only left out.
            continue
        device = _device_of(base, twin.device)
        if base is not head and keeps_weights(tuned):
            new: nn.Module = _low_rank(tuned, base, device, dtype)
            fresh += new.buffers(recurse=False)
        elif _is_stock(tuned) and next(tuned.children(), None) is not None:
            fresh += _set_own_tensors(tuned, new := base, device)
        else:
            new = _placed(_merged(tuned, base), base, device, dtype)
            if len(twin.placement) > 1:
                add_hook_to_module(new, AlignDevicesHook(device, io_same_device=True))
            fresh += chain(new.parameters(), new.buffers())
        model.set_submodule(name, new)
    model.config.get_text_config().vocab_size = tuning.vocabulary
    _tie_if_equal(model.get_input_embeddings(), model.get_output_embeddings(), fresh)
    for tensor in {tensor.data_ptr(): tensor for tensor in fresh}.values():
        added[str(tensor.device)] += tensor.nbytes
    return added


def _is_stock(module: nn.Module) -> bool:
    return not isinstance(module, BaseTunerLayer | ModulesToSaveWrapper | TrainableTokensWrapper)


def _device_of(base: nn.Module, main: torch.device) -> torch.device:
    """Where it computes. Offloaded weights are brought to the main device for that."""
    device = next((tensor.device for tensor in chain(base.parameters(), base.buffers())), main)
    return main if device.type == "meta" else device


def _low_rank(tuned: Any, base: nn.Module, device: torch.device, dtype: torch.dtype) -> LoraLinear:
    stock = tuned.get_base_layer() if isinstance(tuned, lora.Linear) else tuned
    rows, columns = (stock.nf, stock.nx) if isinstance(stock, Conv1D) else stock.weight.shape
    down, up, gain, offsets = torch.empty(0, columns), torch.empty(rows, 0), None, []
    bias = None if stock.bias is None else _floats(base, "bias")
    if bias is not None and is_saved(stock.bias):
        offsets.append(stock.bias - bias)
    if tuned is not stock:
        scaling, raising = tuned.scaling[NAME], tuned.lora_B[NAME]
        down, up = tuned.lora_A[NAME].weight.float(), raising.weight.float() * scaling
        if raising.bias is not None:
            offsets.append(raising.bias.float() * scaling)
        if tuned.use_dora[NAME]:
            weight = _floats(base, "weight")
            lengths = (weight.T if isinstance(base, Conv1D) else weight).addmm(up, down).norm(dim=1)
            gain = tuned.lora_magnitude_vector[NAME].weight / lengths
            up *= gain[:, None]
            if bias is not None:  # DoRA does not scale it.
                offsets.append((1 - gain) * bias)
    offset = torch.stack(offsets).sum(0) if offsets else None
    down, up = (matrix.to(device, dtype, copy=True) for matrix in (down, up))
    return LoraLinear(base, down, up, *(None if row is None else row.float().to(device) for row in (gain, offset)))


def _merged(tuned: Any, base: nn.Module) -> nn.Module:
    """peft merges in float32, into tensors that the base does not share."""
    layer = tuned.token_adapter if isinstance(tuned, TrainableTokensWrapper) else tuned
    if isinstance(tuned, ModulesToSaveWrapper):
        stock = tuned.modules_to_save[NAME]
    else:
        stock = layer.get_base_layer() if isinstance(layer, BaseTunerLayer) else layer
    for name, tensor in named_tensors(stock):
        if not is_saved(tensor):
            set_tensor(stock, name, _with_rows(_floats(base, name), tensor.shape))
        elif isinstance(layer, BaseTunerLayer):
            set_tensor(stock, name, tensor.to(torch.float32, copy=True))
    while isinstance(layer, BaseTunerLayer):  # A module has one for each of its parameters that is adapted.
        layer.merge()
        layer = layer.base_layer
    return stock


def _placed(stock: nn.Module, base: nn.Module, device: torch.device, dtype: torch.dtype) -> nn.Module:
    """What the base keeps in float32 stays so. The copies let go of the adapter's file, which may be saved anew."""
    wide = {name for name, tensor in named_tensors(base) if tensor.dtype == torch.float32}
    for name, tensor in named_tensors(stock):
        kind = tensor.dtype if not tensor.is_floating_point() else torch.float32 if name in wide else dtype
        set_tensor(stock, name, tensor.to(device, kind, copy=True))
    return stock.eval()


def _set_own_tensors(tuned: nn.Module, base: nn.Module, device: torch.device) -> Iterator[Tensor]:
    """Of a module with members, which stay as they are."""
    for name, tensor in tuned.named_parameters(recurse=False):
        if is_saved(tensor):
            set_tensor(base, name, tensor.to(device, getattr(base, name).dtype, copy=True))
            yield getattr(base, name)


def _floats(base: nn.Module, name: str) -> Tensor:
    """A float32 copy on the CPU, however and wherever the base keeps it."""
    path, _, attribute = name.rpartition(".")
    owner: Any = base.get_submodule(path)
    if attribute == "weight" and getattr(getattr(owner, "quant_state", None), "packing_format_for_cpu", False):
        # bitsandbytes has repacked these 4-bit weights for this CPU, and only the layer's own forward reads them now.
        return (owner(torch.eye(owner.in_features)) - owner(torch.zeros(1, owner.in_features))).T
    with align_module_device(owner):
        tensor = dequantize_module_weight(owner) if attribute == "weight" else getattr(owner, attribute)
        return tensor.to("cpu", torch.float32 if tensor.is_floating_point() else tensor.dtype, copy=True)


def _with_rows(table: Tensor, shape: torch.Size) -> Tensor:
    """New tokens that the adapter saved nothing for get the mean of the others, as transformers gives them."""
    if table.shape == shape:
        return table
    return torch.cat([table, table.mean(0, keepdim=True).expand(max(0, shape[0] - len(table)), *shape[1:])])[: shape[0]]


def _tie_if_equal(embedding: nn.Module, head: nn.Module, fresh: list[Tensor]) -> None:
    """peft saves a tied table twice."""
    own = set(map(id, fresh))
    tables = [table for table in (*embedding.parameters(), *head.parameters()) if id(table) in own]
    if len(tables) == 2 and tables[0].device == tables[1].device and torch.equal(*tables):
        tables[1].data = tables[0].data
