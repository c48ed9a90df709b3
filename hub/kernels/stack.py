"""A run of transformer layers, described for the kernel that computes them whole."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hub.kernels.jit.records import Rows, pack
from hub.kernels.jit.transformer import SPAN, Activations, Attention, Layer, Norm, Pass, Past
from hub.kernels.jit.weights import Matrix
from hub.kernels.modules import ComputeContext, rows_of
from hub.kernels.weights import BITS, address
from hub.models.cache_layers import BlockLayer

NO_NORM = Norm(0, 0, 0.0)
NO_MATRIX = Matrix(0, 0, 0, 0, 0, 0, 0)


class Stack:
    """Layers of one shape. Subclasses read a family's modules into `layers`."""

    layers: list[Layer]
    attention: Attention

    def __init__(self, context: ComputeContext) -> None:
        self.context = context
        self._norm_weights: list[Tensor | None] = []
        self._scratch = torch.empty(0)
        self._work: Activations | None = None
        self._tables: dict[range, np.ndarray] = {}

    def norm(self, module: Any) -> Norm:
        """Describe a layer norm, an RMS norm or `None`, and keep its weights alive as float32."""
        if module is None:
            return NO_NORM
        centred = isinstance(module, nn.LayerNorm)
        gain, bias = module.weight.data.float(), module.bias.data.float() if centred else None
        self._norm_weights += [gain, bias]
        return Norm(address(gain), address(bias), float(module.eps if centred else module.variance_epsilon))

    def run(
        self, span: range, hidden: Tensor, angles: tuple[Rows, Rows], pasts: Sequence[BlockLayer], last: Norm = NO_NORM
    ) -> None:
        """Take float32 `hidden` through a span of the layers, in place, and write past the ends of `pasts`.

        Those come layer by layer: one for all rows, or one for each row. Neighbouring rows with the same past are
        consecutive tokens. The caller raises their lengths. `angles` are the rows' cosines and sines, and `last` is a
        norm to end with.
        """
        sequences = len(pasts) // len(span)
        ahead = [pasts[:row].count(past) for row, past in enumerate(pasts[:sequences])]
        records = np.array([self._past(past, len(hidden), n) for past, n in zip(pasts, cycle(ahead))], np.int64)
        spans = int(records[:, -1].max()) // SPAN + 1
        partials = torch.empty(sequences, spans, self.attention.heads, self.attention.head_dim + 1)
        if span not in self._tables:
            self._tables[span] = np.frombuffer(pack(tuple(self.layers[i] for i in span)), np.uint8)
        job = Pass(
            layers=self._tables[span].ctypes.data,
            depth=len(span),
            attention=self.attention,
            pasts=records.ctypes.data,
            sequences=sequences,
            past_bits=BITS[pasts[0].key_buffer.dtype],
            hidden=rows_of(hidden),
            cos=angles[0],
            sin=angles[1],
            work=self._activations(len(hidden)),
            partials=address(partials),
            spans=spans,
            final_norm=last,
        )
        self.context.run(job)

    def _past(self, past: BlockLayer, room: int, ahead: int) -> Past:
        if not past.is_initialized:
            empty = torch.empty(1, self.attention.kv_heads, 0, self.attention.head_dim, dtype=self.context.dtype)
            past.lazy_initialization(empty, empty)
        past.reserve(room)
        return Past(
            past.key_buffer.data_ptr(), past.value_buffer.data_ptr(), past.key_buffer.shape[2], past.length + ahead
        )

    def _activations(self, height: int) -> Activations:
        """The scratch is kept between calls, which spares each of them the faults of fresh pages."""
        if self._work is None or self._work.normed.height != height:
            layer = self.layers[0]
            outputs = (layer.query, layer.key, layer.value, layer.query, layer.gate, layer.up)
            # An odd number of cache lines, so that neighbouring rows do not evict each other.
            strides = [16 * (width // 16 + 1 | 1) for width in (layer.query.columns, *(m.rows for m in outputs))]
            if len(self._scratch) < height * sum(strides):
                self._scratch = torch.empty(height * sum(strides))
            parts = self._scratch[: height * sum(strides)].split([height * stride for stride in strides])
            self._work = Activations(*(rows_of(part.view(height, -1)) for part in parts))
        return self._work
