"""RecurrentGemma keeps a sequence's state on its modules, where the next sequence would find it."""

from collections.abc import Iterator
from contextlib import contextmanager

from transformers import Cache, PreTrainedModel


@contextmanager
def module_state(model: PreTrainedModel, cache: Cache) -> Iterator[None]:
    """For one pass, lend the modules the state that belongs to this cache. Other models have none."""
    layers = zip(model.model.layers, cache.layers, strict=True) if model.config.model_type == "recurrent_gemma" else ()
    pairs = [(layer.temporal_block, own) for layer, own in layers if hasattr(layer.temporal_block, "rg_lru")]
    for block, own in pairs:
        block.conv1d_state, block.rg_lru.recurrent_states = own.conv_states[0], own.recurrent_states[0]
    yield
    for block, own in pairs:
        own.conv_states[0], own.recurrent_states[0] = block.conv1d_state, block.rg_lru.recurrent_states
