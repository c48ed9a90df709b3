"""A run of described layers, and the memory that the kernel needs to compute them."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from hub.kernels.jit.blocks import Angles, Attention, Experts, Norm, Pass, Past, Projected, Scratch
from hub.kernels.jit.products import FEW_ROWS
from hub.kernels.jit.records import Rows, pack
from hub.kernels.jit.self_attention import SPAN
from hub.kernels.layers import NO_NORM, Layer, Parts
from hub.kernels.modules import ComputeContext, rows_of
from hub.kernels.weights import address

NO_ROWS = Rows(0, 0, 0)


class Stack:
    def __init__(self, parts: Parts, layers: list[Layer], context: ComputeContext) -> None:
        self.layers = layers
        self.context = context
        self._parts = parts
        blocks = parts.blocks(layers)
        self._blocks = np.frombuffer(b"".join(blocks), np.uint8)
        self._offsets = [0, *accumulate(map(len, blocks))]
        self._depths = [0, *accumulate(map(len, layers))]
        attentions = [layer[0].mixer for layer in layers if isinstance(layer[0].mixer, Attention)]
        self._partial_floats = max((shape.heads * (shape.head_dim + 1) for shape in attentions), default=0)
        self._causal = all(shape.causal for shape in attentions)
        self._memory, self._order = torch.empty(0), torch.empty(0)
        self._work: Scratch | None = None

    def prefers_torch(self, hidden: Tensor) -> bool:
        return self.context.prefers_torch(hidden) and not self.layers[0][0].output.tiled

    def run(
        self,
        span: range,
        hidden: Tensor,
        counts: Sequence[int],
        pasts: Sequence[Past],
        angles: Sequence[Tensor],
        layer_inputs: Rows = NO_ROWS,
        last: Norm = NO_NORM,
    ) -> None:
        """Take float32 `hidden` through a span of the layers, in place.

        Args:
            counts: How many of its rows belong to each sequence.
            pasts: One for each layer and sequence, layer by layer. They are written past their lengths.
            angles: For each kind of layer, the rows' cosines and sines as `[2, rows, width]`.
            last: A norm to end with.
        """
        records, starts = np.array(pasts, np.int64), np.array([0, *accumulate(counts)], np.int64)
        tables = np.frombuffer(pack(tuple(Angles(rows_of(t[0]), rows_of(t[1]), t.shape[2]) for t in angles)), np.uint8)
        stepwise = self._causal and len(hidden) <= FEW_ROWS
        spans = (max(past.length for past in pasts) + len(hidden)) // SPAN + 1 if stepwise else 0
        partials = torch.empty(len(hidden) * spans * self._partial_floats)
        job = Pass(
            blocks=self._blocks.ctypes.data + self._offsets[span.start],
            depth=self._depths[span.stop] - self._depths[span.start],
            hidden=rows_of(hidden),
            width=self._parts.width,
            sequences=len(counts),
            starts=starts.ctypes.data,
            pasts=records.ctypes.data,
            angles=tables.ctypes.data,
            layer_inputs=layer_inputs,
            work=self._scratch(len(hidden)),
            stepwise=int(stepwise),
            partials=address(partials),
            spans=spans,
            final_norm=last,
        )
        self.context.run(job)

    def _scratch(self, height: int) -> Scratch:
        """It is kept between calls, which spares each of them the faults of fresh pages."""
        if self._work is None or self._work.normed.height != height:
            # An odd number of cache lines, so that neighbouring rows do not evict each other.
            shapes = [(height * rows, 16 * (width // 16 + 1 | 1)) for rows, width in self._shapes]
            sizes = [rows * stride for rows, stride in shapes]
            if len(self._memory) < sum(sizes):
                self._memory = torch.empty(sum(sizes))
                self._order = torch.empty(2 * shapes[-1][0] + self._shapes[4][1] + 1, dtype=torch.int64)
            starts = accumulate(sizes, initial=0)
            normed, *inputs, mixed, routed, raised = (
                Rows(address(self._memory) + 4 * start, stride, rows)
                for start, (rows, stride) in zip(starts, shapes, strict=False)
            )
            projected, lowered = Projected(*inputs[:4]), Projected(*inputs[4:])
            self._work = Scratch(normed, projected, lowered, mixed, routed, raised, address(self._order))
        return self._work

    @cached_property
    def _shapes(self) -> list[tuple[int, int]]:
        """The rows for each token, and the width, of each part of the `Scratch`."""
        steps, width = [step for layer in self.layers for step in layer], self._parts.width
        mixtures = [step.mixer for step in steps if isinstance(step.mixer, Experts)]
        inputs = [max((step.inputs[i].rows for step in steps if i < len(step.inputs)), default=0) for i in range(4)]
        inputs[3] = max([inputs[3], *(mixture.router.rows for mixture in mixtures)])
        chosen = max((mixture.chosen for mixture in mixtures), default=0)
        inner = max((mixture.down.columns for mixture in mixtures), default=0)
        inputs += [self._parts.rank] * 4
        mixed = max(step.output.columns for step in steps)
        return [(1, width), *((1, size) for size in inputs), (1, mixed), (chosen, width), (chosen, 2 * inner)]
