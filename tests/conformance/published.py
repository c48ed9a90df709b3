"""Checkpoints made of a model's published files, with few and narrow layers and random weights."""

import json
import shutil
from pathlib import Path

import torch
import transformers as tf
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors

from hub.core.options import LoadOptions
from hub.models.checkpoint import read_checkpoint

MODEL_FILES = Path(__file__).parents[3] / "shared" / "model-files"
VISION = ("qwen2_5_vl", "qwen3_vl", "qwen3_5", "minicpmv4_6")
TEXT = ("llama3",)

_TEXT_SIZES = {
    "num_hidden_layers": 2,
    "hidden_size": 128,
    "intermediate_size": 64,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
    "insert_layer_id": 0,
}
_TOWER_SIZES = {
    "depth": 2,
    "num_hidden_layers": 2,
    "hidden_size": 32,
    "intermediate_size": 36,
    "num_heads": 2,
    "num_attention_heads": 2,
    "out_hidden_size": _TEXT_SIZES["hidden_size"],
    "fullatt_block_indexes": [1],
    "deepstack_visual_indexes": [0],
}


def shrunk(family: str, folder: Path) -> Path:
    """The vocabulary's size, its added tokens, the processor's settings and the head size are the real ones."""
    shutil.copytree(MODEL_FILES / family, folder, copy_function=shutil.copyfile)
    folder.chmod(0o700)
    config = _read(folder / "config.json")
    _shrink(config, _TEXT_SIZES)
    _shrink(config.get("text_config", {}), _TEXT_SIZES)
    _shrink(config.get("vision_config", {}), _TOWER_SIZES)
    (folder / "config.json").write_text(json.dumps(config))
    _tokenizer(family).save(str(folder / "tokenizer.json"))
    checkpoint = read_checkpoint(folder, LoadOptions())
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model: tf.PreTrainedModel = checkpoint.model_class(checkpoint.config)
    model.to(torch.bfloat16).save_pretrained(folder / "saved")
    (folder / "saved" / "model.safetensors").rename(folder / "model.safetensors")
    return folder


def _shrink(config: dict, sizes: dict) -> None:
    config |= {name: size for name, size in sizes.items() if config.get(name)}


def _tokenizer(family: str) -> Tokenizer:
    """Bytes, fillers that no text spells, and the added tokens at their own ids."""
    settings = _read(MODEL_FILES / ("qwen3_5" if family == "minicpmv4_6" else family) / "tokenizer_config.json")
    added = {int(id_): AddedToken(**token) for id_, token in settings["added_tokens_decoder"].items()}
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    names = [*alphabet, *(f"filler{id_}" for id_ in range(len(alphabet), min(added)))]
    core = Tokenizer(models.BPE({name: id_ for id_, name in enumerate(names)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_tokens([token for _, token in sorted(added.items())])
    if bos := settings["bos_token"]:
        core.post_processor = processors.TemplateProcessing(f"{bos} $A", special_tokens=[(bos, core.token_to_id(bos))])
    return core


def _read(file: Path) -> dict:
    return json.loads(file.read_bytes())
