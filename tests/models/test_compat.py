"""Each reach into transformers' internals, alone, so that a failure names the one that a release broke."""

import pytest
import torch
import transformers as tf

from hub.core.errors import ModelError
from hub.models import compat

SMALL = {"vocab_size": 8, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}


def empty(config):
    with torch.device("meta"):
        return tf.AutoModelForCausalLM.from_config(config)


@pytest.mark.parametrize("name", compat.INTERNALS)
def test_an_internal_name_is_where_we_look(name):
    assert getattr(compat, name)


def test_a_name_that_has_moved_is_explained(monkeypatch):
    monkeypatch.delattr("transformers.pytorch_utils.Conv1D")
    with pytest.raises(ModelError, match=r"no transformers\.pytorch_utils\.Conv1D\. Upgrade"):
        _ = compat.Conv1D


def test_takes_dynamic_cache():
    assert compat.takes_dynamic_cache(empty(tf.LlamaConfig(**SMALL)))
    assert not compat.takes_dynamic_cache(empty(tf.RwkvConfig(hidden_size=8, num_hidden_layers=2)))


def test_unsplittable_modules():
    assert compat.unsplittable_modules(empty(tf.LlamaConfig(**SMALL))) == ["LlamaDecoderLayer"]


def test_float32_modules():
    assert "input_layernorm" in compat.float32_modules(empty(tf.GptOssConfig(**SMALL)))


def test_expert_gate():
    experts = empty(tf.Qwen3MoeConfig(**SMALL)).model.layers[0].mlp.experts
    gate, up = torch.tensor([1.0, -2.0]), torch.tensor([3.0, 4.0])
    assert torch.equal(compat.expert_gate(experts)(torch.cat([gate, up])), torch.nn.functional.silu(gate) * up)
