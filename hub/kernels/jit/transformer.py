"""Any run of described blocks in one call."""

from numba import int64

from hub.kernels.jit.blocks import MIXERS, Block, Inputs, Pass, Scratch
from hub.kernels.jit.feed_forward import add_experts, feed_forward
from hub.kernels.jit.linear import Product, split
from hub.kernels.jit.low_rank import adapted_part, has_gain, lower_inputs, project_adapted
from hub.kernels.jit.norms import ROWS_A_TASK, normalize, normalize_rows, rows_of_task
from hub.kernels.jit.products import ADD, SET
from hub.kernels.jit.records import Rows, address_of, ceil_div, inlined, kernel, pointer_to, row_of
from hub.kernels.jit.recurrence import delta_net, short_convolution
from hub.kernels.jit.self_attention import self_attention
from hub.kernels.jit.team import Member, share
from hub.kernels.jit.vectors import WIDTH, load, store

_ATTENTION, _DELTA_NET, _CONVOLUTION, _FEED_FORWARD, _EXPERTS = range(len(MIXERS))
_attention_at, _delta_net_at, _convolution_at, _feed_forward_at, _experts_at = map(pointer_to, MIXERS)


@kernel
def _project_inputs(me: Member, inputs: Inputs, x: Rows, work: Scratch) -> None:
    """All in one phase, so that small matrices keep the threads busy too."""
    tasks = int64(0)
    for which in range(len(inputs)):
        tasks += split(inputs[which], x.height, me.threads)[0]
    for task in share(me, tasks):
        for which in range(len(inputs)):
            cut = split(inputs[which], x.height, me.threads)
            if 0 <= task < cut[0]:
                adapted_part(me, Product(inputs[which], x, work.projected[which]), work.lowered[which], cut, task, SET)
            task -= cut[0]


@inlined
def _add_output(me: Member, job: Pass, block: Block) -> None:
    plain = not address_of(block.output_norm.gain) and block.gain == 1 and block.total_gain == 1
    plain = plain and not has_gain(block.output)
    product = Product(block.output, job.work.mixed, job.hidden if plain else job.work.normed)
    project_adapted(me, product, job.work.lowered.first, ADD if plain else SET)
    for task in share(me, 0 if plain else ceil_div(job.hidden.height, ROWS_A_TASK)):
        for row in rows_of_task(task, job.hidden.height):
            hidden, update = row_of(job.hidden, row), row_of(job.work.normed, row)
            if address_of(block.output_norm.gain):
                normalize(block.output_norm, update, update, job.width)
            for at in range(0, job.width, WIDTH):
                left = job.width - at
                summed = load(hidden + at, left) + load(update + at, left) * block.gain
                store(hidden + at, summed * block.total_gain, left)


@kernel
def run_blocks(me: Member, job: Pass) -> None:
    for index in range(job.depth):
        block, x = job.blocks[index], job.hidden
        pasts = job.pasts + (block.layer - job.blocks[0].layer) * job.sequences
        if address_of(block.norm.gain):
            x = job.work.normed
            normalize_rows(me, block.norm, job.hidden, x, job.width)
        if block.kind == _EXPERTS:
            add_experts(me, job, _experts_at(block.mixer)[0], x)
        lower_inputs(me, block.inputs, x, job.work.lowered)
        if block.kind in (_FEED_FORWARD, _EXPERTS):  # A mixture's record begins with that of its shared expert.
            feed_forward(me, job, _feed_forward_at(block.mixer)[0], block.inputs, x)
        else:
            _project_inputs(me, block.inputs, x, job.work)
        if block.kind == _ATTENTION:
            self_attention(me, job, _attention_at(block.mixer)[0], block.inputs, pasts)
        elif block.kind == _DELTA_NET:
            delta_net(me, job, _delta_net_at(block.mixer)[0], pasts)
        elif block.kind == _CONVOLUTION:
            short_convolution(me, job, _convolution_at(block.mixer)[0], pasts)
        _add_output(me, job, block)
    if address_of(job.final_norm.gain):
        normalize_rows(me, job.final_norm, job.hidden, job.hidden, job.width)
