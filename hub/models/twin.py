"""A second model on the same weights."""

import copy
from itertools import chain

from torch import Tensor
from transformers import PreTrainedModel


def twin_of(model: PreTrainedModel) -> PreTrainedModel:
    """Its tree of modules is its own, so any of them can be replaced. The leaves and every tensor are shared."""
    shared: list[object] = []
    for module in model.modules():
        if next(module.children(), None) is None:
            shared.append(module)
        held = chain(module.parameters(recurse=False), module.buffers(recurse=False), vars(module).values())
        # accelerate's hooks hold the weights that are offloaded.
        shared += [item for item in held if isinstance(item, Tensor) or type(item).__module__ == "accelerate.hooks"]
    return copy.deepcopy(model, {id(item): item for item in shared})
