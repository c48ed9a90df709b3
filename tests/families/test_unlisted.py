"""Models whose inputs have no entry in the table of families, each built in a way of its own."""

import pytest
import torch
import transformers as tf

from hub.models.families import family_of
from tests.families.harness import Subject, assistant, film, greedy, photo, user
from tests.tiny.bytes_tokenizer import byte_tokenizer, vocabulary
from tests.tiny.text import DECODER
from tests.tiny.vision import SIGLIP

SQUARE = {"height": 56, "width": 56}


def template(image, video=""):
    return (
        "{{ bos_token }}{% for m in messages %}{{ m.role }}: {% for part in m.content %}"
        f"{{{{ {{'image': '{image}', 'video': '{video}'}}.get(part.type, part.text) }}}}"
        "{% endfor %}{{ eos_token }}{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
    )


def tokenizer_with(*special, **named):
    return byte_tokenizer("</s>", "<pad>", special, bos="<s>", adds_bos=True, **named)


def mllama():
    """Cross-attention: its pictures never become tokens."""
    tokenizer = tokenizer_with("<|python_tag|>", image_token="<|image|>")
    vision = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_global_layers": 1}
    vision |= {"attention_heads": 2, "image_size": 56, "intermediate_layers_indices": [0], "vision_output_dim": 64}
    config = tf.MllamaConfig(
        text_config=DECODER | vocabulary(tokenizer) | {"num_hidden_layers": 3, "cross_attention_layers": [1]},
        vision_config=vision,
        image_token_index=tokenizer.image_token_id,
    )
    return config, tf.MllamaProcessor(tf.MllamaImageProcessor(size=SQUARE), tokenizer, template("<|image|>"))


def mistral3():
    """Rows of tokens with breaks between them."""
    tokenizer = tokenizer_with("[IMG]", "[IMG_BREAK]", "[IMG_END]")
    config = tf.Mistral3Config(
        text_config=DECODER | vocabulary(tokenizer) | {"model_type": "mistral", "sliding_window": None},
        vision_config=SIGLIP | {"model_type": "pixtral", "image_size": 112, "head_dim": 32},
        image_token_index=tokenizer.convert_tokens_to_ids("[IMG]"),
    )
    images = tf.PixtralImageProcessor(size={"longest_edge": 112}, patch_size=14)
    return config, tf.PixtralProcessor(images, tokenizer, 14, 2, chat_template=template("[IMG]"))


def internvl():
    """Tiles, and clips read by the picture encoder."""
    marks = {"start_image": "<img>", "end_image": "</img>", "context_image": "<IMG_CONTEXT>", "video": "<video>"}
    tokenizer = tokenizer_with(**{f"{name}_token": token for name, token in marks.items()})
    config = tf.InternVLConfig(
        text_config=DECODER | vocabulary(tokenizer) | {"model_type": "qwen2"},
        vision_config=SIGLIP | {"image_size": [56, 56], "patch_size": [14, 14]},
        image_token_id=tokenizer.context_image_token_id,
        image_seq_length=4,
    )
    images, videos = tf.GotOcr2ImageProcessor(size=SQUARE, max_patches=4), tf.InternVLVideoProcessor(size=SQUARE)
    return config, tf.InternVLProcessor(images, tokenizer, videos, 4, template("<IMG_CONTEXT>", "<video>"))


def gemma4():
    """Wider heads in full layers, per-layer embeddings, shared keys, and pictures that attend both ways."""
    marks = {"image": "<|image|>", "boi": "<|image>", "eoi": "<image|>", "audio": "<|audio|>"}
    marks |= {"boa": "<|audio>", "eoa": "<audio|>"}
    tokenizer = tokenizer_with("<|video|>", **{f"{name}_token": token for name, token in marks.items()})
    layers = {"num_hidden_layers": 4, "layer_types": ["sliding_attention", "full_attention"] * 2, "sliding_window": 24}
    layers |= {
        "head_dim": 16,
        "global_head_dim": 32,
        "num_kv_shared_layers": 2,
        "use_bidirectional_attention": "vision",
    }
    layers |= {"vocab_size_per_layer_input": len(tokenizer), "hidden_size_per_layer_input": 8}
    config = tf.Gemma4Config(
        text_config=DECODER | vocabulary(tokenizer) | layers,
        vision_config=SIGLIP
        | {"patch_size": 16, "num_key_value_heads": 2, "head_dim": 32, "position_embedding_size": 64},
        video_token_id=tokenizer.convert_tokens_to_ids("<|video|>"),
        **{f"{name}_token_id": tokenizer.convert_tokens_to_ids(token) for name, token in marks.items()},
    )
    parts = (tf.Gemma4AudioFeatureExtractor(), tf.Gemma4ImageProcessor(max_soft_tokens=70), tokenizer)
    return config, tf.Gemma4Processor(*parts, tf.Gemma4VideoProcessor(), template("<|image|>", "<|video|>"))


@pytest.fixture(scope="module", params=[mllama, mistral3, internvl, gemma4])
def subject(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unlisted")
    config, processor = request.param()
    assert family_of(config.model_type).inputs is None
    torch.manual_seed(0)
    model = tf.AutoModelForImageTextToText.from_config(config)
    for name, weight in model.named_parameters():
        if name.endswith("gate"):  # closed at the start of training, which would hide the pictures
            weight.data.fill_(1)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return Subject(folder)


def test_text_matches_stock(subject):
    subject.assert_matches_stock(user("Hello there, how are you today?"))


def test_pictures_in_two_turns_match_stock(subject):
    subject.assert_matches_stock(user(photo(1), "This?"), assistant("Noise."), user(photo(2, 90, 260), "And this?"))


def test_a_clip_is_watched(subject):
    if subject.cold.info.native_video:
        subject.assert_matches_stock(user(film(1, 2), "What happens?"))
    first, second = (subject.answer(greedy(user(film(seed, 2), "What happens?"))) for seed in (1, 2))
    assert first.logprobs != second.logprobs


def test_a_warm_cache_never_serves_another_picture(subject):
    first, swapped, _ = subject.warm(*(greedy(user(photo(seed), "This?")) for seed in (1, 2, 1)))
    assert first.logprobs != swapped.logprobs


def test_a_typed_placeholder_is_text(subject):
    placeholder = subject.stock.processor.image_token
    assert f"Is {placeholder} here?" in subject.answer(greedy(user(photo(1), f"Is {placeholder} here?"))).prompted.text
