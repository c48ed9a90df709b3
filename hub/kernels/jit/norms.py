"""Layer norms and RMS norms."""

import math

from hub.kernels.jit.blocks import Norm
from hub.kernels.jit.records import Floats, Rows, address_of, ceil_div, inlined, kernel, row_of
from hub.kernels.jit.team import Member, share
from hub.kernels.jit.vectors import WIDTH, load, padded, splat, store, total

ROWS_A_TASK = 16


@kernel
def normalize(norm: Norm, source: Floats, target: Floats, count: int) -> None:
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


@inlined
def rows_of_task(task: int, height: int) -> range:
    return range(task * ROWS_A_TASK, min(height, (task + 1) * ROWS_A_TASK))


@kernel
def normalize_rows(me: Member, norm: Norm, source: Rows, target: Rows, count: int) -> None:
    for task in share(me, ceil_div(source.height, ROWS_A_TASK)):
        for row in rows_of_task(task, source.height):
            normalize(norm, row_of(source, row), row_of(target, row), count)
