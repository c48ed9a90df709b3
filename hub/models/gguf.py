"""A GGUF file as a transformers model: its config, its weights dequantized, and our exact tokenizer.

For models shaped like Llama, transformers' own GGUF loader takes no shards, drops what it does not know without a
word, and parses the vocabulary slowly, twice. So they are read here. Its newer loader, which has the hybrid
architectures, is used as it is.
"""

from pathlib import Path
from typing import Any

import torch
import transformers as tf

from hub.core.errors import ModelError
from hub.models.compat import GGUF_CONFIG_ARCHS
from hub.models.gguf_config import ARCHITECTURES, build_config, needs_llama_cpp
from hub.models.gguf_weights import StoredTensor, read_shards, renamed, stored_tensors
from hub.tokenizer.gguf_vocabulary import GgufVocabulary


def check_architecture(architecture: str, shards: int = 1) -> None:
    """What is not in our table may be in that of transformers, whose loader reads single files."""
    if architecture not in ARCHITECTURES and (architecture not in GGUF_CONFIG_ARCHS or shards > 1):
        raise needs_llama_cpp(f"has the architecture {architecture!r}")


class GgufModel:
    """A file that transformers can run correctly; any other raises `ModelError`. No weight is read until it loads."""

    def __init__(self, path: Path) -> None:
        shards = read_shards(path)
        self._path, self._metadata = shards[0].path, shards[0].metadata
        self.architecture = str(self._metadata.get("general.architecture"))
        if self.architecture == "clip":
            raise ModelError(
                f"{path.name} is a vision projector. Name the language model's file, with --engine llama.cpp."
            )
        if self._metadata.get("general.type") == "adapter":
            raise ModelError(f"{path.name} is an adapter. Merge it into its base model, and name the result.")
        check_architecture(self.architecture, len(shards))
        self._vocabulary = GgufVocabulary(shards[0])
        tensors = stored_tensors(shards)
        if "token_embd.weight" not in tensors:
            raise ModelError(f"{path.name} holds a vocabulary and no weights. `lenshub tokenize` can read it.")
        self._state: dict[str, StoredTensor] | None = None
        if self.architecture in ARCHITECTURES:
            self.config, self._state = self._shaped_like_llama(tensors)
        else:
            self.config = tf.AutoConfig.from_pretrained(path.parent, gguf_file=path.name)
        self.config.eos_token_id = self._vocabulary.end_ids or None

    @property
    def source(self) -> dict[str, Any]:
        """The arguments that tell `from_pretrained` where the weights are, over those for the file's folder."""
        if self._state is not None:
            return {"pretrained_model_name_or_path": None, "state_dict": dict(self._state)}
        return {"gguf_file": self._path.name, "quantization_config": tf.GgufConfig(dequantize=True)}

    @property
    def notices(self) -> list[str]:
        notices = []
        if not self._metadata.get("tokenizer.chat_template") and self._vocabulary.chat_template:
            notices.append("This file has no chat template, so the usual one for its family is used.")
        if any("mmproj" in file.name.lower() for file in self._path.parent.glob("*.gguf")):
            notices.append("Only text is read here. For pictures through the mmproj file, use --engine llama.cpp.")
        return notices

    def tokenizer(self) -> tf.PreTrainedTokenizerBase:
        ours = self._vocabulary.tokenizer()
        return tf.PreTrainedTokenizerFast(
            tokenizer_object=ours.backend,
            chat_template=ours.chat_template,
            clean_up_tokenization_spaces=False,
            **ours.names,
        )

    def _shaped_like_llama(
        self, tensors: dict[str, StoredTensor]
    ) -> tuple[tf.PreTrainedConfig, dict[str, StoredTensor]]:
        prefix = f"{self.architecture}."
        keys = {key.removeprefix(prefix): value for key, value in self._metadata.items() if key.startswith(prefix)}
        rope = tensors.pop("rope_freqs.weight", None)
        config = build_config(
            self.architecture,
            keys,
            rope.values() if rope else None,
            vocab_size=tensors["token_embd.weight"].shape[0],
            tie_word_embeddings="output.weight" not in tensors,
            attention_bias="blk.0.attn_output.bias" in tensors,
            mlp_bias="blk.0.ffn_up.bias" in tensors,
            bos_token_id=self._vocabulary.role_id("bos"),
            pad_token_id=None,
        )
        state = renamed(tensors, config.head_dim if ARCHITECTURES[self.architecture].interleaved else None)
        _check_shapes(config, state)
        return config, state


def _check_shapes(config: tf.PreTrainedConfig, state: dict[str, StoredTensor]) -> None:
    """transformers would skip a tensor that its model has no place for, and answer wrongly without it."""
    with torch.device("meta"):
        model = tf.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)](config)
    shapes = {name: tuple(weight.shape) for name, weight in model.state_dict().items()}
    for name, tensor in state.items():
        if shapes.get(name) != tensor.shape:
            raise needs_llama_cpp(f"has a tensor for {name} of shape {tensor.shape}")
