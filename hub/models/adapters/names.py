"""An adapter names modules as they were where it was trained: in another release, or in a class for the text alone."""

import re
from collections.abc import Callable
from dataclasses import replace

from peft import LoraConfig
from peft.utils.other import get_pattern_key
from torch import Tensor
from transformers import PreTrainedModel

from hub.models.anatomy import path_of
from hub.models.compat import weight_renamer

PEFT_PREFIX = "base_model.model."
Tensors = dict[str, Tensor]
_INSIDE_A_MODULE = re.compile(r"\.(?:lora_|base_layer\.|token_adapter\.|original_module\.|modules_to_save\.|[^.]*$).*")


def module_of(key: str) -> str:
    """The base's module that one of an adapter's tensors belongs to."""
    return _INSIDE_A_MODULE.sub("", key.removeprefix(PEFT_PREFIX), count=1)


def in_todays_names(config: LoraConfig, tensors: Tensors, model: PreTrainedModel) -> tuple[LoraConfig, Tensors]:
    rename = _renamer(model)
    saved = {key.removeprefix(PEFT_PREFIX): tensor for key, tensor in tensors.items()}
    renamed = {rename(key): tensor for key, tensor in saved.items()}
    if renamed.keys() != saved.keys():
        adapted = {module_of(key): module_of(rename(key)) for key in saved if ".lora_" in key}
        config = replace(
            config,
            # Its own choice may be a pattern of the old names.
            target_modules=config.target_modules if config.target_parameters else sorted(adapted.values()),
            exclude_modules=None,
            layers_to_transform=None,
            layers_pattern=None,
            rank_pattern=_repointed(config.rank_pattern or {}, adapted),
            alpha_pattern=_repointed(config.alpha_pattern or {}, adapted),
            modules_to_save=config.modules_to_save and [rename(f"{name}.")[:-1] for name in config.modules_to_save],
        )
    return config, {PEFT_PREFIX + key: tensor for key, tensor in renamed.items()}


def _repointed(patterns: dict[str, int], renamed: dict[str, str]) -> dict[str, int]:
    """A pattern is a regular expression for the old names. Each module that one matched is named first, so it wins."""
    matches = {new: get_pattern_key(list(patterns), old) for old, new in renamed.items()}
    return {name: patterns[key] for name, key in matches.items() if key in patterns} | patterns


def _renamer(model: PreTrainedModel) -> Callable[[str], str]:
    """A key goes to the first of its possible names whose module is in the model."""
    modules, as_transformers = {name for name, _ in model.named_modules()}, weight_renamer(model)
    decoder = path_of(model.get_decoder(), model)

    def rename(key: str) -> str:
        converted = as_transformers(key)
        names = (key, converted, f"{model.base_model_prefix}.{converted}", f"{decoder}.{key.removeprefix('model.')}")
        return next((name for name in names if module_of(name) in modules), key)

    return rename
