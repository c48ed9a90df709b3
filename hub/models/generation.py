"""What a checkpoint's configuration says about generating with it."""

from transformers import GenerationConfig, PreTrainedTokenizerBase

from hub.core.request import Sampling
from hub.models.cache_sizing import cached_values
from hub.models.families import Family
from hub.models.gpus import device_memory
from hub.models.loaded import LoadedModel
from hub.output import Dialect

CACHE_SHARE = 0.15
MOST_CACHE_BYTES = 2 * 10**9


def end_ids(tokenizer: PreTrainedTokenizerBase, dialect: Dialect, *declared: int | list[int] | None) -> frozenset[int]:
    """Every end token that any of a model's files declares, and those with which it waits for a tool."""
    waiting = map(tokenizer.get_added_vocab().get, dialect.call_format.end_tokens)
    groups = (tokenizer.eos_token_id, *declared, *waiting)
    return frozenset(id_ for ids in groups for id_ in (ids if isinstance(ids, list) else [ids]) if id_ is not None)


def filled_in(asked: Sampling, config: GenerationConfig, family: Family, *, thinking: bool) -> Sampling:
    """`asked`, with the model's defaults wherever it is silent. `thinking` if the answer may begin with reasoning."""
    recommended = (thinking and family.thinking_sampling) or family.sampling
    if recommended and asked.temperature == 0:  # Its penalties are tuned for sampling, and would bend a greedy answer.
        recommended = Sampling(max_tokens=recommended.max_tokens)
    return asked.over(default_sampling(config, recommended))


def default_sampling(config: GenerationConfig, recommended: Sampling | None = None) -> Sampling:
    """The config's settings, over those that are `recommended` if it does not say whether to sample.

    A `top_k` of 1 is read as greedy by default, so that a temperature still has its effect.
    """
    if config.do_sample is not None or recommended is None:
        recommended = Sampling(temperature=1.0 if config.do_sample else 0.0)
    greedy = not recommended.temperature or config.top_k == 1
    stated = Sampling(
        temperature=0.0 if greedy else config.temperature and min(config.temperature, 2),
        top_p=config.top_p if config.top_k != 1 else None,
        top_k=config.top_k if config.top_k != 1 else None,
        min_p=config.min_p,
        repetition_penalty=config.repetition_penalty,
        max_tokens=config.max_new_tokens,
    )
    return stated.over(recommended)


def cache_bytes(loaded: LoadedModel, tokens: int) -> int:
    """The keys and values of a sequence that long."""
    return cached_values(loaded.model.config.get_text_config(), tokens) * loaded.model.dtype.itemsize


def default_cache_bytes(loaded: LoadedModel) -> int:
    """A share of what the weights leave free on their device."""
    return min(int(device_memory(str(loaded.device)).free * CACHE_SHARE), MOST_CACHE_BYTES)
