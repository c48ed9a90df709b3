"""Counts the values in a model's cache, layer by layer, from its config."""

from typing import Any

from transformers import DynamicCache, PreTrainedConfig

from hub.models.compat import DynamicLayer


def cached_values(config: PreTrainedConfig, tokens: int) -> int:
    """What attention keeps of so many tokens. The state of recurrent layers does not grow, and is left out.

    Neither those layers nor the ones that read another's keys have a `DynamicLayer`.
    """
    layers = zip(DynamicCache(config=config).layers, config.per_layer_config, strict=False)
    return sum(
        _copies(own, index) * (_attended(layer, own, index, tokens) + _compressed(layer, own, index, tokens))
        for index, (layer, own) in enumerate(layers)
        if isinstance(layer, DynamicLayer)
    )


def _attended(layer: DynamicLayer, config: PreTrainedConfig, index: int, tokens: int) -> int:
    """Keys and values, or the latent that stands for both."""

    def setting(name: str) -> Any:
        return (layer.is_sliding and getattr(config, f"swa_{name}", None)) or getattr(config, name, None)

    # Unlimited-OCR's window slides over the answer alone.
    slides = layer.is_sliding and not hasattr(layer, "prefill_length")
    kept = min(tokens, layer.sliding_window - 1) if slides else tokens
    if latent := setting("kv_lora_rank"):
        turned = config.no_rope_layers[index] if setting("no_rope_layers") else 1  # There, 1 means that it has RoPE.
        return kept * (latent + turned * config.qk_rope_head_dim)
    heads = setting("num_key_value_heads") or config.num_attention_heads
    if layer.is_sliding and config.model_type == "mimo_v2_flash":
        heads *= 2
    key_size = setting("head_dim") or config.hidden_size // config.num_attention_heads
    return kept * heads * (key_size + (setting("v_head_dim") or key_size))


def _compressed(layer: DynamicLayer, config: PreTrainedConfig, index: int, tokens: int) -> int:
    """Sparse attention keeps a summary of each group of tokens, to choose by or to attend to."""
    shares = (getattr(config, "indexer_types", None) or ())[index : index + 1] == ["shared"]
    if shares or not hasattr(layer, "compressed_states"):
        return 0
    kind = config.layer_types[index]
    indexer = getattr(config, "index_head_dim", None) or getattr(config, "indexer_head_dim", 0)
    if rate := getattr(config, "compress_rates", {}).get(kind):
        return tokens // rate * (config.head_dim + indexer * (kind == "compressed_sparse_attention"))
    return tokens // getattr(config, "index_group_size", 1) * indexer


def _copies(config: PreTrainedConfig, index: int) -> int:
    """A layer that runs in a loop has a cache for each pass, and one that attends to pictures none for tokens."""
    if index in (getattr(config, "cross_attention_layers", None) or ()):
        return 0
    if hasattr(config, "loop_num_passes") and config.loop_layer_index_start <= index < config.loop_layer_index_end:
        return config.loop_num_passes
    if getattr(config, "recurrent_kv_cache_mode", None) == "per_loop":
        return config.n_recurrent_loops if 0 <= index - config.n_input_layers < config.n_recurrent_layers else 1
    return 1
