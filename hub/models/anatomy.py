"""Tells a model's parts apart by its structure, so that no family needs a table."""

from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel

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


def path_of(member: nn.Module, model: nn.Module) -> str:
    return next(name for name, module in model.named_modules() if module is member)


def linear_layers(model: PreTrainedModel) -> dict[str, nn.Linear]:
    """The layers that bitsandbytes replaces. An empty linear layer of its size stands for GPT-2's transposed kind."""
    return {
        name: nn.Linear(module.nx, module.nf, device="meta") if isinstance(module, Conv1D) else module
        for name, module in model.named_modules()
        if type(module) is nn.Linear or isinstance(module, Conv1D)
    }


def without_towers(model_class: type[PreTrainedModel]) -> type[PreTrainedModel]:
    """A class to load with, so that the towers' weights are never read: they are dropped while they are still empty.

    Its models are of `model_class` itself, since transformers finds a model's renamed weights by its class's name.
    """

    class TextOnly(model_class):
        def __new__(cls, config: PreTrainedConfig) -> PreTrainedModel:
            model = model_class(config)
            for name, tower in towers(model).items():
                if isinstance(tower, PreTrainedModel) or not _embeds_tokens(tower):
                    parent, _, attribute = name.rpartition(".")
                    setattr(model.get_submodule(parent), attribute, None)
            return model

    return TextOnly


def _embeds_tokens(projector: nn.Module) -> bool:
    """A projector with a vocabulary of its own, like Gemma 3n's, runs on every prompt."""
    return any(isinstance(module, nn.Embedding) for module in projector.modules())
