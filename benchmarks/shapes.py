"""The published shapes of the models that are timed, with the tests' tokenizers, templates and processors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import transformers as tf

from tests.tiny import templates, vision
from tests.tiny.bytes_tokenizer import qwen_tokenizer, vocabulary

Design = tuple[tf.PreTrainedConfig, Any]
"""A config, and its tokenizer or processor."""

_SIZES = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
_SIGLIP = {"hidden_size": 1152, "intermediate_size": 4304, "num_hidden_layers": 27, "num_attention_heads": 16}
_QWEN_PIXELS = {"shortest_edge": 256**2, "longest_edge": 4096**2}


def _decoder(*sizes: int, kv_heads: int, **more: object) -> dict[str, Any]:
    """`sizes` are the vocabulary, the width, the feed-forward width, the layers and the heads."""
    usual = {"num_key_value_heads": kv_heads, "max_position_embeddings": 32768, "tie_word_embeddings": True}
    return dict(zip(_SIZES, sizes, strict=True)) | usual | more


def _mrope(theta: float, sections: list[int], **more: object) -> dict[str, Any]:
    return {"rope_type": "default", "rope_theta": theta, "mrope_section": sections, **more}


def _qwen_tower(depth: int, width: int, out: int, **more: object) -> dict[str, Any]:
    sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_heads": width // 64, "out_hidden_size": out}
    return sizes | {"depth": depth, "num_position_embeddings": 2304, **more}


_QWEN3_5 = _decoder(
    248320, 1024, 3584, 24, 8, kv_heads=2, head_dim=256, linear_num_key_heads=16, linear_num_value_heads=16
)


def _text(config_class: type[tf.PreTrainedConfig], *sizes: int, **more: Any) -> Design:
    tokenizer = qwen_tokenizer()
    tokenizer.chat_template = templates.QWEN3_VL
    return config_class(**vocabulary(tokenizer) | _decoder(*sizes, **more)), tokenizer


def _enlarged(tiny: Design, text: dict[str, Any], tower: dict[str, Any], **more: object) -> Design:
    small, processor = tiny
    marks = {name: value for name, value in small.to_dict().items() if name.endswith("_token_id")}
    settings = marks | {"tie_word_embeddings": text["tie_word_embeddings"]} | more
    return type(small)(text_config=vocabulary(processor.tokenizer) | text, vision_config=tower, **settings), processor


def _qwen(tiny: Design, text: dict[str, Any], tower: dict[str, Any]) -> Design:
    config, processor = _enlarged(tiny, text, tower)
    processor.image_processor = tf.Qwen2VLImageProcessor(patch_size=16, size=_QWEN_PIXELS)
    return config, processor


def _qwen3_5() -> Design:
    rope = _mrope(1e7, [11, 11, 10], mrope_interleaved=True, partial_rotary_factor=0.25)
    return _qwen(vision.qwen3_5(None), _QWEN3_5 | {"rope_parameters": rope}, _qwen_tower(12, 768, 1024))


def _qwen3_vl() -> Design:
    rope = _mrope(5e6, [24, 20, 20], mrope_interleaved=True)
    text = _decoder(151936, 2048, 6144, 28, 16, kv_heads=8, head_dim=128, rope_parameters=rope)
    return _qwen(vision.qwen3_vl(None), text, _qwen_tower(24, 1024, 2048, deepstack_visual_indexes=[5, 11, 17]))


def _minicpm_v() -> Design:
    rope = {"rope_type": "default", "rope_theta": 1e7, "partial_rotary_factor": 0.25}
    text = _QWEN3_5 | {"model_type": "qwen3_5_text", "vocab_size": 248094, "rope_parameters": rope}
    tower = _SIGLIP | {"image_size": 980, "patch_size": 14}
    config, processor = _enlarged(vision.minicpmv4_6(None), text, tower, insert_layer_id=6, image_size=1120)
    processor.image_processor = tf.MiniCPMV4_6ImageProcessor(scale_resolution=448, max_slice_nums=9)
    return config, processor


def _paddleocr_vl() -> Design:
    rope = _mrope(5e5, [16, 24, 24])
    text = _decoder(103424, 1024, 3072, 18, 16, kv_heads=2, rope_parameters=rope, tie_word_embeddings=False)
    config, processor = _enlarged(vision.paddleocr_vl(None), text, _SIGLIP)
    processor.image_processor = tf.PaddleOCRVLImageProcessor()
    return config, processor


_GEMMA = {"kv_heads": 1, "head_dim": 256, "sliding_window": 512}
_E2B = {
    "layer_types": (["sliding_attention"] * 4 + ["full_attention"]) * 7,
    "num_kv_shared_layers": 20,
    "use_double_wide_mlp": True,
    "final_logit_softcapping": 30.0,
}
# No mixture this small is published. This one has 1.3 billion parameters, of which a token uses 0.4.
_EXPERTS = {"num_experts": 32, "num_experts_per_tok": 4, "moe_intermediate_size": 384, "norm_topk_prob": True}
_MIXTURE = _EXPERTS | {"kv_heads": 4, "head_dim": 128, "tie_word_embeddings": False}

TEXT: dict[str, Callable[[], Design]] = {
    "qwen3.5-0.8b": _qwen3_5,
    "gemma-3-1b": partial(_text, tf.Gemma3TextConfig, 262144, 1152, 6912, 26, 4, **_GEMMA),
    "gemma-4-e2b": partial(_text, tf.Gemma4TextConfig, 262144, 1536, 6144, 35, 8, **_GEMMA, **_E2B),
    "lfm2-350m": partial(
        _text, tf.Lfm2Config, 65536, 1024, 6656, 16, 16, kv_heads=8, full_attn_idxs=[2, 5, 8, 10, 12, 14]
    ),
    "moe-1.3b": partial(_text, tf.Qwen3MoeConfig, 151936, 1024, 3072, 24, 16, **_MIXTURE),
    "qwen3-0.6b": partial(_text, tf.Qwen3Config, 151936, 1024, 3072, 28, 16, kv_heads=8, head_dim=128),
}
VISION: dict[str, Callable[[], Design]] = {
    "qwen3.5-0.8b": _qwen3_5,
    "qwen3-vl-2b": _qwen3_vl,
    "minicpm-v-4.6": _minicpm_v,
    "paddleocr-vl": _paddleocr_vl,
}
DESIGNS = TEXT | VISION
