"""Full-size checkpoints with random weights. No side's time depends on what the weights mean."""

import random
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase

import torch
import transformers as tf
from tokenizers.models import BPE

from benchmarks.shapes import Design

_NOISE_VALUES = 4_194_301
"""A prime, so that no two rows of a matrix are the same."""
_COMMON_WORDS = 10_000
_PER_LAYER_ROWS = 16_384


def save_random(design: Design, folder: Path) -> None:
    config, reader = design
    _fill_vocabulary(getattr(reader, "tokenizer", reader), config.get_text_config().vocab_size)
    auto = tf.AutoModelForImageTextToText if isinstance(reader, tf.ProcessorMixin) else tf.AutoModelForCausalLM
    model = random_model(auto, config)
    model.generation_config.update(do_sample=True, top_k=20, top_p=0.95)
    model.save_pretrained(folder, max_shard_size="2GB")
    reader.save_pretrained(folder)


def random_model(auto: type, config: tf.PreTrainedConfig) -> tf.PreTrainedModel:
    with torch.device("meta"):
        model = auto.from_config(config, dtype=torch.bfloat16)
    model.to_empty(device="cpu").tie_weights()
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        _fill_weights(model)
    return model


def random_words(count: int, seed: int) -> str:
    """Text of `count` tokens. They are as varied as llama.cpp's, which matters to a mixture of experts."""
    return "".join(f" {word}" for word in random.Random(seed).choices(_words(_COMMON_WORDS), k=count))


def _words(count: int) -> list[str]:
    return ["".join(letters) for letters in islice(product(ascii_lowercase, repeat=4), count)]


def _fill_vocabulary(tokenizer: tf.TokenizersBackend, size: int) -> None:
    known = tokenizer.get_vocab()
    words = {f"Ġ{word}": index for index, word in enumerate(_words(size - len(known)), len(known))}
    tokenizer.backend_tokenizer.model = BPE(known | words, [], ignore_merges=True)


def _fill_weights(model: tf.PreTrainedModel) -> None:
    """Matrices repeat one block of noise, which is far quicker than drawing them. The model sets all else itself."""
    noise = (0.02 * torch.randn(_NOISE_VALUES)).bfloat16().repeat(2)
    for weight in model.parameters():
        if weight.ndim == 1:
            weight.fill_(1)
            continue
        start = int(torch.randint(_NOISE_VALUES, ()))
        for piece in weight.view(-1).split(_NOISE_VALUES):
            piece.copy_(noise[start : start + len(piece)])
        weight._is_hf_initialized = True
    model.initialize_weights()
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Conv1d):
            module.weight.mul_(25)  # It sums only three or four values.
        elif name.endswith("k_norm") and model.config.model_type == "gemma4_text":
            module.weight.fill_(1 / 16)  # Its attention has no other scale.
        elif name.endswith("embed_tokens_per_layer"):
            module.weight[_PER_LAYER_ROWS:] = 0  # Half the model, but only ever looked up. Zeros need no disk.
    if not model.config.tie_word_embeddings:
        # The token then outweighs what attention adds to all alike, so routers spread over their experts.
        model.get_input_embeddings().weight.mul_(128)
