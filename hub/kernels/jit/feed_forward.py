"""Feed-forward blocks: dense ones, and mixtures of experts."""

import math

from numba import int64

from hub.kernels.jit.blocks import GELU_TANH, Experts, FeedForward, Inputs, Pass
from hub.kernels.jit.integers import BAND
from hub.kernels.jit.linear import Product, project, split
from hub.kernels.jit.low_rank import adapted_part, project_adapted
from hub.kernels.jit.norms import ROWS_A_TASK, rows_of_task
from hub.kernels.jit.products import SET, multiply
from hub.kernels.jit.records import Floats, Integers, Rows, address_of, ceil_div, floats_at, inlined, kernel, row_of
from hub.kernels.jit.team import Member, share
from hub.kernels.jit.vectors import WIDTH, load, sigmoid, splat, store
from hub.kernels.jit.weights import Matrix, rows_of

_GELU = 2 * math.sqrt(2 / math.pi)


@kernel
def _activate(activation: int, gate: Floats, up: Floats, factor: float, count: int) -> None:
    """Over `gate`. `up` may be left out."""
    for at in range(0, count, WIDTH):
        x = load(gate + at, count - at)
        y = x * sigmoid(x * (x * x * (_GELU * 0.044715) + _GELU) if activation == GELU_TANH else x) * factor
        store(gate + at, y * load(up + at, count - at) if address_of(up) else y, count - at)


@kernel
def feed_forward(me: Member, job: Pass, kind: FeedForward, inputs: Inputs, x: Rows) -> None:
    """Each task applies the activation to what it has just computed, still in cache."""
    work, cut = job.work, split(inputs.first, x.height, me.threads)
    project_adapted(me, Product(inputs.third, x, work.projected.third), work.lowered.third, SET)
    for task in share(me, cut[0]):
        gates, width = adapted_part(me, Product(inputs.first, x, work.mixed), work.lowered.first, cut, task, SET)
        top, column = divmod((address_of(gates.start) - address_of(work.mixed.start)) // 4, work.mixed.stride)
        ups = Rows(floats_at(0), int64(0), int64(0))
        if inputs.second.rows:
            ups, _ = adapted_part(
                me, Product(inputs.second, x, work.projected.second), work.lowered.second, cut, task, SET
            )
        elif kind.layer_input >= 0:
            own = row_of(job.layer_inputs, top) + (kind.layer_input + column)
            ups = Rows(own, job.layer_inputs.stride, gates.height)
        for row in range(gates.height):
            factor = 1 / (1 + math.exp(-row_of(work.projected.third, top + row)[0])) if inputs.third.rows else 1.0
            _activate(kind.activation, row_of(gates, row), row_of(ups, row), factor, width)


@inlined
def _choose(mixture: Experts, logits: Floats, scores: Floats, chosen: Integers) -> None:
    """Leaves the weights of a token's experts where its first logits were."""
    count, peak, total, kept = mixture.router.rows, -math.inf, 0.0, 0.0
    for i in range(count):
        peak = max(peak, logits[i])
    for i in range(count):
        scores[i] = math.exp(logits[i] - peak)
        total += scores[i]
    for i in range(count):
        scores[i] /= total
        scores[count + i] = scores[i] + mixture.bias[i] if address_of(mixture.bias) else scores[i]
    for rank in range(mixture.chosen):
        best = 0
        for i in range(count):
            best = i if scores[count + i] > scores[count + best] else best
        chosen[rank], logits[rank], scores[count + best] = best, scores[best], -math.inf
        kept += scores[best]
    for rank in range(mixture.chosen if mixture.least_total >= 0 else 0):
        logits[rank] /= max(kept, mixture.least_total)


@inlined
def _sort(experts: int, pairs: int, chosen: Integers, places: Integers, ends: Integers) -> None:
    """Give each pair of a token and an expert its place, by expert, and each expert the end of its places."""
    for expert in range(experts + 1):
        ends[expert] = 0
    for pair in range(pairs):
        ends[chosen[pair] + 1] += 1
    for expert in range(experts):
        ends[expert + 1] += ends[expert]
    for pair in range(pairs):
        places[pair] = ends[chosen[pair]]
        ends[chosen[pair]] += 1


@inlined
def _rows_for(expert: int, ends: Integers, rows: Rows, column: int) -> Rows:
    first = ends[expert - 1] if expert else 0
    return Rows(row_of(rows, first) + column, rows.stride, ends[expert] - first)


@kernel
def _apply(me: Member, m: Matrix, x: Rows, out: Rows) -> None:
    band = BAND if m.tiled else x.height
    for top in range(0, x.height, band):
        height = min(band, x.height - top)
        multiply(me, m, Rows(row_of(x, top), x.stride, height), Rows(row_of(out, top), out.stride, height), SET)


@kernel
def add_experts(me: Member, job: Pass, mixture: Experts, x: Rows) -> None:
    """Add to `hidden` what each row's experts make of it. An expert reads its weights once, for all of its rows."""
    work, count, each, zero = job.work, mixture.router.rows, mixture.chosen, int64(0)
    inner, pairs, weights = mixture.down.columns, x.height * each, work.projected.fourth
    chosen, places, ends = work.order, work.order + pairs, work.order + 2 * pairs
    project(me, Product(mixture.router, x, weights), SET)
    for task in share(me, ceil_div(x.height, ROWS_A_TASK)):
        for row in rows_of_task(task, x.height):
            _choose(mixture, row_of(weights, row), me.scores, chosen + row * each)
    for _ in share(me, int64(1)):
        _sort(count, pairs, chosen, places, ends)
    for task in share(me, ceil_div(pairs, ROWS_A_TASK)):
        for pair in rows_of_task(task, pairs):
            for at in range(0, job.width, WIDTH):
                left = job.width - at
                store(row_of(work.routed, places[pair]) + at, load(row_of(x, pair // each) + at, left), left)
    parts, unit = ceil_div(2 * me.threads, min(count, pairs)), WIDTH if mixture.down.tiled else 4
    for task in share(me, count * parts):
        expert, step = task // parts, unit * ceil_div(inner, unit * parts)
        first = task % parts * step
        given, width = _rows_for(expert, ends, work.routed, zero), min(step, inner - first)
        if given.height and width > 0:
            gates = _rows_for(expert, ends, work.raised, first)
            ups = _rows_for(expert, ends, work.raised, inner + first)
            _apply(me, rows_of(mixture.gate_up, 2 * expert * inner + first, width), given, gates)
            _apply(me, rows_of(mixture.gate_up, (2 * expert + 1) * inner + first, width), given, ups)
            for row in range(given.height):
                _activate(mixture.shared.activation, row_of(gates, row), row_of(ups, row), 1.0, width)
    for task in share(me, count * parts):
        expert, step = task // parts, unit * ceil_div(job.width, unit * parts)
        first = task % parts * step
        given, width = _rows_for(expert, ends, work.raised, zero), min(step, job.width - first)
        if given.height and width > 0:
            down = rows_of(mixture.down, expert * job.width + first, width)
            _apply(me, down, given, _rows_for(expert, ends, work.routed, first))
    for task in share(me, ceil_div(x.height, ROWS_A_TASK)):
        for row in rows_of_task(task, x.height):
            for at in range(0, job.width, WIDTH):
                left, sums = job.width - at, splat(0)
                for rank in range(each):
                    answer = row_of(work.routed, places[row * each + rank])
                    sums = sums + load(answer + at, left) * row_of(weights, row)[rank]
                store(row_of(job.hidden, row) + at, load(row_of(job.hidden, row) + at, left) + sums, left)
