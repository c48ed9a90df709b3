"""Tries on the loaded model what the engine takes for granted, and what an unusual architecture may not bear out."""

import copy
import logging
from dataclasses import replace

import torch
from transformers import PreTrainedModel

from hub.engine.batch import Chunk
from hub.engine.kv_cache import CacheSnapshot, copy_states
from hub.engine.model_runner import ModelRunner
from hub.models.cache_layers import new_cache
from hub.models.tensors import agrees

LENGTHS = (3, 17)
PIECES = (7, 4, 1)
"""A prefix, a few tokens that follow on from it, and the prompt's last."""

logger = logging.getLogger(__name__)


def batches_alike(runner: ModelRunner, model: PreTrainedModel) -> bool:
    """Whether padding leaves the logits as they are. Some models ignore the mask, or count positions themselves."""
    batch = [Chunk([length], length, new_cache(model.config)) for length in LENGTHS]
    try:
        for chunk in batch:
            runner.compute([Chunk(list(range(chunk.position)), 0, chunk.cache, logits=0)])
        alone = [runner.compute([replace(chunk, cache=copy.deepcopy(chunk.cache))])[0] for chunk in batch]
        together = runner.compute(batch)
    except Exception:
        logger.warning("This model cannot take several requests in one pass, so they take turns.", exc_info=True)
        return False
    return all(agrees(ours, expected, model.dtype) for ours, expected in zip(together, alone, strict=True))


@torch.inference_mode()
def resumes_alike(runner: ModelRunner, model: PreTrainedModel) -> bool:
    """Whether a prompt that is read in pieces, each from a snapshot of those before, gives the logits of one pass."""
    tokens = list(range(sum(PIECES)))
    cache, start = new_cache(model.config), 0
    try:
        (expected,) = runner.compute([Chunk(tokens, 0, new_cache(model.config), logits=sum(PIECES[1:]))])
        rows = []
        for count in PIECES:
            rows += runner.compute([Chunk(tokens[start : start + count], start, cache, logits=count if start else 0)])
            start += count
            snapshot, cache = CacheSnapshot.of(cache, {start: copy_states(cache)}), new_cache(model.config)
            snapshot.restore(cache, start)
    except Exception:
        logger.warning("This model cannot carry on from a cached prompt.", exc_info=True)
        return False
    return agrees(torch.cat(rows[1:]), expected, model.dtype)
