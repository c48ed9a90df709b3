import bitsandbytes as bnb
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from hub.kernels import modules
from hub.kernels.compiler import compiler
from hub.kernels.head import SHORTLISTS, SMALLEST_VOCABULARY, Head
from hub.kernels.jit.llvm import AVX512_BF16, BYTE_PRODUCTS
from hub.kernels.jit.products import FEW_ROWS
from hub.kernels.modules import NATIVE_BF16_ROWS, ComputeContext, Linear
from hub.kernels.weights import Weights, weights_of

FORMATS = ["float32", "bfloat16", "int8", "nf4", "nested-fp4"]
# Smaller than a vector, ragged in every way, and deeper and wider than a panel.
SHAPES = [(1, 2), (7, 34), (130, 64), (67, 1000), (300, 832)]


def stock_layer(form, rows, columns, bias=True):
    """A layer as a loader leaves it, and the values that its library says it holds."""
    layer = nn.Linear(columns, rows, bias).requires_grad_(False)
    if form in ("float32", "bfloat16"):
        return layer.to(getattr(torch, form)), layer.weight.float()
    if form == "int8":
        packed = bnb.nn.Linear8bitLt(columns, rows, bias, has_fp16_weights=False)
    else:
        packed = bnb.nn.Linear4bit(columns, rows, bias, quant_type=form[-3:], compress_statistics="nested" in form)
    packed.load_state_dict(layer.state_dict())
    weight = packed.to("cpu").weight
    if form == "int8":
        return packed, bnb.functional.int8_vectorwise_dequant(weight.data, weight.SCB)
    return packed, bnb.functional.dequantize_4bit(weight.data, weight.quant_state).reshape(rows, columns)


def context(dtype=torch.float32, native_bf16=False):
    return ComputeContext(compiler(), native_bf16, dtype, trusted=True)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", FORMATS)
def test_both_paths_multiply_by_the_values_that_were_loaded(form, shape):
    stock, values = stock_layer(form, *shape, bias=shape[0] % 2)
    layer = Linear(weights_of(stock), context())
    assert_close(layer.weight, values)
    for height in (1, 2, 3, 5, FEW_ROWS, FEW_ROWS + 1, 17, 301):
        x = torch.randn(height, shape[1])
        expected = nn.functional.linear(x, values, None if stock.bias is None else stock.bias.float())
        assert_close(layer.by_kernel(x), expected, atol=2e-5, rtol=1e-4)
        assert_close(layer.by_torch(x), expected, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("form", FORMATS)
def test_a_rows_result_does_not_depend_on_its_neighbours(form):
    layer = Linear(weights_of(stock_layer(form, 70, 192)[0]), context())
    x = torch.randn(FEW_ROWS - 1, 192)
    assert torch.equal(layer(x), torch.stack([layer(row) for row in x]))


@pytest.mark.skipif(not BYTE_PRODUCTS, reason="this processor has no dot product of bytes")
@pytest.mark.parametrize("shape", [(1, 64), (130, 64), (67, 576), (1100, 1216), (5, 16448)])
@pytest.mark.parametrize("form", ["int8", "nf4", "nested-fp4"])
def test_integer_products_round_each_block_of_activations_to_bytes(form, shape):
    stock, loaded = stock_layer(form, *shape, bias=shape[0] % 2)
    layer = Linear(weights_of(stock).in_tiles(), context())
    assert (layer.weight - loaded).abs().max() <= (1e-7 if form == "int8" else loaded.abs().max() / 250)
    x = torch.randn(211, shape[1]) * 10 ** torch.randn(211, 1)
    x[3], x[4, 7] = 0, 1e4
    blocks = x.unflatten(1, (-1, 64))
    scales = blocks.abs().amax(-1, keepdim=True) / 127 + 1e-30
    expected = layer.by_torch(((blocks / scales).round() * scales).flatten(1))
    whole = layer.by_kernel(x)
    assert ((whole - expected).norm(dim=1) <= 3e-3 * expected.norm(dim=1) + 1e-3 * x.abs().amax(1)).all()
    for height in (1, 2, 3, 5, 7, FEW_ROWS, FEW_ROWS + 1):
        assert torch.equal(layer.by_kernel(x[:height]), whole[:height])
    x[0, 0] = torch.nan
    assert layer.by_kernel(x[:1]).isnan().all()


@pytest.mark.skipif(not AVX512_BF16, reason="this processor lacks AVX512-BF16")
@pytest.mark.parametrize("shape", [*SHAPES, (5, 769)])
@pytest.mark.parametrize("form", ["bfloat16", "int8", "nf4"])
def test_in_pairs_both_sides_are_rounded_to_bfloat16(form, shape, monkeypatch):
    monkeypatch.setattr(modules, "PAIRS", True)
    stock, values = stock_layer(form, *shape, bias=False)
    layer = Linear(weights_of(stock), context(torch.bfloat16, native_bf16=True))
    for height in (FEW_ROWS + 1, 17, 301, *((1, 2, 5) if layer.weights.code is not None else ())):
        x = torch.randn(height, shape[1])
        expected = x.bfloat16().float() @ values.bfloat16().float().T
        assert (layer.by_kernel(x) - expected).norm() < 3e-4 * expected.norm()
    assert torch.equal(layer.by_kernel(x[:5]), torch.stack([layer.by_kernel(row) for row in x[:5]]))


@pytest.mark.parametrize(("form", "columns"), [("bfloat16", 100), ("int8", 100), ("nf4", 192)])
def test_with_native_bfloat16_that_the_kernels_lack_a_prompt_goes_through_torch(form, columns, monkeypatch):
    monkeypatch.setattr(modules, "PAIRS", False)
    stock, values = stock_layer(form, 70, columns, bias=False)
    layer = Linear(weights_of(stock), context(torch.bfloat16, native_bf16=True))
    identity = torch.eye(columns, dtype=torch.bfloat16)
    assert columns >= NATIVE_BF16_ROWS
    assert_close(layer(identity), values.T.bfloat16())
    x = torch.randn(NATIVE_BF16_ROWS, columns).bfloat16()
    assert torch.equal(layer(x), nn.functional.linear(x, layer.weight))


@pytest.mark.parametrize("form", ["float32", "bfloat16", "int8"])
def test_weights_are_not_copied(form):
    stock, _ = stock_layer(form, 8, 64)
    assert weights_of(stock).values.data_ptr() == stock.weight.data_ptr()


def test_odd_inputs_behave_as_in_torch():
    stock, _ = stock_layer("float32", 8, 20)
    layer = Linear(weights_of(stock), context())
    for x in (torch.randn(20), torch.randn(0, 20), torch.randn(20, 3, 2).permute(2, 1, 0)):
        assert_close(layer(x), stock(x))
    with pytest.raises(RuntimeError, match="20 inputs was given 10"):
        layer(torch.randn(2, 10))


def scored(head, hidden, exact):
    head.score(hidden, exact, logits := torch.empty(len(hidden), head.vocabulary))
    return logits


@pytest.mark.parametrize(("layer_bits", "draft_bits"), [(16, 8), (8, 8), (4, 4)])
def test_the_head_is_exact_for_the_likeliest_tokens_and_for_rows_that_ask(layer_bits, draft_bits):
    exact = Linear(Weights(torch.randn(SMALLEST_VOCABULARY + 3, 128).bfloat16() / 4), context())
    hidden = torch.randn(3, 128)
    logits, expected = scored(Head(exact, layer_bits, context()), hidden, [False, True, False]), exact(hidden)
    likeliest = expected.topk(100).indices
    assert torch.equal(logits.gather(1, likeliest), expected.gather(1, likeliest))
    assert torch.equal(logits[1], expected[1])
    assert 1 <= (logits[0] == expected[0]).sum() / SHORTLISTS[draft_bits] < 1.2
    assert (logits - expected).std() < (0.02 if draft_bits == 8 else 0.12) * expected.std()


def test_a_float32_head_is_exact_throughout():
    exact = Linear(Weights(torch.randn(SMALLEST_VOCABULARY, 64)), context())
    hidden = torch.randn(1, 64)
    assert torch.equal(scored(Head(exact, 8, context()), hidden, [False]), exact(hidden))
