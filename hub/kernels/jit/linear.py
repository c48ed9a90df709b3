"""Products that the whole team shares: a linear layer, an output head with a shortlist, and unpacking."""

from typing import NamedTuple

from hub.kernels.jit.integers import BAND
from hub.kernels.jit.panels import PANELS
from hub.kernels.jit.products import FEW_ROWS, SET, multiply
from hub.kernels.jit.records import Floats, Rows, ceil_div, inlined, kernel, row_of
from hub.kernels.jit.team import Member, share
from hub.kernels.jit.vectors import WIDTH, at_least, largest, load, maximum, padded, splat, total
from hub.kernels.jit.weights import BFLOAT16, INT8, NIBBLES, Matrix, one_row, prefetch, rows_of, write

_TASK_BYTES = 1 << 20
_TASK_ROWS = 264
_TILED_TASK_ROWS = 1024
_TASK_TOKENS = 2048
_SEARCH_RANGE, _SEARCH_STEPS = 32.0, 12


class Product(NamedTuple):
    """`out = x @ matrix.T + bias`."""

    matrix: Matrix
    x: Rows
    out: Rows


class Shortlist(NamedTuple):
    """`out = x @ draft.T`, with about the `size` largest of each row computed again from `exact`.

    `cutoffs` is scratch, a value for each row.
    """

    draft: Matrix
    exact: Matrix
    x: Rows
    out: Rows
    size: int
    cutoffs: Floats


class Unpacking(NamedTuple):
    """Write an `INT8` or `NIBBLES` matrix to `target` as `BFLOAT16`."""

    matrix: Matrix
    target: int


@kernel
def split(m: Matrix, height: int, threads: int) -> tuple[int, int, int]:
    """Cut a product into tasks: their number, then the matrix rows and activation rows of each."""
    if not m.rows:
        return 0, 1, 1
    if height <= FEW_ROWS:
        parts = threads * ceil_div(m.rows * m.columns * m.bits // 8, threads * _TASK_BYTES)
        unit = WIDTH if m.tiled else 4
        width = unit * ceil_div(m.rows, unit * parts)
        return ceil_div(m.rows, width), width, height
    if m.tiled:  # Each task rounds its activations, so it takes as many of the matrix's rows as leave all threads work.
        bands = ceil_div(height, BAND)
        parts = max(ceil_div(m.rows, _TILED_TASK_ROWS), ceil_div(4 * threads, bands))
        width = WIDTH * ceil_div(m.rows, WIDTH * parts)
        return ceil_div(m.rows, width) * bands, width, 6 * ceil_div(height, 6 * bands)
    strips = ceil_div(m.rows, PANELS * WIDTH)
    bands = ceil_div(height, _TASK_ROWS) if strips % threads and strips < 8 * threads else 1
    band = 6 * ceil_div(height, 6 * bands)
    return strips * ceil_div(height, band), PANELS * WIDTH, band


@kernel
def multiply_part(me: Member, product: Product, cut: tuple[int, int, int], task: int, mode: int) -> tuple[Rows, int]:
    """Do one task of `split`. Returns the part of the output that it wrote, and that part's width."""
    m, x, out = product
    _, width, band = cut
    bands = ceil_div(x.height, band)
    first, top = task // bands * width, task % bands * band
    strip, height = rows_of(m, first, width), min(band, x.height - top)
    target = Rows(row_of(out, top) + first, out.stride, height)
    multiply(me, strip, Rows(row_of(x, top), x.stride, height), target, mode)
    return target, strip.rows


@kernel
def project(me: Member, product: Product, mode: int) -> None:
    cut = split(product.matrix, product.x.height, me.threads)
    for task in share(me, cut[0]):
        multiply_part(me, product, cut, task, mode)


@inlined
def _cutoff(scores: Floats, count: int, size: int) -> float:
    """A value that at least `size` of the scores reach, and few more, unless it would be hopelessly low."""
    peak = splat(scores[0])
    for at in range(0, count, WIDTH):
        peak = maximum(peak, padded(load(scores + at, count - at), count - at, scores[0]))
    high = largest(peak) + 0.0
    low = high - _SEARCH_RANGE
    for _ in range(_SEARCH_STEPS):
        middle, reached = (low + high) / 2, splat(0)
        for at in range(0, count - WIDTH + 1, WIDTH):
            reached = reached + at_least(load(scores + at, WIDTH), middle)
        low, high = (middle, high) if total(reached) >= size else (low, middle)
    return low


@inlined
def _rescore(me: Member, exact: Matrix, x: Rows, scores: Floats, cutoff: float) -> None:
    """The rows lie far apart, so each is fetched while the one before it is multiplied."""
    row_bytes, last = exact.columns * exact.bits // 8, -1
    for token in range(exact.rows + 1):
        if token == exact.rows or scores[token] >= cutoff:
            for line in range(0, row_bytes, 64):
                prefetch(exact.values + token * row_bytes + line)
            if last >= 0:
                multiply(me, rows_of(exact, last, 1), x, Rows(scores + last, 0, 1), SET)
            last = token


@kernel
def shortlist(me: Member, job: Shortlist) -> None:
    project(me, Product(job.draft, job.x, job.out), SET)
    for index in share(me, job.x.height):
        job.cutoffs[index] = _cutoff(row_of(job.out, index), job.exact.rows, job.size)
    for task in share(me, job.x.height * ceil_div(job.exact.rows, _TASK_TOKENS)):
        index, first = task % job.x.height, task // job.x.height * _TASK_TOKENS
        x, scores = Rows(row_of(job.x, index), 0, 1), row_of(job.out, index) + first
        _rescore(me, rows_of(job.exact, first, _TASK_TOKENS), x, scores, job.cutoffs[index])


@kernel
def unpack(me: Member, job: Unpacking) -> None:
    m = job.matrix
    for task in share(me, ceil_div(m.rows, WIDTH)):
        for row in range(task * WIDTH, min(m.rows, (task + 1) * WIDTH)):
            for at in range(0, m.columns, WIDTH):
                left = m.columns - at
                if m.bits == INT8:
                    values = one_row(INT8, m, row, at, left) * m.scales[row]
                else:
                    values = one_row(NIBBLES, m, row, at, left)
                write(BFLOAT16, job.target + 2 * (row * m.columns + at), values, left)
