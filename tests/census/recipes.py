"""What the general rules cannot know of an architecture's small checkpoint.

A recipe may have:
    config: Settings that depend on one another, set after shrinking. A dot reaches into a part.
    like: The architecture whose processor it borrows, and `classes` of the processor's parts.
    processor, image_processor, video_processor: Their settings; `pixels` go to both of the last two.
    tokens: The spelling of named tokens that the processor and the model must agree on.
    template: In place of the plain one; `None` for a model that is published without.
    adds_bos, spare_tokens: Of its tokenizer.
    codes: The token's name for each entry of its pictures' codebook.
    slot: The token that pictures fill, where that is not the processor's `image_token`.
    image_placeholder, video_placeholder: What the template writes around `{}`, the processor's token.
"""

import transformers as tf

from tests.census.readers import template
from tests.tiny import templates

MAMBA, FULL, SLIDING = "linear_attention", "full_attention", "sliding_attention"


def _square(side):
    return {"height": side, "width": side}


def _pinpoints(side):
    return {"image_grid_pinpoints": [[side, 2 * side], [2 * side, side], [2 * side, 2 * side]]}


def _anyres(side, **processor):
    return {"config": _pinpoints(side), "image_processor": _pinpoints(side), "processor": processor}


_CLIP = {"num_additional_image_tokens": 1}
_GLM = {
    "tokens": {
        f"{kind}_{mark}": f"<|{word}_of_{kind}|>"
        for kind in ("image", "video")
        for mark, word in (("start", "begin"), ("end", "end"))
    }
}
_TILES = {
    "pixels": {"size": {"longest_edge": 256}, "max_image_size": {"longest_edge": 128}},
    "processor": {"image_seq_len": 4},
}
_INTERNVL = {
    "config": {"vision_config.image_size": [56, 56], "image_seq_length": 4},
    "image_processor": {"max_patches": 4},
    "processor": {"image_seq_length": 4},
}
_SLICES = {"pixels": {"scale_resolution": 128}}
_MOLMO = {
    "config": {
        "adapter_config.vision_feature_layer": [1, 0],
        "vision_config.image_size": [168, 168],
        "vision_config.num_position_embeddings": 144,
    },
    "pixels": {"size": _square(168)},
    "image_processor": {"max_crops": 2},
    "tokens": {"image_patch": "<im_patch>", "image_start": "<im_start>", "image_end": "<im_end>"},
    "image_placeholder": "{}",
}
_OMNI = {"tokens": {"vision_start": "<|vision_bos|>", "vision_end": "<|vision_eos|>"}}
_GEMMA4 = {"pixels": {"max_soft_tokens": 70}}
_LOOP = {"n_layers_per_attn_res_block": 1, "loop_layer_index_start": 1, "loop_layer_index_end": 2}
_PIXTRAL = {"image_processor": {"patch_size": 14}}


def _sam(part):
    """The models around it count on its full 1024 pixels, which only its windows read quickly."""
    return {f"{part}.image_size": 1024, f"{part}.global_attn_indexes": []}


RECIPES = {
    "bamba": {"config": {"mamba_d_head": 32}},
    # With its four heads, scores tie at zero, and stock's own choice among them depends on the prompt's length.
    "qwen4_moe": {"config": {"text_config.indexer_n_heads": 32}},
    "qwen4_moe_text": {"config": {"indexer_n_heads": 32}},
    "dbrx": {"config": {"attn_config.kv_n_heads": 2, "ffn_config.ffn_hidden_size": 96}},
    "deepseek_v4": {"config": {"compress_rates.heavily_compressed_attention": 16, "o_groups": 2}},
    "dory": {
        "config": {
            "layer_types": [SLIDING, "mlp", FULL, "mlp", SLIDING, "mlp"],
            "num_hidden_layers": 6,
            "n_input_layers": 2,
            "n_recurrent_layers": 2,
            "n_output_layers": 2,
        }
    },
    "falcon_h1": {"config": {"mamba_d_head": 4}},
    "gpt_neo": {"config": {"attention_types": [[["global", "local", "local"], 1]], "window_size": 24}},
    "granitemoehybrid": {"config": {"mamba_d_head": 16}},
    "hrm_text": {"config": {"num_layers_per_stack": 1, "num_hidden_layers": 8}},
    "inkling2_loop_text": {"config": _LOOP},
    "jamba": {"config": {"attn_layer_period": 2, "attn_layer_offset": 1}},
    "kolibri1_1": {
        "config": {
            "layer_types": [SLIDING, "indexed_attention", SLIDING, "indexed_attention"],
            "num_hidden_layers": 4,
            "index_layers": [1],
            "kv_source_layers": [0, 1, 2, 1],
            "index_pool_size": 64,
        }
    },
    "mamba2": {"config": {"num_heads": 8, "n_groups": 2}},
    "recurrent_gemma": {"config": {"num_hidden_layers": 4}},
    "zamba": {"config": {"num_hidden_layers": 4, "layers_block_type": [MAMBA, "hybrid"] * 2}},
    "zamba2": {"config": {"mamba_headdim": 16, "attention_head_dim": 64}},
    # Those that see.
    "apertus1p5": {
        "spare_tokens": 64,
        "pixels": {"size": {"min_pixels": 1024, "max_pixels": 4096}},
        "config": {"audio_config.codebook_dim": 64, "image_token_offset": 256, "audio_token_offset": 288},
    },
    "aya_vision": {"processor": {"img_size": 56, "patch_size": 28}, "slot": "<|IMG_PATCH|>"},
    "cohere2_vision": {"image_processor": {"max_patches": 4, "patch_size": 2}},
    "cohere_compass": {
        "tokens": {name: f"<|{name.upper()}|>" for name in ("vision_start", "vision_end")}
        | {"image": "<|IMAGE_PAD|>", "video": "<|VIDEO_PAD|>"}
    },
    "cosmos3_omni": {"like": "qwen3_vl"},
    "deepseek_vl": {"processor": {"num_image_tokens": 16}},
    "deepseek_vl_hybrid": {"processor": {"num_image_tokens": 16}, "pixels": {"high_res_size": _square(64)}},
    "dots3_note": {
        "pixels": {"temporal_patch_size": 1},
        "config": {"vision_config.adapter_in_dim": 32, "audio_config.adapter_input_size": 32},
    },
    "ernie4_5_vl_moe": {
        "config": {"text_config.rope_parameters.mrope_section": [6, 6, 4]},
        "video_processor": {"draw_on_frames": False},
    },
    "gemma3": {"slot": "<|image|>", "config": {"mm_tokens_per_image": 4}, "processor": {"image_seq_length": 4}},
    "gemma4": _GEMMA4,
    "gemma4_unified": _GEMMA4,
    "glm46v": _GLM,
    "glm4v": _GLM,
    "glm4v_moe": _GLM | {"like": "glm4v"},
    "glm5_next": _GLM,
    "glm_ocr": _GLM | {"like": "glm46v"},
    "glmga": _GLM | {"like": "glm46v"},
    "granite4_vision": _anyres(128, downsample_rate="1/2", **_CLIP)
    | {"config": _pinpoints(128) | {"vision_config.hidden_size": 64, "spatial_target_layers": [1]}},
    "hy_v4_vl": {"image_placeholder": "[{}]", "video_placeholder": "[{}]"},
    "inkling2": {"pixels": {"size": _square(40)}},
    "llava_onevision1_5": {"pixels": {"temporal_patch_size": 1}},
    "mllama": {"config": {"vision_config.vision_output_dim": 128}},
    "step3p7": {"pixels": {"size": _square(56), "patch_size": 56}},
    "video_llava": {
        "classes": {"image_processor": tf.VideoLlavaImageProcessor},
        "pixels": {"size": {"shortest_edge": 56}, "crop_size": _square(56)},
    },
    "deepseek_ocr2": {
        "config": _sam("vision_config.sam_config") | {"vision_config.sam_config.downsample_channels": [32, 64]},
        "pixels": {"size": _square(1024)},
    },
    "unlimited_ocr": {
        "config": _sam("vision_config.sam_config") | {"vision_config.sam_config.downsample_channels": [32, 32]},
        "pixels": {"size": _square(1024)},
    },
    "granite_docling": {"image_processor": {"max_patches": 4}, "processor": {"image_seq_len": 1}},
    "hunyuan_vl": {"image_placeholder": "<|image_start|>{}<|image_end|>"},
    "idefics2": {"processor": {"image_seq_len": 32}, "pixels": {"size": {"shortest_edge": 64, "longest_edge": 128}}},
    "idefics3": _TILES,
    "inkling2_loop": {
        "pixels": {"size": _square(40)},
        "config": {f"text_config.{name}": value for name, value in _LOOP.items()},
    },
    "internvl": _INTERNVL,
    "janus": {"processor": {"num_image_tokens": 16}},
    "aria": {
        "config": {
            "vision_config.image_size": 980,
            "vision_config.patch_size": 98,
            "projector_patch_to_query_dict": {100: 256},
        }
    },
    "chameleon": {
        "template": None,
        "processor": {"image_seq_length": 16},
        "tokens": {"image": "<image>"},
        "codes": lambda i: f"IMGIMG{i}Z",
        "config": {"vq_config.resolution": 64},
    },
    "emu3": {
        "adds_bos": False,
        "template": template("<|image|>").removeprefix("{{ bos_token }}"),
        "codes": lambda i: f"<|visual token {i:06}|>",
        "config": {"vq_config.hidden_size": 128},
        "pixels": {"min_pixels": 1024, "max_pixels": 4096},
    },
    "fuyu": {"template": None},
    "git": {"template": None},
    "llama4": {
        "slot": "<|patch|>",
        "processor": {"fake_image_token": "<|image|>"},
        "config": {"vision_config.intermediate_size": 128, "vision_config.vision_output_dim": 160},
    },
    "qwen2_5_omni_thinker": _OMNI | {"like": "qwen2_5_omni"},
    "qwen3_omni_moe_thinker": _OMNI | {"like": "qwen3_omni_moe"},
    "lighton_ocr": _PIXTRAL,
    "llava": {"processor": _CLIP},
    "llava_next": _anyres(56, **_CLIP),
    "llava_next_video": _anyres(56, **_CLIP),
    "llava_onevision": _anyres(56, num_image_tokens=16),
    "minicpm_ocr": _SLICES,
    "minicpmv4_6": _SLICES,
    "minicpmv4_7": _SLICES,
    "mistral3": _PIXTRAL,
    "mistral_large4": _PIXTRAL | {"config": {"text_config.kv_source_layers": None}},
    "molmo2": _MOLMO,
    "muse_glimmer": {"config": {"out_hidden_size": 256}},
    "muse_spark": {
        "config": {"out_hidden_size": 256, "audio_config.out_hidden_size": 64, "audio_config.hidden_sizes": [8] * 4}
    },
    "nemotron_h_omni": {
        "classes": {"feature_extractor": tf.WhisperFeatureExtractor},
        "pixels": {"norm_mean": [0.5] * 3, "norm_std": [0.5] * 3, "min_num_patches": 16},
    },
    "ovis2": {"slot": "<IMG_ATOM>", "processor": {"image_seq_length": 16}},
    "ovis2_5": {"image_placeholder": "{}", "video_placeholder": "{}"},
    "paligemma": {
        "template": None,
        "tokens": {"image": "<image>"},
        "config": {"vision_config.projection_dim": 128, "projection_dim": 128},
        "pixels": {"image_seq_length": 16},
    },
    "qianfan_ocr": _INTERNVL | {"image_placeholder": "<image>"},
    "qwen3_vl_moe": {"like": "qwen3_vl"},
    "smolvlm": _TILES | {"tokens": {"video": "<video>", "image": "<image>"}, "template": templates.SMOLVLM},
    "vipllava": {
        "config": {"vision_feature_layer": [-2, -1]},
        "processor": _CLIP | {"vision_feature_select_strategy": "default"},
    },
}
