"""Tries on the loaded model what the engine takes for granted, and what an unusual architecture may not bear out."""

import copy
import logging
from dataclasses import replace

from transformers import PreTrainedModel

from hub.engine.batch import Chunk
from hub.engine.model_runner import ModelRunner
from hub.models.cache_layers import new_cache
from hub.models.tensors import agrees

LENGTHS = (3, 17)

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
