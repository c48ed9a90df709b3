"""A layer as a description: a run of residual blocks, each a record that the kernel computes.

hidden = (hidden + gain * output_norm(output(mixer(inputs(norm(hidden)))))) * total_gain
"""

from typing import Annotated, Any, NamedTuple

from hub.kernels.jit.records import Floats, Integers, Rows
from hub.kernels.jit.weights import Matrix

NO_ROTARY, ROTATE_HALVES, ROTATE_PAIRS = range(3)
SILU, GELU_TANH = range(2)
MOST_TAPS = 4


class Norm(NamedTuple):
    """A layer norm if it has a bias, an RMS norm if it has only a gain, and otherwise nothing."""

    gain: Floats
    bias: Floats
    epsilon: float


class Attention(NamedTuple):
    """Its inputs are queries, keys and values. Without values, the keys serve; without either, it shares a cache.

    Attributes:
        cap: Scores are squeezed into this range, unless it is 0.
        window: The most tokens that one sees, itself included; 0 for all.
        gated: Each head's query is followed by a gate for its output.
        angles: Which of the pass's `angles` it turns by.
    """

    heads: int
    kv_heads: int
    head_dim: int
    scale: float
    cap: float
    causal: int
    window: int
    gated: int
    rotary: int
    angles: int
    query_norm: Norm
    key_norm: Norm
    value_norm: Norm


class Convolution(NamedTuple):
    """A causal filter on each channel; `weights` is [taps, channels].

    As a mixer, its one input is a gate before the filter, a gate after it, and the signal.
    """

    weights: Floats
    bias: Floats
    taps: int
    channels: int


class DeltaNet(NamedTuple):
    """The gated delta rule. Its inputs: queries, keys and values as one; a gate; time steps; write strengths."""

    convolution: Convolution
    key_heads: int
    heads: int
    key_dim: int
    value_dim: int
    decay_rates: Floats
    step_bias: Floats
    norm: Norm


class FeedForward(NamedTuple):
    """The activation of its first input, times the second if there is one, times the sigmoid of a third of one row.

    Unless `layer_input` is negative, the second is given: it starts at that column of the pass's `layer_inputs`.
    """

    activation: int
    layer_input: int


class Experts(NamedTuple):
    """A mixture, each of whose stacks holds all experts' matrices. The block's inputs and output are a shared expert.

    Attributes:
        bias: Added to the router's probabilities for the choice alone.
        least_total: The chosen weights are divided by their sum, or by this if it is more. Negative to leave them.
    """

    shared: FeedForward
    router: Matrix
    bias: Floats
    chosen: int
    least_total: float
    gate_up: Matrix
    down: Matrix


Mixer = Attention | DeltaNet | Convolution | FeedForward | Experts
MIXERS = (Attention, DeltaNet, Convolution, FeedForward, Experts)


class Inputs(NamedTuple):
    first: Matrix
    second: Matrix
    third: Matrix
    fourth: Matrix


class Block(NamedTuple):
    """`mixer` is the address of a record, and `kind` the place of its type in `MIXERS`. A matrix may have no rows."""

    layer: int
    kind: int
    mixer: int
    norm: Norm
    inputs: Inputs
    output: Matrix
    output_norm: Norm
    gain: float
    total_gain: float


class Past(NamedTuple):
    """What one layer remembers of one sequence. All but `state` hold values of `bits` each.

    Attributes:
        keys: [kv_heads, capacity, head_dim], as `values`, with room for the new after `length`.
        recent: A convolution's latest inputs, [taps, channels].
        state: The delta rule's, [heads, key_dim, value_dim] in float32.
    """

    bits: int
    keys: int
    values: int
    capacity: int
    length: int
    recent: int
    state: int


class Angles(NamedTuple):
    """Each row's cosines and sines, for the first `width` values of a head."""

    cos: Rows
    sin: Rows
    width: int


class Projected(NamedTuple):
    first: Rows
    second: Rows
    third: Rows
    fourth: Rows


class Scratch(NamedTuple):
    """For each token's each expert, `routed` and `raised` have a row and `order` two numbers; then one an expert."""

    normed: Rows
    projected: Projected
    lowered: Projected
    mixed: Rows
    routed: Rows
    raised: Rows
    order: Integers


class Pass(NamedTuple):
    """Take `hidden` through `depth` blocks, in place.

    Attributes:
        starts: Each sequence's first row, and then the number of rows.
        pasts: [layers, sequences], from the first block's layer on.
        stepwise: Each row attends by itself, as it would alone. `partials` then has a row of `head_dim + 1` for each
            row, span and head.
    """

    blocks: Annotated[Any, Block]
    depth: int
    hidden: Rows
    width: int
    sequences: int
    starts: Integers
    pasts: Annotated[Any, Past]
    angles: Annotated[Any, Angles]
    layer_inputs: Rows
    work: Scratch
    stepwise: int
    partials: Floats
    spans: int
    final_norm: Norm
