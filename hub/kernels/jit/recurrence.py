"""The mixers that carry a state of fixed size: short convolutions, and the gated delta rule."""

import math
from typing import Any

import numpy as np

from hub.kernels.jit.attention import scale
from hub.kernels.jit.blocks import MOST_TAPS, Convolution, DeltaNet, Pass, Past
from hub.kernels.jit.norms import normalize
from hub.kernels.jit.records import Floats, Rows, address_of, ceil_div, floats_at, inlined, kernel, row_of
from hub.kernels.jit.team import Member, share
from hub.kernels.jit.vectors import WIDTH, Vector, load, sigmoid, splat, store, total
from hub.kernels.jit.weights import read, write

_CHANNELS_A_TASK = 512
_LEAST_LOG_DECAY = -40.0  # Less would leave slow denormals in the state.


@inlined
def _tap(conv: Convolution, age: int, at: int) -> Vector:
    """The weights of the inputs from `age` tokens ago."""
    if age >= conv.taps:
        return splat(0)
    return load(conv.weights + ((conv.taps - 1 - age) * conv.channels + at), conv.channels - at)


@inlined
def _slot(conv: Convolution, past: Past, age: int, at: int) -> int:
    return past.recent + ((conv.taps - 1 - age) * conv.channels + at) * past.bits // 8


@inlined
def _recall(conv: Convolution, past: Past, age: int, at: int) -> Vector:
    return read(past.bits, _slot(conv, past, age, at), conv.channels - at) if age < conv.taps else splat(0)


@kernel
def _convolve(me: Member, job: Pass, conv: Convolution, pasts: Any, gated: bool) -> None:
    """Filter the first input: if `gated`, between its gates and into `mixed`; otherwise in place, and then SiLU."""
    parts, x = ceil_div(conv.channels, _CHANNELS_A_TASK), job.work.projected.first
    for task in share(me, job.sequences * parts):
        sequence, first = task // parts, task % parts * _CHANNELS_A_TASK
        past = pasts[sequence]
        for at in range(first, min(conv.channels, first + _CHANNELS_A_TASK), WIDTH):
            left = conv.channels - at
            a, b, c, d = _recall(conv, past, 0, at), _recall(conv, past, 1, at), _recall(conv, past, 2, at), splat(0)
            for row in range(job.starts[sequence], job.starts[sequence + 1]):
                here = row_of(x, row) + at
                newest = load(here, left) * load(here + 2 * conv.channels, left) if gated else load(here, left)
                a, b, c, d = newest, a, b, c
                y = a * _tap(conv, 0, at) + b * _tap(conv, 1, at) + c * _tap(conv, 2, at) + d * _tap(conv, 3, at)
                if address_of(conv.bias):
                    y = y + load(conv.bias + at, left)
                if gated:
                    store(row_of(job.work.mixed, row) + at, y * load(here + conv.channels, left), left)
                else:
                    store(here, y * sigmoid(y), left)
            for age in range(MOST_TAPS):
                if age < conv.taps:
                    write(past.bits, _slot(conv, past, age, at), (a, b, c, d)[age], left)


@inlined
def short_convolution(me: Member, job: Pass, conv: Convolution, pasts: Any) -> None:
    _convolve(me, job, conv, pasts, np.bool_(True))


@kernel
def _unit(source: Floats, target: Floats, count: int) -> None:
    squares = splat(0)
    for at in range(0, count, WIDTH):
        values = load(source + at, count - at)
        squares = squares + values * values
        store(target + at, values, count - at)
    scale(target, count, 1 / math.sqrt(total(squares) + 1e-6))


@inlined
def _write_and_read(
    state: Rows, key: Floats, query: Floats, value: Vector, decay: float, beta: float, left: int
) -> Vector:
    """Some columns of one head's state forget a little, learn the value for the key, and answer the query."""
    even = odd = splat(0)
    for i in range(0, state.height - 1, 2):
        even, odd = even + load(row_of(state, i), left) * key[i], odd + load(row_of(state, i + 1), left) * key[i + 1]
    if state.height % 2:
        even = even + load(row_of(state, state.height - 1), left) * key[state.height - 1]
    surprise, answer = (value - (even + odd) * decay) * beta, splat(0)
    for i in range(state.height):
        updated = load(row_of(state, i), left) * decay + surprise * key[i]
        store(row_of(state, i), updated, left)
        answer = answer + updated * query[i]
    return answer


@kernel
def delta_net(me: Member, job: Pass, net: DeltaNet, pasts: Any) -> None:
    _convolve(me, job, net.convolution, pasts, np.bool_(False))
    inputs, size, key, query = job.work.projected, net.value_dim, me.scores, me.scores + net.key_dim
    keys_at, values_at = net.key_heads * net.key_dim, 2 * net.key_heads * net.key_dim
    for task in share(me, job.sequences * net.heads):
        sequence, head = task // net.heads, task % net.heads
        state = floats_at(pasts[sequence].state) + head * net.key_dim * size
        shared = head * net.key_heads // net.heads * net.key_dim
        for row in range(job.starts[sequence], job.starts[sequence + 1]):
            x, out = row_of(inputs.first, row), row_of(job.work.mixed, row) + head * size
            _unit(x + shared, query, net.key_dim)
            _unit(x + (keys_at + shared), key, net.key_dim)
            step = row_of(inputs.third, row)[head] + net.step_bias[head]
            softplus = max(step, 0.0) + math.log1p(math.exp(-abs(step)))
            decay = math.exp(max(-net.decay_rates[head] * softplus, _LEAST_LOG_DECAY))
            beta = 1 / (1 + math.exp(-row_of(inputs.fourth, row)[head]))
            for at in range(0, size, WIDTH):
                columns = Rows(state + at, size, net.key_dim)
                value = load(x + (values_at + head * size + at), size - at)
                if size - at >= WIDTH:  # As a constant, it leaves the loops without masks.
                    answer = _write_and_read(columns, key, query, value, decay, beta, np.int64(WIDTH))
                else:
                    answer = _write_and_read(columns, key, query, value, decay, beta, size - at)
                store(out + at, answer * (1 / math.sqrt(net.key_dim)), size - at)
            normalize(net.norm, out, out, size)
            for at in range(0, size, WIDTH):
                gate = load(row_of(inputs.second, row) + (head * size + at), size - at)
                store(out + at, load(out + at, size - at) * gate * sigmoid(gate), size - at)
