"""A tokenizer of 256 bytes and a family's control tokens."""

import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

QWEN_SPECIAL = ["<|im_start|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
QWEN_PLAIN = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"]


def byte_tokenizer(eos, pad, special=(), plain=(), *, bos=None, adds_bos=False, **named):
    """`plain` tokens are whole but not special. `named` ones become attributes, such as `image_token`."""
    vocab = {char: index for index, char in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    core = Tokenizer(models.BPE(vocab, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens([eos, pad, *([bos] if bos else []), *special, *named.values()])
    core.add_tokens(list(plain))
    if adds_bos:
        core.post_processor = processors.TemplateProcessing(
            single=f"{bos} $A", special_tokens=[(bos, core.token_to_id(bos))]
        )
    return tf.TokenizersBackend(
        tokenizer_object=core, bos_token=bos, eos_token=eos, pad_token=pad, extra_special_tokens=named
    )


def qwen_tokenizer():
    return byte_tokenizer("<|im_end|>", "<|endoftext|>", QWEN_SPECIAL, QWEN_PLAIN)


def vocabulary(tokenizer, *other_ends):
    """What a config says of its tokenizer."""
    ends = tokenizer.convert_tokens_to_ids([tokenizer.eos_token, *other_ends])
    return {
        "vocab_size": len(tokenizer),
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": ends if other_ends else ends[0],
        "pad_token_id": tokenizer.pad_token_id,
    }
