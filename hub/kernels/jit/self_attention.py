"""An attention block: positions, the cache, and who attends to what."""

import math
from typing import Any

from numba import int64

from hub.kernels.jit.attention import MAX_QUERIES, Sight, attend, scale
from hub.kernels.jit.blocks import ROTATE_HALVES, ROTATE_PAIRS, Angles, Attention, Inputs, Norm, Pass, Past
from hub.kernels.jit.norms import ROWS_A_TASK, normalize, rows_of_task
from hub.kernels.jit.records import Floats, Rows, address_of, ceil_div, inlined, kernel, row_of
from hub.kernels.jit.team import Member, share
from hub.kernels.jit.vectors import WIDTH, load, sigmoid, splat, store
from hub.kernels.jit.weights import Matrix, plain_matrix, rows_of, write

SPAN = 256
"""The keys that one task attends to while decoding, so that a few heads keep many threads busy."""


@inlined
def _sequence_of(job: Pass, row: int) -> int:
    low, high = 0, job.sequences - 1
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if job.starts[middle] <= row else (low, middle - 1)
    return low


@kernel
def _position(head: Floats, size: int, norm: Norm, rotary: int, angles: Angles, row: int) -> None:
    half, cos, sin = angles.width // 2, row_of(angles.cos, row), row_of(angles.sin, row)
    if address_of(norm.gain):
        normalize(norm, head, head, size)
    if rotary == ROTATE_PAIRS:
        for i in range(half):
            x, y = head[2 * i], head[2 * i + 1]
            head[2 * i], head[2 * i + 1] = x * cos[i] - y * sin[i], y * cos[i] + x * sin[i]
    elif rotary == ROTATE_HALVES:
        for at in range(0, half, WIDTH):
            left, first, second = half - at, head + at, head + (half + at)
            a, b, c, s = load(first, left), load(second, left), load(cos + at, left), load(sin + at, left)
            store(first, a * c - b * s, left)
            store(second, b * c + a * s, left)


@kernel
def _remember(head: Floats, size: int, past: Past, address: int, index: int) -> None:
    for at in range(0, size, WIDTH):
        write(past.bits, address + (index * size + at) * past.bits // 8, load(head + at, size - at), size - at)


@inlined
def _query(job: Pass, shape: Attention, row: int, head: int) -> Floats:
    return row_of(job.work.projected.first, row) + head * shape.head_dim * (1 + shape.gated)


@inlined
def _append(me: Member, job: Pass, shape: Attention, inputs: Inputs, pasts: Any) -> None:
    """Give the queries and keys their positions, and put the keys and values in the cache."""
    size, angles, work = shape.head_dim, job.angles[shape.angles], job.work.projected
    for task in share(me, ceil_div(job.hidden.height, ROWS_A_TASK)):
        for row in rows_of_task(task, job.hidden.height):
            for head in range(shape.heads):
                _position(_query(job, shape, row, head), size, shape.query_norm, shape.rotary, angles, row)
                scale(_query(job, shape, row, head), size, shape.scale)
            sequence = _sequence_of(job, row)
            past = pasts[sequence]
            for head in range(shape.kv_heads if inputs.second.rows else 0):
                index = head * past.capacity + past.length + row - job.starts[sequence]
                key = row_of(work.second, row) + head * size
                value = row_of(work.third, row) + head * size if inputs.third.rows else key
                if address_of(shape.value_norm.gain):
                    normalize(shape.value_norm, value, me.scores, size)
                    value = me.scores
                _remember(value, size, past, past.values, index)
                _position(key, size, shape.key_norm, shape.rotary, angles, row)
                _remember(key, size, past, past.keys, index)


@inlined
def _cached(shape: Attention, past: Past, address: int, kv_head: int, first: int, end: int) -> Matrix:
    every = plain_matrix(past.bits, address, shape.kv_heads * past.capacity, shape.head_dim)
    return rows_of(every, kv_head * past.capacity + first, end - first)


@inlined
def _first_seen(shape: Attention, index: int) -> int:
    return max(0, index + 1 - shape.window) if shape.window else 0


@kernel
def _apply_gate(query: Floats, attended: Floats, size: int) -> None:
    for at in range(0, size, WIDTH):
        store(attended + at, load(attended + at, size - at) * sigmoid(load(query + (size + at), size - at)), size - at)


@inlined
def _attend_bands(me: Member, job: Pass, shape: Attention, pasts: Any) -> None:
    mixed, size, bands = job.work.mixed, shape.head_dim, 0
    for sequence in range(job.sequences):
        bands = max(bands, ceil_div(job.starts[sequence + 1] - job.starts[sequence], MAX_QUERIES))
    for task in share(me, job.sequences * shape.heads * bands):
        sequence, head = divmod(task // bands, shape.heads)
        top = (bands - 1 - task % bands) * MAX_QUERIES
        past, start, height = pasts[sequence], job.starts[sequence], job.starts[sequence + 1] - job.starts[sequence]
        if top >= height:
            continue
        kv_head, count = head * shape.kv_heads // shape.heads, min(MAX_QUERIES, height - top)
        first, end = _first_seen(shape, past.length + top), past.length + (top + count if shape.causal else height)
        queries = Rows(_query(job, shape, start + top, head), job.work.projected.first.stride, count)
        out = Rows(row_of(mixed, start + top) + head * size, mixed.stride, count)
        keys = _cached(shape, past, past.keys, kv_head, first, end)
        values = _cached(shape, past, past.values, kv_head, first, end)
        attend(me, queries, keys, values, Sight(shape.causal, shape.window, shape.cap), out)
        for row in range(count if shape.gated else 0):
            _apply_gate(row_of(queries, row), row_of(out, row), size)


@inlined
def _partial(job: Pass, shape: Attention, row: int, span: int, head: int) -> Floats:
    return job.partials + ((row * job.spans + span) * shape.heads + head) * (shape.head_dim + 1)


@inlined
def _seen_by(job: Pass, shape: Attention, pasts: Any, row: int) -> tuple[Past, int, int]:
    sequence = _sequence_of(job, row)
    index = pasts[sequence].length + row - job.starts[sequence]
    return pasts[sequence], _first_seen(shape, index), index + 1


@inlined
def _attend_spans(me: Member, job: Pass, shape: Attention, pasts: Any) -> None:
    """The heads that share keys and values go together, and a draft's rows in turn, so that those are read once."""
    size, group, height = shape.head_dim, shape.heads // shape.kv_heads, job.hidden.height
    spans = min(job.spans, ceil_div(shape.window, SPAN)) if shape.window else job.spans
    for task in share(me, spans * shape.kv_heads * height):
        row, kv_head, span = task % height, task // height % shape.kv_heads, task // height // shape.kv_heads
        past, first, end = _seen_by(job, shape, pasts, row)
        first, end = first + span * SPAN, min(end, first + (span + 1) * SPAN)
        if first < end:
            out = Rows(_partial(job, shape, row, span, kv_head * group), size + 1, group)
            logs = attend(
                me,
                Rows(_query(job, shape, row, kv_head * group), size * (1 + shape.gated), group),
                _cached(shape, past, past.keys, kv_head, first, end),
                _cached(shape, past, past.values, kv_head, first, end),
                Sight(int64(False), int64(0), shape.cap),
                out,
            )
            for i in range(group):
                row_of(out, i)[size] = logs[i]


@inlined
def _merge_spans(me: Member, job: Pass, shape: Attention, pasts: Any) -> None:
    size, weights = shape.head_dim, me.scores
    for row in share(me, job.hidden.height):
        _, first, end = _seen_by(job, shape, pasts, row)
        spans = ceil_div(end - first, SPAN)
        for head in range(shape.heads):
            target, peak, total = row_of(job.work.mixed, row) + head * size, -math.inf, 0.0
            for span in range(spans):
                peak = max(peak, _partial(job, shape, row, span, head)[size])
            for span in range(spans):
                weights[span] = math.exp(_partial(job, shape, row, span, head)[size] - peak)
                total += weights[span]
            for at in range(0, size, WIDTH):
                merged = splat(0)
                for span in range(spans):
                    merged = merged + load(_partial(job, shape, row, span, head) + at, size - at) * weights[span]
                store(target + at, merged * (1 / total), size - at)
            if shape.gated:
                _apply_gate(_query(job, shape, row, head), target, size)


@kernel
def self_attention(me: Member, job: Pass, shape: Attention, inputs: Inputs, pasts: Any) -> None:
    _append(me, job, shape, inputs, pasts)
    if job.stepwise:
        _attend_spans(me, job, shape, pasts)
        _merge_spans(me, job, shape, pasts)
    else:
        _attend_bands(me, job, shape, pasts)
