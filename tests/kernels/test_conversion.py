"""Our products inside transformers' own forward, whether or not the kernels know the architecture."""

import copy

import pytest
import torch
import transformers as tf

from hub.engine import fast_path
from hub.kernels import conversion
from hub.kernels.families import READERS
from hub.kernels.modules import FastExperts

TINY = {
    "vocab_size": 99,
    "pad_token_id": 0,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
}
OTHERS = {
    "bloom": {},
    "falcon": {},
    "gemma2": {"head_dim": 16},
    "gpt2": {},
    "gpt_oss": {"head_dim": 16, "num_local_experts": 4},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "mamba": {},
    "mixtral": {},
    "opt": {"ffn_dim": 96, "word_embed_proj_dim": 64},
    "phi3": {},
    "qwen3_moe": {"num_experts": 8, "moe_intermediate_size": 32},
}


def converted(model_type):
    config = tf.AutoConfig.for_model(model_type, **TINY | OTHERS[model_type])
    stock = tf.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    model = copy.deepcopy(stock)
    path = fast_path.speed_up(model)
    fused = model_type in READERS
    assert (path.description, path.notices, bool(path.runner)) == (
        fast_path.FUSED if fused else fast_path.PRODUCTS,
        (),
        fused,
    )
    return stock.float(), model


def error(stock, model):
    tokens = torch.randint(1, 99, (1, 20))
    expected = stock(tokens).logits
    return (model(tokens).logits - expected).norm() / expected.norm()


@pytest.mark.parametrize("model_type", OTHERS)
def test_they_keep_their_results(model_type, monkeypatch):
    monkeypatch.setattr(fast_path, "native_bf16", lambda: False)
    stock, model = converted(model_type)
    assert model.dtype == torch.float32
    assert error(stock, model) < 1e-3
    assert any(isinstance(module, FastExperts) for module in model.modules()) == (
        model_type in ("mixtral", "qwen3_moe")
    )


def test_weights_that_stay_with_torch_are_not_widened_if_they_are_many(monkeypatch):
    monkeypatch.setattr(conversion, "WIDENING_BYTES", 0)
    stock, model = converted("gpt2")
    assert {weight.dtype for weight in model.parameters()} == {torch.bfloat16}
    assert error(stock, model) < 0.05
