"""peft puts an adapter on a base that has shapes and no weights. So it is checked before those are downloaded."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pickle import UnpicklingError
from typing import Any

import torch
from peft import LoraConfig, NoMatchingPeftModuleError, PeftModel, load_peft_weights, set_peft_model_state_dict
from peft.tuners import lora
from peft.tuners.tuners_utils import BaseTunerLayer
from peft.utils.other import AuxiliaryTrainingWrapper, ModulesToSaveWrapper
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import PreTrainedModel

from hub.core.errors import ModelError
from hub.core.options import LoadOptions
from hub.hf.adapters import Adapter
from hub.hf.selection import Snapshot, weight_files
from hub.models.adapters.names import Tensors, in_todays_names, module_of
from hub.models.anatomy import path_of, towers
from hub.models.checkpoint import read_checkpoint
from hub.models.compat import Conv1D
from hub.models.devices import weight_dtype
from hub.models.tensors import named_tensors, set_tensor

NAME = "default"
"""What peft calls a model's one adapter."""
_FOR_READING = {"init_lora_weights": False, "inference_mode": True}
_NOT_READ = ("megatron_config", "task_type", "eva_config", "runtime_config")
"""With Megatron's settings, peft would import whatever module the adapter names. The others have no bearing on its
answers, and peft refuses values of them that its other releases saved."""
_MISMATCH = re.compile(r"size mismatch for (\S+): .*?Size\(\[(.*?)\]\).*?Size\(\[(.*?)\]\)")


@dataclass(frozen=True)
class Tuning:
    """What an adapter does to its base.

    Attributes:
        modules: Those that it changes, by name, as peft has them. Only the adapter's own tensors are `is_saved`.
        vocabulary: The rows of its table of tokens.
        nbytes: About what it adds to its base in memory.
    """

    adapter: Adapter
    base: Snapshot
    modules: dict[str, nn.Module]
    vocabulary: int
    nbytes: int

    @property
    def notices(self) -> tuple[str, ...]:
        """A newer peft's variant of LoRA may have the very same tensors, and compute something else with them."""
        known = {field.name for field in fields(LoraConfig)}
        unknown = [name for name, value in self.adapter.config.items() if value and name not in known]
        if not unknown:
            return ()
        return (
            f"The adapter's config sets {', '.join(unknown)[:200]}, which this release of peft does not know, so it "
            "runs without. If it answers worse than in training, merge it where it was trained, and name the result.",
        )


def is_saved(tensor: Tensor) -> bool:
    return not tensor.is_meta and set(tensor.stride()) != {0}


def keeps_weights(tuned: nn.Module) -> bool:
    """It is a linear layer whose change can be computed beside the base's weights."""
    stock = tuned.get_base_layer() if isinstance(tuned, lora.Linear) else tuned
    return isinstance(stock, nn.Linear | Conv1D) and not is_saved(stock.weight)


def read_tuning(adapter: Adapter, base: Snapshot, options: LoadOptions) -> Tuning:
    """Needs the adapter's weights and the base's config. One that does not fit the other raises `ModelError`."""
    with adapter.about_base():
        model = read_checkpoint(base.folder, replace(options, text_only=False)).skeleton()
    in_towers, tensors = tuple(f"{name}." for name in towers(model)), _tensors(adapter)
    with _fitting(adapter):
        settings = {name: value for name, value in adapter.config.items() if name not in _NOT_READ}
        config = LoraConfig.from_peft_type(**settings | _FOR_READING)
        config, tensors = in_todays_names(config, tensors, model)
        resized = _resize(model, config, tensors)
        tables = model.get_input_embeddings(), model.get_output_embeddings()
        tied = any(path_of(tables[1], model) in name for name in model.all_tied_weights_keys)
        with torch.device("meta"):
            tuned = PeftModel(model, config)
        _stand_in_for_base(model)
        report = set_peft_model_state_dict(tuned, tensors, low_cpu_mem_usage=True)
    if spare := sorted(set(map(module_of, report.unexpected_keys)) - _dispensable(model, tensors)):
        raise _another_shape(adapter, f"it changes {spare[0]}, which the base lacks")
    unsaved = {module_of(key) for key in report.missing_keys if ".lora_" in key}
    if lacking := sorted(name for name in unsaved if not name.startswith(in_towers)):
        raise _another_shape(adapter, f"it has nothing for the base's {lacking[0]}")
    if tied:
        _share_saved_table(*tables)
    modules = {name: module for name, module in _changed(model, "", resized) if name not in unsaved}
    values = sum(_own_values(module, is_head=module is model.get_output_embeddings()) for module in modules.values())
    vocabulary = model.config.get_text_config().vocab_size
    return Tuning(adapter, base, modules, vocabulary, values * weight_dtype(options).itemsize)


def _tensors(adapter: Adapter) -> Tensors:
    (file,) = weight_files(Snapshot.of_folder(adapter.ref, adapter.folder))  # Or peft would look for it on the Hub.
    advice = "Save or copy it again." if adapter.ref.is_local else "Remove it, and download it again."
    try:
        tensors = load_peft_weights(str(adapter.folder), device="cpu")
    except (SafetensorError, UnpicklingError, EOFError, RuntimeError, OSError) as error:
        raise ModelError(f"The {file} of {adapter.ref} is damaged or cut off. {advice}") from error
    if not isinstance(tensors, dict) or not all(map(torch.is_tensor, tensors.values())):
        raise ModelError(f"The {file} of {adapter.ref} holds more than weights. Save it with `save_pretrained()`.")
    if not tensors or not all(map(torch.numel, tensors.values())):
        raise ModelError(f"The {file} of {adapter.ref} is empty. Save it again, with all its shards gathered.")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ModelError(
            f"The weights of {adapter.ref} are not finite: its training diverged. Try an earlier checkpoint."
        )
    return tensors


def _dispensable(model: nn.Module, tensors: Tensors) -> set[str]:
    """Modules with tensors that peft has no use for: tables saved twice over, and layers that training never ran."""
    wrapped = {name for name, module in model.named_modules() if isinstance(module, AuxiliaryTrainingWrapper)}
    return wrapped | {module_of(key) for key, up in tensors.items() if key.endswith(".lora_B.weight") and not up.any()}


def _resize(model: PreTrainedModel, config: LoraConfig, tensors: Tensors) -> set[str]:
    """Give the model the vocabulary that the adapter was trained with. Returns the modules that this changes."""
    tables = [path_of(table, model) for table in (model.get_input_embeddings(), model.get_output_embeddings())]
    whole = {key: tensor for key, tensor in tensors.items() if key.endswith(".weight") and ".lora_" not in key}
    saved = [len(tensor) for key, tensor in whole.items() if module_of(key) in tables]
    trained = config.trainable_token_indices or []
    tokens = [token for group in trained.values() for token in group] if isinstance(trained, dict) else trained
    rows = model.get_input_embeddings().num_embeddings
    wanted = max(saved or [rows, *(token + 1 for token in tokens)])
    if wanted == rows:
        return set()
    before = {name: weight.shape for name, weight in model.named_parameters(remove_duplicate=False)}
    model.resize_token_embeddings(wanted, mean_resizing=False)
    after = model.named_parameters(remove_duplicate=False)
    return {module_of(name) for name, weight in after if weight.shape != before.get(name)}


def _stand_in_for_base(model: nn.Module) -> None:
    """peft moves what it loads to the device of the layer that it adapts. So those get one value, seen many times."""
    for layer in [module for module in model.modules() if isinstance(module, BaseTunerLayer)]:
        for name, tensor in named_tensors(layer):
            if tensor.ndim and "lora_" not in name:
                set_tensor(layer, name, torch.zeros(()).expand(tensor.shape))


def _share_saved_table(*tables: Any) -> None:
    """peft loads a table into the base's own, and so into the head that is tied to it."""
    if saved := [table.weight for table in tables if is_saved(table.weight)]:
        for table in tables:
            table.weight = saved[-1]


def _changed(parent: nn.Module, prefix: str, resized: set[str]) -> Iterator[tuple[str, nn.Module]]:
    for name, child in parent.named_children():
        wrapped = isinstance(child, BaseTunerLayer | AuxiliaryTrainingWrapper)
        if wrapped or prefix + name in resized or any(map(is_saved, child.parameters(recurse=False))):
            yield prefix + name, child
        if not wrapped:
            yield from _changed(child, f"{prefix}{name}.", resized)


def _own_values(module: nn.Module, *, is_head: bool) -> int:
    """A module that is merged has a copy of the base's weights too."""
    unmerged = isinstance(module, ModulesToSaveWrapper) or (keeps_weights(module) and not is_head)
    return sum(weight.numel() for weight in module.parameters() if is_saved(weight) or not unmerged)


@contextmanager
def _fitting(adapter: Adapter) -> Iterator[None]:
    """peft's warnings are for those who train: of tied tables, and of settings from its other releases."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except NoMatchingPeftModuleError as error:
        raise _another_shape(adapter, "it changes none of the base's modules") from error
    except KeyError as error:
        raise _another_shape(adapter, f"it has nothing for the base's {module_of(error.args[0])}") from error
    except (RuntimeError, ValueError, TypeError, AttributeError, re.error) as error:
        cause = " ".join(str(error).split())
        if sizes := _MISMATCH.search(cause):
            saved, wanted = (size.replace(", ", " x ") for size in sizes.groups()[1:])
            raise _another_shape(adapter, f"for {module_of(sizes[1])} it has {saved} values, not {wanted}") from error
        raise ModelError(
            f"peft cannot put {adapter.ref} on {adapter.base} ({cause[:300]}). {adapter.how_to_rebase}"
        ) from error


def _another_shape(adapter: Adapter, evidence: str) -> ModelError:
    cause = f"{adapter.ref} was trained on a model of another shape than {adapter.base}"
    return ModelError(f"{cause}: {evidence}. {adapter.how_to_rebase}")
