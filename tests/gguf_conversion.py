"""Write a Llama or SmolVLM checkpoint as F16 GGUF, so that llama.cpp runs the same weights."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import gguf
import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoTokenizer, PreTrainedConfig

Weights = Iterable[tuple[str, torch.Tensor]]


def write_language_model(folder: Path, out: Path) -> None:
    """The decoder, with a vocabulary that must split text as SmolLM2's does."""
    config = AutoConfig.from_pretrained(folder).get_text_config()
    if config.model_type != "llama" or config.rope_parameters.get("rope_type", "default") != "default":
        raise ValueError(f"{folder} is not a Llama with plain rotary positions.")
    writer = gguf.GGUFWriter(out, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    _add_vocabulary(writer, folder, config.vocab_size)
    _write(writer, _decoder_weights(folder, config))


def write_vision_tower(folder: Path, out: Path) -> None:
    """SmolVLM's tower and connector: the file that llama.cpp calls mmproj."""
    config = AutoConfig.from_pretrained(folder)
    vision = config.vision_config
    images = json.loads((folder / "preprocessor_config.json").read_bytes())
    writer = gguf.GGUFWriter(out, "clip")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("idefics3")
    writer.add_vision_projection_dim(config.text_config.hidden_size)
    writer.add_vision_image_size(vision.image_size)
    writer.add_vision_preproc_image_size(images["size"]["longest_edge"])
    writer.add_vision_patch_size(vision.patch_size)
    writer.add_vision_embedding_length(vision.hidden_size)
    writer.add_vision_feed_forward_length(vision.intermediate_size)
    writer.add_vision_block_count(vision.num_hidden_layers)
    writer.add_vision_head_count(vision.num_attention_heads)
    writer.add_vision_attention_layernorm_eps(vision.layer_norm_eps)
    writer.add_vision_image_mean(images["image_mean"])
    writer.add_vision_image_std(images["image_std"])
    writer.add_vision_projector_scale_factor(config.scale_factor)
    writer.add_vision_use_gelu(True)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, vision.num_hidden_layers)
    tower = ((name, tensor) for name, tensor in _weights(folder) if _is_vision(name))
    _write(writer, ((names.get_name(name, (".weight", ".bias")), tensor) for name, tensor in tower))


def _weights(folder: Path) -> Iterator[tuple[str, torch.Tensor]]:
    for shard in sorted(folder.glob("*.safetensors")):
        yield from load_file(shard).items()


def _is_vision(name: str) -> bool:
    return "vision_model" in name or "connector" in name


def _decoder_weights(folder: Path, config: PreTrainedConfig) -> Weights:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, tensor in _weights(folder):
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring pairs of a head; transformers rotates its two halves.
            tensor = tensor.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        if not _is_vision(name):
            yield names.get_name(name.replace("text_model.", ""), (".weight",)), tensor


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer.convert_ids_to_tokens(range(size))
    kinds = [gguf.TokenType.NORMAL if token else gguf.TokenType.UNUSED for token in tokens]
    for index in tokenizer.added_tokens_decoder:
        kinds[index] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([token or f"[PAD{index}]" for index, token in enumerate(tokens)])
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True, n_vocab=size).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def _write(writer: gguf.GGUFWriter, weights: Weights) -> None:
    for name, tensor in weights:
        half = tensor.ndim == 2 and "position_embd" not in name
        writer.add_tensor(name, tensor.to(torch.float16 if half else torch.float32).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
