"""The config and the processor of each vision family."""

import transformers as tf
from PIL import ImageFont

from tests.tiny import templates
from tests.tiny.bytes_tokenizer import QWEN_PLAIN, byte_tokenizer, qwen_tokenizer, vocabulary
from tests.tiny.text import DECODER, SLIDING_WINDOW

HYBRID = DECODER | {
    "head_dim": 16,
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
}
# Towers are wide enough to be quantized, so that leaving them alone shows.
TOWER = {"hidden_size": 64, "intermediate_size": 64}
QWEN_TOWER = TOWER | {"depth": 2, "num_heads": 2}
SIGLIP = TOWER | {"num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 14}
QWEN_MARKS = {
    "image": "<|image_pad|>",
    "video": "<|video_pad|>",
    "vision_start": "<|vision_start|>",
    "vision_end": "<|vision_end|>",
}


def _mrope(sections, **more):
    """The sections add up to half the rotary width."""
    return {"rope_parameters": {"rope_type": "default", "rope_theta": 10000.0, "mrope_section": sections, **more}}


def _area(token_side, least_tokens, most_tokens):
    return {"shortest_edge": least_tokens * token_side**2, "longest_edge": most_tokens * token_side**2}


def _ids(tokenizer, **tokens):
    return {f"{name}_token_id": tokenizer.convert_tokens_to_ids(token) for name, token in tokens.items()}


def _named(**tokens):
    return {f"{name}_token": token for name, token in tokens.items()}


def qwen2_5_vl(_folder):
    tokenizer = qwen_tokenizer()
    config = tf.Qwen2_5_VLConfig(
        text_config=DECODER | vocabulary(tokenizer) | _mrope([2, 3, 3]),
        vision_config=QWEN_TOWER | {"out_hidden_size": 64, "fullatt_block_indexes": [1], "tokens_per_second": 2},
        **_ids(tokenizer, **QWEN_MARKS),
    )
    return config, tf.Qwen2_5_VLProcessor(
        image_processor=tf.Qwen2VLImageProcessor(size=_area(28, 4, 64)),
        video_processor=tf.Qwen2VLVideoProcessor(size=_area(28, 4, 16)),
        tokenizer=tokenizer,
        chat_template=templates.QWEN2_5_VL,
    )


def _qwen3_processor(tokenizer, template):
    return tf.Qwen3VLProcessor(
        image_processor=tf.Qwen2VLImageProcessor(patch_size=16, size=_area(32, 4, 64)),
        video_processor=tf.Qwen3VLVideoProcessor(size=_area(32, 4, 128)),
        tokenizer=tokenizer,
        chat_template=template,
    )


def qwen3_vl(_folder):
    tokenizer = qwen_tokenizer()
    tower = {"out_hidden_size": 64, "num_position_embeddings": 16, "deepstack_visual_indexes": [0]}
    config = tf.Qwen3VLConfig(
        text_config=DECODER | vocabulary(tokenizer) | _mrope([4, 2, 2], mrope_interleaved=True) | {"head_dim": 16},
        vision_config=QWEN_TOWER | tower,
        **_ids(tokenizer, **QWEN_MARKS),
    )
    return config, _qwen3_processor(tokenizer, templates.QWEN3_VL)


def qwen3_5(_folder):
    tokenizer = qwen_tokenizer()
    rope = _mrope([2, 1, 1], mrope_interleaved=True, partial_rotary_factor=0.5)
    config = tf.Qwen3_5Config(
        text_config=HYBRID | vocabulary(tokenizer) | rope,
        vision_config=QWEN_TOWER | {"out_hidden_size": 64, "num_position_embeddings": 16},
        **_ids(tokenizer, **QWEN_MARKS),
    )
    return config, _qwen3_processor(tokenizer, templates.QWEN3_5)


def minicpmv4_6(_folder):
    media = {"image": "<|image_pad|>", "video": "<|video_pad|>"}
    marks = _named(
        **media,
        image_start="<image>",
        image_end="</image>",
        slice_start="<slice>",
        slice_end="</slice>",
        image_id_start="<image_id>",
        image_id_end="</image_id>",
    )
    tokenizer = byte_tokenizer("<|im_end|>", "<|endoftext|>", ["<|im_start|>"], QWEN_PLAIN, **marks)
    config = tf.MiniCPMV4_6Config(
        text_config=HYBRID | vocabulary(tokenizer) | {"model_type": "qwen3_5_text"},
        vision_config=SIGLIP | {"image_size": 112},
        insert_layer_id=0,
        **_ids(tokenizer, **media),
    )
    return config, tf.MiniCPMV4_6Processor(
        image_processor=tf.MiniCPMV4_6ImageProcessor(scale_resolution=112),
        video_processor=tf.MiniCPMV4_6VideoProcessor(scale_resolution=112),
        tokenizer=tokenizer,
        chat_template=templates.MINICPMV,
    )


def paddleocr_vl(_folder):
    image = "<|IMAGE_PLACEHOLDER|>"
    marks = {"video": "<|video_pad|>", "vision_start": "<|IMAGE_START|>", "vision_end": "<|IMAGE_END|>"}
    tokenizer = byte_tokenizer("</s>", "<unk>", ["<|begin_of_sentence|>", *marks.values()], image_token=image)
    own = {"head_dim": 16, "tie_word_embeddings": False, "use_cache": False}
    config = tf.PaddleOCRVLConfig(
        text_config=DECODER | vocabulary(tokenizer) | _mrope([2, 3, 3]) | own,
        vision_config=SIGLIP | {"image_size": 56},
        tie_word_embeddings=False,
        **_ids(tokenizer, image=image, **marks),
    )
    return config, tf.PaddleOCRVLProcessor(
        image_processor=tf.PaddleOCRVLImageProcessor(size=_area(28, 4, 64)),
        tokenizer=tokenizer,
        chat_template=templates.PADDLEOCR,
    )


def ernie4_5_vl_moe(folder):
    marks = {
        f"{kind}{suffix}": f"<|{kind.upper()}_{word}|>"
        for kind in ("image", "video")
        for suffix, word in (("", "PLACEHOLDER"), ("_start", "START"), ("_end", "END"))
    }
    special = ["<|begin_of_sentence|>", "<|end_of_sentence|>", "<think>", "</think>"]
    tokenizer = byte_tokenizer("</s>", "<unk>", special, **_named(**marks))
    font = folder / "font.ttf"  # It paints times on the frames.
    font.write_bytes(ImageFont.load_default(10).font_bytes)
    experts = {"moe_intermediate_size": [64, 32], "moe_k": 2, "moe_num_experts": 4, "moe_num_shared_experts": 1}
    config = tf.Ernie4_5_VLMoeConfig(
        text_config=DECODER | vocabulary(tokenizer) | _mrope([3, 3, 2]) | experts,
        vision_config=QWEN_TOWER,
        tie_word_embeddings=False,
        **_ids(tokenizer, **marks),
    )
    return config, tf.Ernie4_5_VLMoeProcessor(
        image_processor=tf.Ernie4_5_VLMoeImageProcessor(size=_area(28, 4, 64)),
        video_processor=tf.Ernie4_5_VLMoeVideoProcessor(size=_area(28, 4, 16), font=str(font)),
        tokenizer=tokenizer,
        chat_template=templates.ERNIE_VL,
    )


def smolvlm(_folder):
    tiles = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
    marks = _named(image="<image>", fake_image="<fake_token_around_image>", global_image="<global-img>")
    tokenizer = byte_tokenizer("<end_of_utterance>", "<|im_end|>", tiles, bos="<|im_start|>", **marks)
    config = tf.SmolVLMConfig(
        text_config=DECODER | vocabulary(tokenizer) | {"model_type": "llama"},
        vision_config=SIGLIP | {"image_size": 64, "patch_size": 16},
        scale_factor=2,
        pad_token_id=tokenizer.pad_token_id,
        **_ids(tokenizer, image="<image>"),
    )
    sizes = {"size": {"longest_edge": 128}, "max_image_size": {"longest_edge": 64}}
    return config, tf.SmolVLMProcessor(
        image_processor=tf.SmolVLMImageProcessor(**sizes),
        video_processor=tf.SmolVLMVideoProcessor(**sizes),
        tokenizer=tokenizer,
        image_seq_len=4,
        chat_template=templates.SMOLVLM,
    )


def gemma3(_folder):
    marks = {"image": "<image_soft_token>", "boi": "<start_of_image>", "eoi": "<end_of_image>"}
    special = ["<start_of_turn>", "<end_of_turn>"]
    tokenizer = byte_tokenizer("<eos>", "<pad>", special, bos="<bos>", adds_bos=True, **_named(**marks))
    attention = {
        "head_dim": 16,
        "query_pre_attn_scalar": 16,
        "sliding_window": SLIDING_WINDOW,
        "layer_types": ["sliding_attention", "full_attention"],
    }
    config = tf.Gemma3Config(
        text_config=DECODER | vocabulary(tokenizer, "<end_of_turn>") | attention,
        vision_config=SIGLIP | {"image_size": 56, "vision_use_head": False},
        mm_tokens_per_image=4,
        **{f"{name}_token_index": tokenizer.convert_tokens_to_ids(token) for name, token in marks.items()},
    )
    return config, tf.Gemma3Processor(
        image_processor=tf.Gemma3ImageProcessor(size={"height": 56, "width": 56}),
        tokenizer=tokenizer,
        image_seq_length=4,
        chat_template=templates.GEMMA3,
    )


def llava(_folder):
    tokenizer = byte_tokenizer("</s>", "<pad>", bos="<s>", adds_bos=True, image_token="<image>")
    config = tf.LlavaConfig(
        text_config=DECODER | vocabulary(tokenizer) | {"model_type": "llama"},
        vision_config=SIGLIP | {"image_size": 56, "model_type": "clip_vision_model"},
        image_token_index=tokenizer.image_token_id,
        image_seq_length=16,
    )
    return config, tf.LlavaProcessor(
        image_processor=tf.CLIPImageProcessor(size={"shortest_edge": 56}, crop_size={"height": 56, "width": 56}),
        tokenizer=tokenizer,
        patch_size=14,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=templates.LLAVA,
    )
