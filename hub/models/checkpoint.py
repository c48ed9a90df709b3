"""What a checkpoint's config files say: which class runs it, and what that model looks like without weights."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers as tf


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: tf.PreTrainedConfig
    vision: bool
    trust_remote_code: bool

    @property
    def auto_class(self) -> Any:
        return tf.AutoModelForImageTextToText if self.vision else tf.AutoModelForCausalLM

    def skeleton(self, dtype: torch.dtype) -> tf.PreTrainedModel:
        """The model on the meta device: every shape, and no memory."""
        with torch.device("meta"):
            return self.auto_class.from_config(self.config, dtype=dtype, trust_remote_code=self.trust_remote_code)


def read_checkpoint(folder: Path, trust_remote_code: bool = False) -> Checkpoint:
    raw = json.loads((folder / "config.json").read_bytes())
    if raw.get("model_type") == "minicpm":
        config = _minicpm_as_granite(raw)
    else:
        config = tf.AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code)
    return Checkpoint(folder, config, type(config) in tf.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, trust_remote_code)


def _minicpm_as_granite(raw: dict[str, Any]) -> tf.PreTrainedConfig:
    """MiniCPM is Llama with three scalings, all of which Granite's class has under other names."""
    own = {"model_type", "architectures", "auto_map"}
    settings = {"tie_word_embeddings": True} | {name: value for name, value in raw.items() if name not in own}
    return tf.GraniteConfig(
        **settings,
        embedding_multiplier=float(raw["scale_emb"]),
        residual_multiplier=raw["scale_depth"] / math.sqrt(raw["num_hidden_layers"]),
        logits_scaling=raw["hidden_size"] / raw["dim_model_base"],
        attention_multiplier=(raw["hidden_size"] // raw["num_attention_heads"]) ** -0.5,
    )
