"""Whole transformer layers in one call: one token each of several sequences, or many tokens of one."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from hub.kernels.jit.attention import MAX_QUERIES, attend, scale
from hub.kernels.jit.linear import Product, multiply_part, project, split
from hub.kernels.jit.products import ADD, SET
from hub.kernels.jit.records import Floats, Rows, address_of, ceil_div, inlined, kernel, row_of
from hub.kernels.jit.team import Member, share
from hub.kernels.jit.vectors import WIDTH, load, padded, sigmoid, splat, store, total
from hub.kernels.jit.weights import Matrix, plain_matrix, rows_of, write

NO_ROTARY, ROTATE_HALVES, ROTATE_PAIRS = range(3)
SPAN = 256
"""The keys that one task attends to while decoding, so that a few heads keep many threads busy."""
_ROWS_A_TASK = 16
_GELU = 2 * math.sqrt(2 / math.pi)


class Norm(NamedTuple):
    """A layer norm if it has a bias, an RMS norm if it has only a gain, and otherwise nothing."""

    gain: Floats
    bias: Floats
    epsilon: float


class Layer(NamedTuple):
    """With a gate, the MLP is SwiGLU. With a gate of no rows, it is GELU in its tanh form."""

    attention_norm: Norm
    query: Matrix
    key: Matrix
    value: Matrix
    query_norm: Norm
    key_norm: Norm
    output: Matrix
    mlp_norm: Norm
    gate: Matrix
    up: Matrix
    down: Matrix


class Attention(NamedTuple):
    heads: int
    kv_heads: int
    head_dim: int
    scale: float
    rotary: int
    causal: int


class Past(NamedTuple):
    """One sequence's keys and values for one layer, each [kv_heads, capacity, head_dim], with room for the new."""

    keys: int
    values: int
    capacity: int
    length: int


class Activations(NamedTuple):
    normed: Rows
    queries: Rows
    keys: Rows
    values: Rows
    attended: Rows
    gated: Rows
    raised: Rows


class Pass(NamedTuple):
    """Take `hidden` through `depth` layers, in place, and append to `pasts`, which is [depth, sequences].

    `partials` has a row of `head_dim + 1` for each sequence, span and head, and is used only while decoding.
    """

    layers: Annotated[Any, Layer]
    depth: int
    attention: Attention
    pasts: Annotated[Any, Past]
    sequences: int
    past_bits: int
    hidden: Rows
    cos: Rows
    sin: Rows
    work: Activations
    partials: Floats
    spans: int
    final_norm: Norm


@kernel
def _normalize(norm: Norm, source: Floats, target: Floats, count: int) -> None:
    sums = squares = splat(0)
    if address_of(norm.bias):
        for at in range(0, count, WIDTH):
            sums = sums + load(source + at, count - at)
    mean = total(sums) / count
    for at in range(0, count, WIDTH):
        centred = padded(load(source + at, count - at) - mean, count - at, 0)
        squares = squares + centred * centred
    factor = 1 / math.sqrt(total(squares) / count + norm.epsilon)
    for at in range(0, count, WIDTH):
        left = count - at
        scaled = (load(source + at, left) - mean) * factor * load(norm.gain + at, left)
        store(target + at, scaled + load(norm.bias + at, left) if address_of(norm.bias) else scaled, left)


@kernel
def _normalize_rows(me: Member, norm: Norm, source: Rows, target: Rows, count: int) -> None:
    for task in share(me, ceil_div(source.height, _ROWS_A_TASK)):
        for row in range(task * _ROWS_A_TASK, min(source.height, (task + 1) * _ROWS_A_TASK)):
            _normalize(norm, row_of(source, row), row_of(target, row), count)


@kernel
def _position(head: Floats, norm: Norm, shape: Attention, cos: Floats, sin: Floats) -> None:
    half = shape.head_dim // 2
    if address_of(norm.gain):
        _normalize(norm, head, head, shape.head_dim)
    if shape.rotary == ROTATE_PAIRS:
        for i in range(half):
            x, y = head[2 * i], head[2 * i + 1]
            head[2 * i], head[2 * i + 1] = x * cos[i] - y * sin[i], y * cos[i] + x * sin[i]
    elif shape.rotary == ROTATE_HALVES:
        for at in range(0, half, WIDTH):
            left, first, second = half - at, head + at, head + (half + at)
            a, b, c, s = load(first, left), load(second, left), load(cos + at, left), load(sin + at, left)
            store(first, a * c - b * s, left)
            store(second, b * c + a * s, left)


@kernel
def _append(job: Pass, layer: Layer, past: Past, row: int, slot: int) -> None:
    """Give a row's queries and keys their position, and put its keys and values in the cache."""
    shape, size = job.attention, job.attention.head_dim
    cos, sin = row_of(job.cos, row), row_of(job.sin, row)
    for head in range(shape.heads):
        query = row_of(job.work.queries, row) + head * size
        _position(query, layer.query_norm, shape, cos, sin)
        scale(query, size, shape.scale)
    for head in range(shape.kv_heads):
        key, value = row_of(job.work.keys, row) + head * size, row_of(job.work.values, row) + head * size
        _position(key, layer.key_norm, shape, cos, sin)
        for at in range(0, size, WIDTH):
            offset = ((head * past.capacity + slot) * size + at) * job.past_bits // 8
            write(job.past_bits, past.keys + offset, load(key + at, size - at), size - at)
            write(job.past_bits, past.values + offset, load(value + at, size - at), size - at)


@kernel
def _project_heads(me: Member, job: Pass, layer: Layer, pasts: Any) -> None:
    work, height = job.work, job.hidden.height
    products = (
        Product(layer.query, work.normed, work.queries),
        Product(layer.key, work.normed, work.keys),
        Product(layer.value, work.normed, work.values),
    )
    cuts = (
        split(layer.query, height, me.threads),
        split(layer.key, height, me.threads),
        split(layer.value, height, me.threads),
    )
    for task in share(me, cuts[0][0] + cuts[1][0] + cuts[2][0]):
        which = 0
        while task >= cuts[which][0]:
            task, which = task - cuts[which][0], which + 1
        multiply_part(me, products[which], cuts[which], task, SET)
    for task in share(me, ceil_div(height, _ROWS_A_TASK)):
        for row in range(task * _ROWS_A_TASK, min(height, (task + 1) * _ROWS_A_TASK)):
            past = pasts[row % job.sequences]
            _append(job, layer, past, row, past.length + row // job.sequences)


@inlined
def _cached(job: Pass, past: Past, address: int, kv_head: int, first: int, count: int) -> Matrix:
    every = plain_matrix(job.past_bits, address, job.attention.kv_heads * past.capacity, job.attention.head_dim)
    return rows_of(every, kv_head * past.capacity + first, count)


@kernel
def _attend_prompt(me: Member, job: Pass, past: Past) -> None:
    shape, work, height = job.attention, job.work, job.hidden.height
    bands = ceil_div(height, MAX_QUERIES)
    for task in share(me, shape.heads * bands):
        head, top = task // bands, (bands - 1 - task % bands) * MAX_QUERIES
        kv_head, count = head * shape.kv_heads // shape.heads, min(MAX_QUERIES, height - top)
        seen = past.length + (top + count if shape.causal else height)
        attend(
            me,
            Rows(row_of(work.queries, top) + head * shape.head_dim, work.queries.stride, count),
            _cached(job, past, past.keys, kv_head, 0, seen),
            _cached(job, past, past.values, kv_head, 0, seen),
            shape.causal,
            Rows(row_of(work.attended, top) + head * shape.head_dim, work.attended.stride, count),
        )


@inlined
def _partial(job: Pass, row: int, span: int, head: int) -> Floats:
    return job.partials + ((row * job.spans + span) * job.attention.heads + head) * (job.attention.head_dim + 1)


@kernel
def _attend_spans(me: Member, job: Pass, pasts: Any) -> None:
    """The heads that share keys and values go together, so that those are read once."""
    shape, size = job.attention, job.attention.head_dim
    group = shape.heads // shape.kv_heads
    for task in share(me, job.sequences * job.spans * shape.kv_heads):
        row, span, kv_head = (
            task // shape.kv_heads // job.spans,
            task // shape.kv_heads % job.spans,
            task % shape.kv_heads,
        )
        past = pasts[row]
        count = min(SPAN, past.length + 1 - span * SPAN)
        if count > 0:
            out = Rows(_partial(job, row, span, kv_head * group), size + 1, group)
            logs = attend(
                me,
                Rows(row_of(job.work.queries, row) + kv_head * group * size, size, group),
                _cached(job, past, past.keys, kv_head, span * SPAN, count),
                _cached(job, past, past.values, kv_head, span * SPAN, count),
                np.int64(False),
                out,
            )
            for i in range(group):
                row_of(out, i)[size] = logs[i]


@kernel
def _merge_spans(me: Member, job: Pass, pasts: Any) -> None:
    size = job.attention.head_dim
    for row in share(me, job.sequences):
        spans = ceil_div(pasts[row].length + 1, SPAN)
        for head in range(job.attention.heads):
            target, peak = row_of(job.work.attended, row) + head * size, -math.inf
            for span in range(spans):
                peak = max(peak, _partial(job, row, span, head)[size])
            for at in range(0, size, WIDTH):
                merged, weights = splat(0), 0.0
                for span in range(spans):
                    part = _partial(job, row, span, head)
                    weight = math.exp(part[size] - peak)
                    merged, weights = merged + load(part + at, size - at) * weight, weights + weight
                store(target + at, merged * (1 / weights), size - at)


@kernel
def _raise(me: Member, layer: Layer, work: Activations) -> None:
    """The first half of the MLP. Each task applies the activation to what it has just computed, still in cache."""
    cut = split(layer.up, work.normed.height, me.threads)
    for task in share(me, cut[0]):
        raised, width = multiply_part(me, Product(layer.up, work.normed, work.raised), cut, task, SET)
        gated = raised
        if layer.gate.rows:
            gated, _ = multiply_part(me, Product(layer.gate, work.normed, work.gated), cut, task, SET)
        for row in range(raised.height):
            for at in range(0, width, WIDTH):
                up, gate = load(row_of(raised, row) + at, width - at), load(row_of(gated, row) + at, width - at)
                if layer.gate.rows:
                    up = up * gate
                else:
                    gate = gate * (gate * gate * (_GELU * 0.044715) + _GELU)
                store(row_of(raised, row) + at, up * sigmoid(gate), width - at)


@kernel
def run_layers(me: Member, job: Pass) -> None:
    work, width = job.work, job.layers[0].query.columns
    for index in range(job.depth):
        layer, pasts = job.layers[index], job.pasts + index * job.sequences
        _normalize_rows(me, layer.attention_norm, job.hidden, work.normed, width)
        _project_heads(me, job, layer, pasts)
        if job.hidden.height > job.sequences:
            _attend_prompt(me, job, pasts[0])
        else:
            _attend_spans(me, job, pasts)
            _merge_spans(me, job, pasts)
        project(me, Product(layer.output, work.attended, job.hidden), ADD)
        _normalize_rows(me, layer.mlp_norm, job.hidden, work.normed, width)
        _raise(me, layer, work)
        project(me, Product(layer.down, work.raised, job.hidden), ADD)
    if address_of(job.final_norm.gain):
        _normalize_rows(me, job.final_norm, job.hidden, job.hidden, width)
