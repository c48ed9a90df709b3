"""What a checkpoint's configuration says about generating with it."""

from transformers import GenerationConfig

from hub.core.request import Sampling
from hub.models.gpus import device_memory
from hub.models.loaded import LoadedModel
from hub.models.sizing import cached_values

CACHE_SHARE = 0.15
MOST_CACHE_BYTES = 2 * 10**9


def end_ids(loaded: LoadedModel) -> frozenset[int]:
    """Every end token that any of its files declares."""
    sources = (loaded.model.generation_config, loaded.model.config.get_text_config(), loaded.tokenizer)
    declared = [getattr(source, "eos_token_id", None) for source in sources]
    return frozenset(id_ for ids in declared for id_ in (ids if isinstance(ids, list) else [ids]) if id_ is not None)


def default_sampling(config: GenerationConfig) -> Sampling:
    """A `top_k` of 1 is read as greedy by default, so that a temperature still has its effect."""
    samples = config.do_sample and config.top_k != 1
    return Sampling(
        temperature=min(1.0 if config.temperature is None else config.temperature, 2) if samples else 0.0,
        top_p=config.top_p if config.top_k != 1 else None,
        top_k=config.top_k if config.top_k != 1 else None,
        min_p=config.min_p,
        repetition_penalty=config.repetition_penalty,
        max_tokens=config.max_new_tokens,
    )


def cache_bytes(loaded: LoadedModel, tokens: int) -> int:
    """The keys and values of a sequence that long."""
    return cached_values(loaded.model.config.get_text_config(), tokens) * loaded.model.dtype.itemsize


def default_cache_bytes(loaded: LoadedModel) -> int:
    """A share of what the weights leave free on their device."""
    return min(int(device_memory(str(loaded.device)).free * CACHE_SHARE), MOST_CACHE_BYTES)
