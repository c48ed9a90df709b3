"""A batch on the fused CPU kernels."""

from collections.abc import Iterator

import torch
from torch import Tensor
from transformers import PreTrainedModel

from hub.engine.batch import Batch, Chunk
from hub.engine.transformers_runner import TransformersRunner
from hub.kernels.decoder import FusedDecoder
from hub.kernels.jit.products import FEW_ROWS


class FusedRunner(TransformersRunner):
    """Short chunks share one kernel call, and each gets the very bits that it would alone.

    A longer chunk, or one with pictures, goes through the model's forward, where each layer is a kernel call.
    """

    dense_row_cost = 0.12

    def __init__(self, model: PreTrainedModel, decoder: FusedDecoder) -> None:
        super().__init__(model, torch.device("cpu"))
        self._decoder = decoder

    def groups(self, batch: Batch) -> Iterator[Batch]:
        group: Batch = []
        for chunk in filter(_is_short, batch):
            if sum(len(member.tokens) for member in (*group, chunk)) > FEW_ROWS:
                yield group
                group = []
            group.append(chunk)
        if group:
            yield group
        yield from ([chunk] for chunk in batch if not _is_short(chunk))

    def compute(self, group: Batch) -> list[Tensor]:
        if not _is_short(group[0]):
            return super().compute(group)
        # The exactness that each row's logits need, or `None` for a row that needs none.
        rows = [[None] * (len(chunk.tokens) - chunk.logits) + [chunk.exact] * chunk.logits for chunk in group]
        logits = self._decoder.decode(
            [chunk.tokens for chunk in group],
            [position for chunk in group for position in chunk.positions],
            [chunk.cache for chunk in group],
            [exact for row in rows for exact in row],
        )
        return list(logits.split([chunk.logits for chunk in group]))


def _is_short(chunk: Chunk) -> bool:
    return len(chunk.tokens) <= FEW_ROWS and not chunk.inputs
