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
from hub.kernels.jit.integers import BAND
from hub.kernels.jit.products import FEW_ROWS
from hub.kernels.jit.self_attention import SPAN
from hub.kernels.modules import Linear
from hub.models.cache_layers import new_cache
from hub.models.quantization import bitsandbytes_config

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
PAD = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
PARTIAL = {"rope_type": "default", "rope_theta": 1e4, "partial_rotary_factor": 0.5}
EXPERTS = {"experts_implementation": "eager", "num_experts": 7, "num_experts_per_tok": 3, "moe_intermediate_size": 38}
DELTA = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 19,
    "linear_value_head_dim": 90,
    "rope_parameters": PARTIAL | {"mrope_section": [2, 2, 1]},
}
GEMMA4 = RAGGED | {
    "num_hidden_layers": 6,
    "layer_types": ["sliding_attention", "sliding_attention", "full_attention"] * 2,
    "sliding_window": 17,
    "global_head_dim": 40,
    "hidden_size_per_layer_input": 70,
    "vocab_size_per_layer_input": 101,
    "final_logit_softcapping": 3.0,
}
CONFIGS = {
    "biases": tf.LlamaConfig(**RAGGED, attention_bias=True, mlp_bias=True),
    "yarn": tf.Qwen2Config(**RAGGED | {"head_dim": 144, "num_attention_heads": 14}, rope_parameters=YARN),
    "longrope": tf.LlamaConfig(**RAGGED | {"num_key_value_heads": 6}, rope_parameters=LONGROPE),
    "head-norms": tf.Qwen3Config(**RAGGED | {"head_dim": 64, "num_attention_heads": 16, "num_key_value_heads": 1}),
    "no-window": tf.MistralConfig(**RAGGED, sliding_window=None),
    "pairs": tf.Ernie4_5Config(**RAGGED, use_bias=True),
    "window": tf.MistralConfig(**RAGGED, sliding_window=SPAN + 30),
    "multipliers": tf.GraniteConfig(
        **RAGGED, embedding_multiplier=3.0, residual_multiplier=0.3, logits_scaling=4.0, attention_multiplier=0.1
    ),
    "no-positions": tf.SmolLM3Config(**RAGGED | PAD, no_rope_layers=[1, 0]),
    "joined-matrices": tf.Phi3Config(**RAGGED | PAD, rope_parameters=PARTIAL, sliding_window=50),
    "capped": tf.Gemma2Config(**RAGGED, sliding_window=9, attn_logit_softcapping=0.5, final_logit_softcapping=2.0),
    "sandwich": tf.Gemma3TextConfig(**RAGGED, sliding_window=9, layer_types=["sliding_attention", "full_attention"]),
    "shared-keys": tf.Gemma4TextConfig(**GEMMA4, num_kv_shared_layers=3, use_double_wide_mlp=True),
    "keys-as-values": tf.Gemma4TextConfig(
        **GEMMA4 | {"hidden_size_per_layer_input": 0}, attention_k_eq_v=True, num_global_key_value_heads=1
    ),
    "convolution": tf.Lfm2Config(**RAGGED, layer_types=["conv", "full_attention"], conv_bias=True),
    "delta-net": tf.Qwen3_5TextConfig(**RAGGED | DELTA),
    "delta-net-experts": tf.Qwen3_5MoeTextConfig(**RAGGED | DELTA | EXPERTS, shared_expert_intermediate_size=30),
    "experts": tf.Qwen3MoeConfig(**RAGGED | EXPERTS, norm_topk_prob=False, mlp_only_layers=[0]),
    "biased-router": tf.Ernie4_5_MoeConfig(**RAGGED | EXPERTS, moe_num_shared_experts=2, moe_layer_start_index=1),
}


def shaken(model):
    """Fresh biases are zero and fresh gains are one, which would hide a kernel that ignored them."""
    for name, weight in model.named_parameters():
        weight.normal_(1 if "norm.weight" in name else 0, 0.1)
        if "q_norm" in name and isinstance(model, tf.Gemma4ForCausalLM):
            weight.mul_(0.2)  # Its attention has no other scale.
    for name, buffer in model.named_buffers():
        if name.endswith("layer_scalar"):
            buffer.fill_(0.7)
    return model.eval()


def stock_and_fast(model):
    fast = copy.deepcopy(shaken(model))
    path = speed_up(fast)
    assert (path.description, path.notices) == (FUSED, ())
    return model, fast, path.runner


def read(model, tokens, *cuts):
    """A stock model gets a stock cache."""
    cache = (new_cache if isinstance(model.lm_head, Linear) else lambda config: tf.DynamicCache(config=config))(
        model.config
    )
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
@pytest.mark.parametrize("name", ["biases", "shared-keys", "convolution", "delta-net-experts"])
def test_requests_stepped_together_get_the_bits_they_get_alone(name, threads, monkeypatch):
    _, fast, runner = stock_and_fast(tf.AutoModelForCausalLM.from_config(CONFIGS[name]))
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
    monkeypatch.setattr("hub.engine.fast_path.may_round", lambda model: native)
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


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize(("quant", "bits", "loss"), [("8bit", 8, 0.01), ("4bit", 4, 0.1)])
def test_experts_are_quantized_with_the_linear_layers(quant, bits, loss, threads, monkeypatch, tmp_path):
    """Every token goes to every expert, so that each gets more rows than one integer product takes."""
    sizes = {"hidden_size": 192, "head_dim": 32, "moe_intermediate_size": 320, "num_experts": 3}
    stock = shaken(tf.AutoModelForCausalLM.from_config(tf.Qwen3MoeConfig(**RAGGED | EXPERTS | sizes)))
    stock.save_pretrained(tmp_path)
    narrow = bitsandbytes_config(["lm_head"], quant, torch.bfloat16, offloads=False)
    fast = tf.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.bfloat16, quantization_config=narrow)
    layers, path = list(fast.model.layers), speed_up(fast)
    assert (path.description, path.notices) == (FUSED, ())

    for ours, theirs in zip(layers, stock.model.layers, strict=True):
        for stack, weight in zip(ours.mlp.experts.stacks, theirs.mlp.experts.parameters(), strict=True):
            assert stack.matrix.bits == bits
            assert (stack.floats().view_as(weight) - weight).norm() < loss * weight.norm()
            weight.copy_(stack.floats().view_as(weight))
        for name in ("q_proj", "k_proj", "v_proj", "o_proj"):
            getattr(theirs.self_attn, name).weight.copy_(getattr(ours.self_attn, name).weights.floats())
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    tokens = torch.randint(101, (2 * BAND + 9,))
    (expected, _), (logits, cache) = read(stock, tokens), read(fast, tokens[:-1])
    logits = torch.cat([logits, *path.runner.forward([Chunk([int(tokens[-1])], len(tokens) - 1, cache)])])
    assert ((logits - expected).norm(dim=1) < 0.1 * expected.norm(dim=1)).all()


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
