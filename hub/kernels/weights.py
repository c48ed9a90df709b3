"""A linear layer's weights in the one layout that torch and the kernels both read."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from hub.kernels.jit.llvm import BYTE_OFFSET, LANES
from hub.kernels.jit.vectors import WIDTH
from hub.kernels.jit.weights import BFLOAT16, BLOCK, FLOAT32, INT8, NIBBLES, Matrix

BITS = {torch.float32: FLOAT32, torch.bfloat16: BFLOAT16, torch.int8: INT8, torch.uint8: NIBBLES}
_VALUES_AT_ONCE = 1 << 18


def address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


@dataclass(frozen=True)
class Weights:
    """The contiguous tensors behind a `Matrix`, which describes the formats. All but `values` are float32."""

    values: Tensor
    bias: Tensor | None = None
    scales: Tensor | None = None
    code: Tensor | None = None
    tiled_rows: int = 0
    """Its rows without their padding, if it is tiled."""

    @cached_property
    def matrix(self) -> Matrix:
        bits, (rows, stored) = BITS[self.values.dtype], self.values.shape
        columns = 2 * stored if bits == NIBBLES else stored
        tiled = int(self.tiled_rows > 0)
        scales, code, bias = map(address, (self.scales, self.code, self.bias))
        return Matrix(bits, address(self.values), self.tiled_rows or rows, columns, scales, code, bias, tiled, 0)

    @property
    def strips(self) -> list[slice]:
        """Runs of rows that are small enough to stay in cache as float32."""
        step = WIDTH * max(1, _VALUES_AT_ONCE // self.matrix.columns // WIDTH)
        return [slice(first, first + step) for first in range(0, self.matrix.rows, step)]

    def part(self, first: int, count: int) -> Weights:
        """Up to `count` rows, in the same memory."""
        count = min(count, self.matrix.rows - first)
        if self.tiled_rows and first % WIDTH:
            raise ValueError(f"Tiles cannot be parted at row {first}.")
        rows = slice(first, first + count + (-count % WIDTH if self.tiled_rows else 0))
        bias = None if self.bias is None else self.bias[first : first + count]
        scales = None if self.scales is None else self.scales[rows]
        return Weights(self.values[rows], bias, scales, self.code, self.tiled_rows and count)

    def floats(self, rows: slice = slice(None)) -> Tensor:
        first, stop, _ = rows.indices(self.matrix.rows)
        part = self.part(first, stop - first)
        values, scales = part.values, part.scales
        if scales is None:
            return values.float()
        if self.tiled_rows:
            values, scales = (_untiled(t)[: stop - first] for t in (_offset(values), scales))
        if self.code is None:
            return values.float().mul_(scales[:, None])
        blocks = self.code.index_select(0, _unpack_nibbles(values).flatten()).view(len(values), -1, BLOCK)
        return blocks.mul_(scales[:, :, None]).flatten(1)

    def in_tiles(self) -> Weights:
        """For integer products, if this is a quantized matrix of whole blocks. A 4-bit code is rounded to bytes."""
        if self.scales is None or self.matrix.columns % BLOCK:
            return self
        step = 1.0 if self.code is None else float(self.code.abs().max()) / 127
        code = None if self.code is None else (self.code / step).round()
        return Weights(_offset(_tiled(self.values)), self.bias, _tiled(self.scales * step), code, self.matrix.rows)

    def in_8_bits(self) -> Weights:
        values, scales = torch.empty_like(self.values, dtype=torch.int8), torch.empty(self.matrix.rows)
        for rows in self.strips:
            values[rows], scales[rows] = _rounded(self.floats(rows), 127, 0)
        return Weights(values, self.bias, scales)

    def in_4_bits(self) -> Weights:
        height, width = self.matrix.rows, self.matrix.columns
        values, scales = torch.empty(height, width // 2, dtype=torch.uint8), torch.empty(height, width // BLOCK)
        for rows in self.strips:
            indices, scales[rows] = _rounded(self.floats(rows).unflatten(1, (-1, BLOCK)), 7.5, 7.5)
            values[rows] = _pack_nibbles((16 * indices[..., ::2] + indices[..., 1::2]).flatten(1).to(torch.uint8))
        return Weights(values, self.bias, scales, torch.arange(16) - 7.5)

    def in_nf4(self) -> Weights:
        """As bitsandbytes would have loaded a linear layer. `in_4_bits` is quicker, and coarser."""
        from bitsandbytes.functional import quantize_4bit

        packed = (quantize_4bit(self.floats(rows), blocksize=BLOCK, quant_type="nf4") for rows in self.strips)
        strips: list[Any] = [_from_4_bits(pairs, state, None) for pairs, state in packed]
        values, scales = torch.cat([strip.values for strip in strips]), torch.cat([strip.scales for strip in strips])
        return Weights(values, self.bias, scales, strips[0].code)


def weights_of(module: Any) -> Weights | None:
    """The weights of torch's or bitsandbytes' linear layer, with the same values; `None` for any other module."""
    kind = type(module).__name__  # By name, since importing bitsandbytes takes a second.
    if type(module) is not nn.Linear and kind not in ("Linear8bitLt", "Linear4bit"):
        return None
    weight = module.weight
    bias = None if module.bias is None else module.bias.data.float().contiguous()
    if kind == "Linear" and weight.dtype in (torch.float32, torch.bfloat16):
        return Weights(weight.data.contiguous(), bias)
    if kind == "Linear8bitLt" and weight.dtype == torch.int8:
        largest = module.state.SCB if weight.SCB is None else weight.SCB
        return Weights(weight.data.contiguous(), bias, largest.float() / 127)
    return _from_4_bits(weight.data, weight.quant_state, bias) if kind == "Linear4bit" else None


def _from_4_bits(packed: Tensor, state: Any, bias: Tensor | None) -> Weights:
    from bitsandbytes.functional import dequantize_4bit, dequantize_blockwise

    rows, columns = state.shape
    if columns % BLOCK or state.blocksize % BLOCK:  # Its blocks would straddle ours.
        return Weights(dequantize_4bit(packed, state).reshape(rows, columns), bias)
    scales = dequantize_blockwise(state.absmax, state.state2) + state.offset if state.nested else state.absmax
    scales = scales.float().repeat_interleave(state.blocksize // BLOCK)[: rows * columns // BLOCK].view(rows, -1)
    pairs = packed.view(torch.uint8).view(rows, -1).clone()  # A checkpoint's bytes may start at any address.
    return Weights(_pack_nibbles(pairs), bias, scales, state.code.float().contiguous())


def _rounded(values: Tensor, reach: float, middle: float) -> tuple[Tensor, Tensor]:
    """Whole numbers within `reach` of `middle`, and the scale of each run along the last axis."""
    scales = values.abs().amax(-1).clamp(min=1e-30) / reach
    return (values / scales[..., None] + middle).round(), scales


def _tiled(rows: Tensor) -> Tensor:
    """Padded, and with the words of each tile column by column. The shape still counts rows."""
    if spare := -len(rows) % WIDTH:
        rows = torch.cat([rows, rows.new_zeros(spare, *rows.shape[1:])])
    words = rows.view(torch.int32).view(len(rows) // LANES, LANES, -1)
    return words.mT.clone(memory_format=torch.contiguous_format).view(-1).view(rows.dtype).view(rows.shape)


def _untiled(rows: Tensor) -> Tensor:
    words = rows.view(torch.int32).view(len(rows) // LANES, -1, LANES)
    return words.mT.reshape(-1).view(rows.dtype).view(rows.shape)


def _offset(values: Tensor) -> Tensor:
    """Adds `BYTE_OFFSET` to 8-bit values, or takes it off again."""
    return values ^ -BYTE_OFFSET if values.dtype == torch.int8 else values


def _pack_nibbles(pairs: Tensor) -> Tensor:
    """From bitsandbytes' layout, where each byte holds an even column above an odd one, to that of `Matrix`."""

    def gathered(nibbles: Tensor) -> Tensor:
        nibbles = nibbles & 0x0F0F0F0F0F0F0F0F
        for shift, mask in ((4, 0x00FF00FF00FF00FF), (8, 0x0000FFFF0000FFFF), (16, 0xFFFFFFFF)):
            nibbles = (nibbles | nibbles >> shift) & mask
        return nibbles

    sixteens = pairs.view(torch.int64)
    return (gathered(sixteens >> 4) | gathered(sixteens) << 32).view(torch.uint8)


def _unpack_nibbles(values: Tensor) -> Tensor:
    words = values.view(torch.int32).view(-1, 2).repeat(1, 8)
    return words >> torch.arange(16, dtype=torch.int32) // 2 * 4 & 15
