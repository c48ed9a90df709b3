"""The config and the tokenizer of each text family."""

import transformers as tf

from tests.tiny import templates
from tests.tiny.bytes_tokenizer import byte_tokenizer, qwen_tokenizer, vocabulary

DECODER = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    # With the default of 0.02, the logits would hardly depend on positions and pixels.
    "initializer_range": 0.2,
}
SLIDING_WINDOW = 24


def _family(config_class, tokenizer, template, *other_ends, **settings):
    tokenizer.chat_template = template
    return config_class(**DECODER | vocabulary(tokenizer, *other_ends) | settings), tokenizer


def _ernie_tokenizer():
    return byte_tokenizer("</s>", "<unk>", ["<|begin_of_sentence|>", "<|end_of_sentence|>"], bos="<s>")


def _llama2_tokenizer(*special):
    return byte_tokenizer("</s>", "<unk>", special, bos="<s>", adds_bos=True)


def ernie4_5():
    return _family(tf.Ernie4_5Config, _ernie_tokenizer(), templates.ERNIE, head_dim=32)


def ernie4_5_moe():
    experts = {"moe_intermediate_size": 64, "moe_k": 2, "moe_num_experts": 4, "moe_num_shared_experts": 1}
    return _family(tf.Ernie4_5_MoeConfig, _ernie_tokenizer(), templates.ERNIE, moe_layer_start_index=1, **experts)


def llama2():
    return _family(tf.LlamaConfig, _llama2_tokenizer(), templates.LLAMA2, num_key_value_heads=4)


def llama3():
    special = ["<|start_header_id|>", "<|end_header_id|>", "<|eom_id|>", "<|python_tag|>"]
    tokenizer = byte_tokenizer("<|eot_id|>", "<|end_of_text|>", special, bos="<|begin_of_text|>", adds_bos=True)
    rope = {
        "rope_type": "llama3",
        "rope_theta": 500000.0,
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    }
    ends = ("<|end_of_text|>", "<|eom_id|>")
    return _family(tf.LlamaConfig, tokenizer, templates.LLAMA3, *ends, rope_parameters=rope, tie_word_embeddings=True)


def qwen2():
    return _family(tf.Qwen2Config, qwen_tokenizer(), templates.QWEN2, "<|endoftext|>", tie_word_embeddings=True)


def qwen3():
    return _family(tf.Qwen3Config, qwen_tokenizer(), templates.QWEN3, "<|endoftext|>", head_dim=32)


def mistral():
    tokenizer = _llama2_tokenizer("[INST]", "[/INST]")
    return _family(tf.MistralConfig, tokenizer, templates.MISTRAL, sliding_window=SLIDING_WINDOW)


def minicpm():
    """Its weights are named as Llama's; `as_openbmb_ships` gives the config that goes with them."""
    return _family(tf.LlamaConfig, _llama2_tokenizer(), templates.MINICPM, tie_word_embeddings=True)


def as_openbmb_ships(config):
    """A config that names remote code, and leaves tied embeddings to that code's default."""
    shared = [*DECODER, "vocab_size", "bos_token_id", "eos_token_id", "hidden_act", "rms_norm_eps"]
    return {name: getattr(config, name) for name in shared} | {
        "model_type": "minicpm",
        "architectures": ["MiniCPMForCausalLM"],
        "auto_map": {
            "AutoConfig": "configuration_minicpm.MiniCPMConfig",
            "AutoModelForCausalLM": "modeling_minicpm.MiniCPMForCausalLM",
        },
        "rope_scaling": None,
        "torch_dtype": "bfloat16",
        "scale_emb": 12,
        "scale_depth": 1.4,
        "dim_model_base": 16,
    }
