"""Layers with a low-rank change against the same through torch, at shapes that fit no vector."""

import copy
from itertools import cycle

import pytest
import torch
import transformers as tf
from torch import nn
from torch.testing import assert_close

from hub.engine.batch import Chunk
from hub.engine.fast_path import FUSED, speed_up
from hub.kernels.adapted import AdaptedLinear
from hub.kernels.compiler import compiler
from hub.kernels.jit.products import FEW_ROWS
from hub.kernels.modules import ComputeContext, Linear
from hub.kernels.weights import Weights
from hub.models.adapters.layer import LoraLinear
from hub.models.cache_layers import new_cache
from tests.kernels.test_layers import CONFIGS, read, shaken

QUICK = ("joined-matrices", "delta-net-experts")


def with_change(base, rank, *, gain, dtype=torch.float32):
    rows, columns = base.out_features, base.in_features
    down, up = (torch.randn(shape).div(6).to(dtype) for shape in ((rank, columns), (rows, rank)))
    return LoraLinear(
        base, down, up, 1 + torch.randn(rows) / 5 if gain else None, torch.randn(rows) / 9 if rank % 2 else None
    )


@pytest.mark.parametrize("name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in CONFIGS])
def test_every_kind_of_block(name):
    stock, ranks, gains = shaken(tf.AutoModelForCausalLM.from_config(CONFIGS[name])), cycle((5, 0, 1, 16)), cycle("g  ")
    for path, layer in list(stock.get_decoder().named_modules()):
        if isinstance(layer, nn.Linear):
            stock.get_decoder().set_submodule(path, with_change(layer, next(ranks), gain=next(gains) == "g"))
    fast, tokens = copy.deepcopy(stock), torch.randint(3, 100, (45,))
    path = speed_up(fast)
    assert (path.description, path.notices) == (FUSED, ())
    expected = read(stock, tokens)[0]
    prompt, cache = read(fast, tokens[:40])
    (steps,) = path.runner.forward([Chunk(tokens[40:].tolist(), 40, cache, 5, True)])
    assert_close(torch.cat([prompt, steps]), expected, atol=2e-4, rtol=2e-3)

    together, alone = new_cache(fast.config), new_cache(fast.config)
    other = Chunk([7, 8, 9], 0, new_cache(fast.config), 3, True)
    in_company = path.runner.forward([other, Chunk([5], 0, together, 1, True)])[1]
    assert torch.equal(in_company, path.runner.forward([Chunk([5], 0, alone, 1, True)])[0])


@pytest.mark.parametrize("native_bf16", [False, True])
@pytest.mark.parametrize("rank", [0, 3, pytest.param(256, marks=pytest.mark.slow)])
@pytest.mark.parametrize("stored", [Weights, lambda w: Weights(w).in_8_bits(), lambda w: Weights(w).in_4_bits()])
def test_one_layer_in_each_format(stored, rank, native_bf16):
    context = ComputeContext(
        compiler(), native_bf16, torch.bfloat16 if native_bf16 else torch.float32, rounding=True, trusted=True
    )
    columns = 201 if stored is Weights else 192
    base = Linear(context.arranged(stored(torch.randn(1100, columns).div(8).bfloat16())), context)
    stock = with_change(base, rank, gain=True, dtype=torch.bfloat16)
    ours = AdaptedLinear(stock, base)
    assert ours.weights.values is base.weights.values
    for height in (1, FEW_ROWS, FEW_ROWS + 1, 301):
        x = torch.randn(height, columns)
        expected = stock(x)
        for out in (ours.by_kernel(x), ours.by_torch(x)):
            assert (out - expected).norm() < 0.02 * expected.norm()
