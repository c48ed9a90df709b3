"""Softmax attention of some queries over one head's keys and values, on one thread."""

import math
from typing import NamedTuple

from hub.kernels.jit.products import MIX, SET, multiply
from hub.kernels.jit.records import Floats, Rows, inlined, kernel, row_of
from hub.kernels.jit.team import Member
from hub.kernels.jit.vectors import WIDTH, exp, largest, load, maximum, padded, sigmoid, splat, store, total
from hub.kernels.jit.weights import Matrix, rows_of

MAX_QUERIES = 132
_KEYS_AT_ONCE = 512
_STRIDE = _KEYS_AT_ONCE + 16  # rows of scores a power of two apart would evict each other
_LOWEST = -1e30


class Sight(NamedTuple):
    """If `causal`, the queries belong to the last keys, in order. `window` and `cap` are as in `Attention`."""

    causal: int
    window: int
    cap: float


@kernel
def scale(values: Floats, count: int, factor: float) -> None:
    for at in range(0, count, WIDTH):
        store(values + at, load(values + at, count - at) * factor, count - at)


@inlined
def _cap(scores: Floats, count: int, cap: float) -> None:
    for at in range(0, count, WIDTH):
        store(scores + at, sigmoid(load(scores + at, WIDTH) * (2 / cap)) * (2 * cap) - cap, WIDTH)


@inlined
def _exponentiate(scores: Floats, visible: int, count: int, floor: float) -> tuple[float, float]:
    """Turn scores into weights, 0 past the `visible` ones. Returns the peak they are relative to, and their sum."""
    whole = max(0, visible - visible % WIDTH)
    peaks, sums = padded(load(scores + whole, visible - whole), visible - whole, floor), splat(0)
    for at in range(0, whole, WIDTH):
        peaks = maximum(peaks, load(scores + at, WIDTH))
    peak = largest(peaks)
    for at in range(0, count, WIDTH):
        weights = exp(load(scores + at, WIDTH) - peak)
        if at >= whole:
            weights = padded(weights, visible - at, 0)
        store(scores + at, weights, WIDTH)
        sums = sums + weights
    return peak, total(sums)


@kernel
def attend(me: Member, queries: Rows, keys: Matrix, values: Matrix, sight: Sight, out: Rows) -> Floats:
    """Write the attention of scaled queries to `out`.

    Returns each query's log of the softmax's denominator, by which results over parts of the keys are merged.
    """
    height, width = queries.height, values.columns
    peaks, sums = me.scores, me.scores + height
    scores = Rows(me.scores + 16 * height, _STRIDE, height)
    for i in range(height):
        peaks[i], sums[i] = _LOWEST, 0
        for at in range(0, width, WIDTH):
            store(row_of(out, i) + at, splat(0), width - at)
    for first in range(0, keys.rows, _KEYS_AT_ONCE):
        some = rows_of(keys, first, _KEYS_AT_ONCE)
        multiply(me, some, queries, scores, SET)
        for i in range(height):
            end = keys.rows - first - (height - 1 - i if sight.causal else 0)
            visible = min(some.rows, end)
            if sight.cap:
                _cap(row_of(scores, i), some.rows, sight.cap)
            for hidden in range(min(some.rows, end - sight.window) if sight.window else 0):
                row_of(scores, i)[hidden] = _LOWEST
            peak, weight = _exponentiate(row_of(scores, i), visible, some.rows, peaks[i])
            if first > 0 and peak > peaks[i]:
                fade = math.exp(peaks[i] - peak)
                scale(row_of(out, i), width, fade)
                sums[i] *= fade
            peaks[i], sums[i] = peak, sums[i] + weight
        multiply(me, rows_of(values, first, _KEYS_AT_ONCE), scores, out, MIX)
    for i in range(height):
        scale(row_of(out, i), width, 1 / sums[i])
        peaks[i] += math.log(sums[i])
    return peaks
