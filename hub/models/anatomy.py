"""Tells a model's parts apart by its structure, so that no family needs a table."""

from typing import Any

from torch import nn
from transformers import PreTrainedModel

from hub.models.compat import Conv1D


def towers(model: PreTrainedModel) -> dict[str, nn.Module]:
    """The largest modules that are no part of the language model: encoders and their projectors, by name."""
    decoder, head = model.get_decoder(), model.get_output_embeddings()
    found: dict[str, nn.Module] = {}

    def visit(module: nn.Module, prefix: str) -> None:
        for name, child in module.named_children() if module is not decoder else ():
            if any(inner is decoder or inner is head for inner in child.modules()):
                visit(child, f"{prefix}{name}.")
            elif next(child.parameters(), None) is not None:
                found[prefix + name] = child

    visit(model, "")
    return found


def linear_layers(model: PreTrainedModel) -> dict[str, nn.Linear]:
    """The layers that bitsandbytes replaces. An empty linear layer of its size stands for GPT-2's transposed kind."""
    return {
        name: nn.Linear(module.nx, module.nf, device="meta") if isinstance(module, Conv1D) else module
        for name, module in model.named_modules()
        if type(module) is nn.Linear or isinstance(module, Conv1D)
    }


def without_towers(model_class: type[PreTrainedModel]) -> type[PreTrainedModel]:
    """The class, but its towers are dropped while they are still empty, so that their weights are never read."""

    def __init__(self: Any, config: Any) -> None:
        model_class.__init__(self, config)
        for name, tower in towers(self).items():
            if isinstance(tower, PreTrainedModel) or not _embeds_tokens(tower):
                parent, _, attribute = name.rpartition(".")
                setattr(self.get_submodule(parent), attribute, None)

    # transformers finds a class's renamed weights and its abilities by its name and module.
    return type(model_class.__name__, (model_class,), {"__init__": __init__, "__module__": model_class.__module__})


def _embeds_tokens(projector: nn.Module) -> bool:
    """A projector with a vocabulary of its own, like Gemma 3n's, runs on every prompt."""
    return any(isinstance(module, nn.Embedding) for module in projector.modules())
