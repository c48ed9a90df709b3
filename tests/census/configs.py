"""Each architecture's config: at full size, and shrunk."""

import copy
import inspect

import transformers as tf

from hub.models import compat
from tests.census.recipes import RECIPES
from tests.census.shrinking import shrink

SEEING = tuple(name for name in compat.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES if name != "mistral4")
"""transformers lists Mistral 4, a model of text alone, among them too."""
ARCHITECTURES = tuple(sorted({*SEEING, *compat.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES}))

_ROPE = {"rope_type": "default", "rope_theta": 10000.0}
_COMPASS = {
    "layer_types": (["sliding_attention"] * 3 + ["full_attention"]) * 10,
    "rope_parameters": {"sliding_attention": _ROPE, "full_attention": None},
}
_QWEN4_INDEXER = {"indexer_n_heads": 16, "indexer_kv_heads": 1, "indexer_head_dim": 256, "indexer_budget": 2048}
_QWEN4_INDEXER |= {"indexer_compress_ratio": 4}
_GEMMA4_E2B = {"hidden_size": 1536, "intermediate_size": 6144, "num_hidden_layers": 35, "num_key_value_heads": 1}
_GEMMA4_E2B |= {"layer_types": (["sliding_attention"] * 4 + ["full_attention"]) * 7, "num_kv_shared_layers": 20}
_GEMMA4_E2B |= {"use_double_wide_mlp": True, "final_logit_softcapping": 30.0}

COMPLETED = {
    "aya_vision": {"vision_config": {"model_type": "siglip_vision_model", "image_size": 364, "patch_size": 14}},
    "bamba": {"attn_layer_indices": [9, 18, 27]},
    "chameleon": {"vocabulary_map": {"<image>": 8711}},
    "cohere_compass": {"text_config": _COMPASS},
    "cohere_compass_text": _COMPASS,
    "dbrx": {"attn_config": {"rope_theta": 500000.0, "kv_n_heads": 8, "clip_qkv": 8.0}},
    "deepseek_ocr2": {"text_config": {"mlp_layer_types": ["dense"] + ["sparse"] * 31, "num_experts_per_tok": 6}},
    "deepseek_v2": {"num_experts_per_tok": 6},
    "dots1": {"n_shared_experts": 2, "n_routed_experts": 128, "num_experts_per_tok": 6, "first_k_dense_replace": 1},
    "emu3": {"vocabulary_map": {"<|extra_200|>": 151846, "<image>": 151854}},
    "gemma4": {"text_config": _GEMMA4_E2B, "vision_config": {}},
    "gemma4_assistant": {"text_config": {"hidden_size_per_layer_input": 0, "vocab_size_per_layer_input": 0}},
    "gemma4_unified": {"vision_config": {}},
    "gemma4_text": _GEMMA4_E2B,
    "granite4_vision": {"spatial_target_layers": [31], "downsample_rate": "1/2", "deepstack_layer_map": [[-2, 0]]},
    "granitemoehybrid": {"layer_types": (["linear_attention"] * 7 + ["full_attention"]) * 4},
    "hunyuan_v1_dense": {"head_dim": 128},
    "hunyuan_v1_moe": {"head_dim": 128, "num_experts": 64, "moe_topk": 8},
    "hunyuan_vl": {"text_config": {"head_dim": 128, "rope_parameters": _ROPE | {"mrope_section": [16] * 4}}},
    "step3p7": {"text_config": {"sliding_window": 512}},
    "lfm2": {"full_attn_idxs": [2, 5, 8]},
    "lfm2_moe": {"layer_types": ["conv", "conv", "full_attention", "conv"] * 8},
    "ministral": {"head_dim": 128},
    "nemotron": {"num_key_value_heads": 8},
    "qwen2_5_omni_thinker": {"vision_start_token_id": 151652},
    "qwen3_omni_moe_thinker": {"vision_start_token_id": 151652},
    "xmod": {"default_language": "en_XX"},
    "qwen4_exp": {"text_config": _QWEN4_INDEXER},
    "qwen4_exp_text": _QWEN4_INDEXER,
}
"""What a default config leaves out, or has wrong, so that no model can be built from it. A dot reaches into a part."""


def full_size(architecture):
    kind = tf.CONFIG_MAPPING[architecture]
    as_decoder = {"is_decoder": True} if getattr(kind, "is_decoder", None) is False else {}
    return kind(**as_decoder, **copy.deepcopy(COMPLETED.get(architecture, {})))


def shrunk(architecture):
    """The settings of its small config."""
    settings = full_size(architecture).to_dict()
    text = settings.get("text_config") or settings
    if architecture in SEEING and _has_mrope(architecture) and "rope_type" in (text.get("rope_parameters") or {}):
        text["rope_parameters"].setdefault("mrope_section", [1, 1, 1])
    return _changed(shrink(settings), RECIPES.get(architecture, {}).get("config", {}))


def _has_mrope(architecture):
    """Such a model has sections of its own for a config that gives none, and they fit only its full size."""
    name = compat.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES[architecture]
    return "def get_rope_index" in inspect.getsource(inspect.getmodule(getattr(tf, name)))


def _changed(settings, changes):
    for path, value in changes.items():
        *parts, name = path.split(".")
        place = settings
        for part in parts:
            place = place.setdefault(part, {})
        place[name] = copy.deepcopy(value)
    return settings
