"""Whole layers against transformers' forward, at shapes that fit no vector."""

import copy

import pytest
import torch
import transformers as tf
from torch.testing import assert_close

from hub.engine.batch import Chunk
from hub.engine.fast_path import FUSED, speed_up
from hub.kernels.decoder import PromptLayer
from hub.kernels.encoder import TileLayer
from hub.kernels.jit.products import FEW_ROWS
from hub.kernels.jit.transformer import SPAN
from hub.models.cache_layers import new_cache

RAGGED = {
    "vocab_size": 101,
    "hidden_size": 90,
    "intermediate_size": 150,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 20,
    "max_position_embeddings": 2048,
}
YARN = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0, "original_max_position_embeddings": 512}
LONGROPE = {**YARN, "rope_type": "longrope", "short_factor": [1.0] * 10, "long_factor": [3.0] * 10}
CONFIGS = {
    "biases": tf.LlamaConfig(**RAGGED, attention_bias=True, mlp_bias=True),
    "yarn": tf.Qwen2Config(**RAGGED | {"head_dim": 144, "num_attention_heads": 14}, rope_parameters=YARN),
    "longrope": tf.LlamaConfig(**RAGGED | {"num_key_value_heads": 6}, rope_parameters=LONGROPE),
    "head-norms": tf.Qwen3Config(**RAGGED | {"head_dim": 64, "num_attention_heads": 16, "num_key_value_heads": 1}),
    "no-window": tf.MistralConfig(**RAGGED, sliding_window=None),
    "pairs": tf.Ernie4_5Config(**RAGGED, use_bias=True),
}


def shaken(model):
    """Fresh biases are zero and fresh gains are one, which would hide a kernel that ignored them."""
    for name, weight in model.named_parameters():
        weight.normal_(1 if "norm.weight" in name else 0, 0.1)
    return model.eval()


def stock_and_fast(model):
    fast = copy.deepcopy(shaken(model))
    path = speed_up(fast)
    assert (path.description, path.notices) == (FUSED, ())
    return model, fast, path.runner


def read(model, tokens, *cuts):
    cache = new_cache(model.config)
    logits = [model(chunk[None], cache=cache).logits[0] for chunk in tokens.tensor_split(cuts)]
    return torch.cat(logits), cache


@pytest.mark.parametrize("name", CONFIGS)
def test_prompts_and_steps_give_the_forwards_logits(name):
    stock, fast, runner = stock_and_fast(tf.AutoModelForCausalLM.from_config(CONFIGS[name]))
    assert all(isinstance(layer, PromptLayer) for layer in fast.model.layers)
    for length, cuts in ((3, ()), (SPAN - 1, (5, 6, 40)), (2 * SPAN - 1, ()), (2 * SPAN + 90, (20,))):
        tokens = torch.randint(101, (length,))
        (expected, stock_cache), (logits, cache) = read(stock, tokens, *cuts), read(fast, tokens, *cuts)
        assert_close(logits, expected, atol=1e-4, rtol=1e-4)
        for position in range(length, length + 3):
            expected = stock(torch.tensor([[7]]), cache=stock_cache).logits[0]
            assert_close(runner.forward([Chunk([7], position, cache, exact=False)])[0], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_requests_stepped_together_get_the_bits_they_get_alone(threads, monkeypatch):
    _, fast, runner = stock_and_fast(tf.AutoModelForCausalLM.from_config(CONFIGS["biases"]))
    lengths = [SPAN + 9, *range(2, FEW_ROWS + 3)]
    caches = [read(fast, torch.randint(101, (length,)))[1] for length in lengths]
    alone = [runner.forward([Chunk([n % 101], n, copy.deepcopy(c))])[0] for n, c in zip(lengths, caches, strict=True)]
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    together = torch.cat(runner.forward([Chunk([n % 101], n, c) for n, c in zip(lengths, caches, strict=True)]))
    assert torch.equal(together, torch.cat(alone))
    assert [cache.get_seq_length() for cache in caches] == [length + 1 for length in lengths]


@pytest.mark.parametrize("native", [False, True])
def test_bfloat16_weights_with_and_without_native_arithmetic(native, monkeypatch):
    monkeypatch.setattr("hub.engine.fast_path.native_bf16", lambda: native)
    model = tf.AutoModelForCausalLM.from_config(copy.deepcopy(CONFIGS["biases"]), dtype=torch.bfloat16)
    stock, fast, runner = stock_and_fast(model)
    tokens = torch.randint(101, (100,))
    expected, _ = read(stock.float(), tokens)
    logits, cache = read(fast, tokens[:-1], 70)
    logits = torch.cat([logits, *runner.forward([Chunk([int(tokens[-1])], 99, cache)])])
    assert fast.dtype == cache.layers[0].key_buffer.dtype == (torch.bfloat16 if native else torch.float32)
    assert fast.lm_head.weights.values.dtype == fast.get_input_embeddings().weight.dtype == torch.bfloat16
    assert_close(logits, expected, atol=0.08 if native else 1e-4, rtol=0)


@pytest.mark.parametrize("name", ["biases", "yarn"])
def test_a_long_prompt_in_native_bfloat16_is_as_close_to_float32_as_stock(name, monkeypatch):
    monkeypatch.setattr("hub.engine.fast_path.native_bf16", lambda: True)
    model = tf.AutoModelForCausalLM.from_config(copy.deepcopy(CONFIGS[name]), dtype=torch.bfloat16)
    stock, fast, _ = stock_and_fast(model)
    tokens = torch.randint(101, (2 * SPAN + 91,))
    ours, theirs = (read(side, tokens, 41)[0] for side in (fast, stock))
    expected, _ = read(stock.float(), tokens)
    assert (ours - expected).norm() < 1.1 * (theirs - expected).norm()


def test_a_mask_that_looks_ahead_is_obeyed():
    stock, fast, _ = stock_and_fast(tf.AutoModelForCausalLM.from_config(CONFIGS["biases"]))
    tokens, mask = torch.randint(101, (1, 20)), torch.ones(1, 1, 20, 20, dtype=torch.bool)
    expected, logits = (m(tokens, attention_mask=mask, cache=new_cache(m.config)).logits for m in (stock, fast))
    assert_close(logits, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("padded", [False, True])
def test_the_tower_gives_its_forwards_features(padded):
    vision = {"hidden_size": 72, "intermediate_size": 100, "num_hidden_layers": 2, "num_attention_heads": 3}
    config = tf.SmolVLMConfig(
        vision_config=vision | {"image_size": 48, "patch_size": 2},
        text_config=RAGGED | {"model_type": "llama", "pad_token_id": 0},
    )
    stock, fast, _ = stock_and_fast(tf.SmolVLMForConditionalGeneration(config))
    assert all(isinstance(layer, TileLayer) for layer in fast.model.vision_model.encoder.layers)
    pixels, mask = torch.randn(2, 3, 48, 48), torch.ones(2, 24, 24, dtype=torch.bool)
    mask[1, 20:] = not padded
    expected, features = (model.model.vision_model(pixels, mask).last_hidden_state for model in (stock, fast))
    assert_close(features, expected, atol=1e-4, rtol=1e-4)
