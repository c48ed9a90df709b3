"""A model in memory, with what is needed to feed it."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase, ProcessorMixin


@dataclass(frozen=True)
class LoadedModel:
    """`processor` is `None` for a text model, and for a vision model loaded without its tower.

    `family` is the type that it was published as, which is not the config's where another's class runs it.
    `base_model` names the model that it adapts, if it is an adapter.
    """

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    processor: ProcessorMixin | None
    chat_template: str | None
    precision: str
    placement: Mapping[str, int]
    device: torch.device
    notices: tuple[str, ...] = ()
    family: str = ""
    base_model: str = ""
