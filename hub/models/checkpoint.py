"""What a checkpoint's config says: which class runs it, and what that model looks like without weights."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers as tf
from huggingface_hub.errors import StrictDataclassError

from hub.core.errors import ModelError
from hub.core.options import LoadOptions
from hub.models.anatomy import without_towers
from hub.models.cache_layers import cache_argument
from hub.models.compat import get_class_from_dynamic_module
from hub.models.gguf import GgufModel
from hub.models.libraries import configure_libraries
from hub.models.quantization import check_whole_blocks
from hub.models.support import (
    REMOTE_CLASSES,
    UNPACKED,
    check_supported,
    is_dense_minicpm,
    missing_package,
    read_config,
    stored_quantization,
)

# Model classes check little, and fail wherever a setting is first used.
_FLAWS = (
    *(ArithmeticError, AssertionError, AttributeError, LookupError, OSError),
    *(RuntimeError, StrictDataclassError, TypeError, ValueError),
)


@dataclass(frozen=True)
class Checkpoint:
    """A folder, or a GGUF file in it.

    Attributes:
        family: The `model_type` that it was published with.
        vision: It was published with a vision tower, which `model_class` lacks under `--text-only`.
        quantization: How its weights are already quantized; empty if they are not.
    """

    folder: Path
    family: str
    config: tf.PreTrainedConfig
    model_class: type[tf.PreTrainedModel]
    vision: bool = False
    quantization: dict[str, Any] = field(default_factory=dict)
    gguf: GgufModel | None = None

    @property
    def unpacked_from(self) -> str:
        """The format whose weights become floats as they load, if it is in one."""
        return "GGUF" if self.gguf else UNPACKED.get(self.quantization.get("quant_method", ""), "")

    def skeleton(self) -> tf.PreTrainedModel:
        """The model on the meta device: every shape, and no memory. Its dtype means nothing."""
        config = copy.deepcopy(self.config)
        _forget_dtype(config)
        with _reading(), torch.device("meta"):
            skeleton = self.model_class(config)
        check_whole_blocks(skeleton, self.quantization)
        return skeleton


def read_checkpoint(path: Path, options: LoadOptions) -> Checkpoint:
    """Read a folder's config files, or a GGUF file's header. A model that cannot run raises `ModelError`."""
    configure_libraries()
    with _reading():
        checkpoint = _read_gguf(path) if path.is_file() else _read_folder(path, options)
    # Some checkpoints are published with the cache off, as they were trained.
    checkpoint.config.get_text_config().use_cache = True
    return checkpoint


def _read_folder(folder: Path, options: LoadOptions) -> Checkpoint:
    check_supported(folder, options)
    raw = read_config(folder)
    if is_dense_minicpm(raw):
        config = _minicpm_as_granite(raw)
    else:
        config = tf.AutoConfig.from_pretrained(folder, trust_remote_code=options.trust_remote_code)
    model_class, vision = _architecture(folder, config, options.trust_remote_code)
    cache_argument(model_class)  # It refuses a model that takes none of our caches.
    if vision and options.text_only:
        model_class = without_towers(model_class)
    quantization = stored_quantization(raw)
    if quantization.get("quant_method") in UNPACKED:
        config.quantization_config = quantization | {"dequantize": True}
    return Checkpoint(folder, raw.get("model_type", ""), config, model_class, vision, quantization)


def _read_gguf(file: Path) -> Checkpoint:
    gguf = GgufModel(file)
    model_class = tf.MODEL_FOR_CAUSAL_LM_MAPPING[type(gguf.config)]
    return Checkpoint(file.parent, gguf.architecture, gguf.config, model_class, gguf=gguf)


def _architecture(folder: Path, config: tf.PreTrainedConfig, trusted: bool) -> tuple[type[tf.PreTrainedModel], bool]:
    """The class, and whether it sees. Vision comes first: some families also have a class for their text alone."""
    own_code = getattr(config, "auto_map", {}) if trusted else {}
    mappings = (tf.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, tf.MODEL_FOR_CAUSAL_LM_MAPPING)
    for auto_class, mapping, vision in zip(REMOTE_CLASSES, mappings, (True, False), strict=True):
        if auto_class in own_code:
            return get_class_from_dynamic_module(own_code[auto_class], folder), vision
        if type(config) in mapping:
            return mapping[type(config)], vision and "image" in mapping[type(config)].input_modalities
    raise ModelError(f"This is not a chat model ({config.model_type}). Choose one that continues text.")


def _minicpm_as_granite(raw: dict[str, Any]) -> tf.PreTrainedConfig:
    """MiniCPM is Llama with three scalings, all of which Granite's class has under other names."""
    its_own = {"model_type", "architectures", "auto_map"}
    settings = {"tie_word_embeddings": True} | {name: value for name, value in raw.items() if name not in its_own}
    return tf.GraniteConfig(
        **settings,
        embedding_multiplier=float(raw["scale_emb"]),
        residual_multiplier=raw["scale_depth"] / math.sqrt(raw["num_hidden_layers"]),
        logits_scaling=raw["hidden_size"] / raw["dim_model_base"],
        attention_multiplier=(raw["hidden_size"] // raw["num_attention_heads"]) ** -0.5,
    )


def _forget_dtype(config: tf.PreTrainedConfig) -> None:
    """Building in a named dtype changes torch's default for a while, and so for the engine's thread too."""
    config.dtype = None
    for name in config.sub_configs:
        if part := getattr(config, name, None):
            _forget_dtype(part)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise missing_package(error) from error
    except _FLAWS as error:
        cause = " ".join(str(error).split())[:300]
        raise ModelError(
            f"transformers cannot read this model's configuration ({cause}). Choose another model."
        ) from error
