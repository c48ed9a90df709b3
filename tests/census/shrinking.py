"""A config made small by rules on its fields' names, so that its proportions and oddities survive.

Heads stay grouped, unequal sizes stay unequal, and one layer of each kind remains. Windows close within a short prompt.
"""

import re

WIDTH = ("hidden_size", "d_model", "n_embd", "embed_dim", "emb_dim")
HEADS = ("num_attention_heads", "n_head", "n_heads", "num_heads", "attention_heads", "encoder_attention_heads")
DEPTH = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "layers", "depth", "encoder_layers", "num_blocks")
KEY_HEADS = ("num_key_value_heads", "num_kv_heads", "num_query_groups")
WINDOW = 24
PATCHES_ACROSS = 4

_HEAD_SIZE = re.compile(r".*head_dim|d_head|dim_head|kv_channels|rotary_dim|query_pre_attn_scalar")
_OTHER_WIDTH = re.compile(
    r".*(intermediate_size|hidden_size|_rank|lowrank|ffn_dim|mlp_dim|embed_dim|embed_proj_dim|hidden_dim).*"
    r"|dff|dim_ff|lru_width|embedding_size|share_expert_dim|projection_dim|output_channels|projector_.*put_dim"
    r"|mm_embed_dim|output_proj_dims"
)
_OF_THE_TEXT = ("out_hidden_size", "text_hidden_size", "output_dim", "adapter_out_dim")
_LAYER_NUMBERS = re.compile(
    r"(cross_attention|moe|mlp_only|rope_scaling|index)_layers|.*_(layer_ids|attn_idxs|indexes|layers?_indices)"
)
_AT_MOST = {
    r"sliding_window(_size)?|attention_(chunk|window)_size|local_attention|rel_extent": WINDOW,
    r"index_topk|indexer_budget|floor_scale|log_scaling_n_floor": 32,
    r"(n_routed|num|num_local|moe_num)_experts|zero_expert_num": 8,
    r"num_experts_per_tok(en)?|moe_k|moe_topk|top_k_experts|n_group|num_expert_group|index_topk_blocks": 2,
    r"topk_group|first_k_dense_replace|num_dense_layers|moe_layer_(start|end)_index": 1,
    r"index(er)?_n_heads": 32,  # With a few, many of their rectified scores would tie at zero.
    r"linear_num_(value_)?heads|.*sliding_attention_heads|swa_num_attention_heads": 4,
    r"linear_num_key_heads|index_num_heads": 2,
    r"(mamba_)?chunk_size|mamba_d_state|(ssm_)?state_size|index_block_size": 16,
    r"ngram_vocab_size_base|.*_group_vocab|position_embedding_size": 128,
    r"mamba_d_ssm|resampler_n_latents|base_channels|latent_channels|num_embeddings|codebook_size|num_filters": 32,
    r"mamba_n(um)?_heads|index_(pool_size|num_local_tokens)": 8,
    r"num_res_blocks|resampler_depth": 1,
    r"num_nextn_predict_layers|num_mtp_layers|insert_layer_id": 0,
}


def shrink(settings, text_width=None):
    """The settings of a config, as `to_dict` gives them, with those of its parts."""
    small = dict(settings)
    if isinstance(small.get("text_config"), dict):
        small["text_config"] = shrink(small["text_config"])
        text_width = _first(small["text_config"], WIDTH)
    small = _narrower(small | _fewer_layers(small), text_width)
    if "mrope_section" in (rope := small.get("rope_parameters") or {}):
        size = small.get("head_dim") or _first(small, WIDTH) // _first(small, HEADS)
        pairs, axes = int(size * rope.get("partial_rotary_factor", 1)) // 2, len(rope["mrope_section"])
        small["rope_parameters"] = rope | {"mrope_section": [(pairs + axes - 1 - i) // axes for i in range(axes)]}
    for name, value in small.items():
        if isinstance(value, dict) and name.endswith("_config") and name not in ("text_config", "per_layer_config"):
            small[name] = shrink(value, text_width or _first(small, WIDTH))
    return small


def _first(settings, names):
    return next((settings[name] for name in names if type(settings.get(name)) is int), None)


def _all(settings, names, value):
    return {name: value for name in names if type(settings.get(name)) is int}


def _fewer_layers(settings):
    """Keeps the first layer of each kind, and the last. A layer's kind is all that the config says of it."""
    depth = _first(settings, DEPTH)
    if not depth or depth <= 2:
        return {}
    lists = {name: value for name, value in settings.items() if isinstance(value, list)}
    numbered = {name: value for name, value in lists.items() if _LAYER_NUMBERS.fullmatch(name)}
    by_layer = {name: value for name, value in lists.items() if len(value) == depth and name not in numbered}
    by_layer.pop("kv_source_layers", None)
    own = {int(layer): its for layer, its in (settings.get("per_layer_config") or {}).items()}
    sharing_from = depth - (settings.get("num_kv_shared_layers") or 0)

    def kind(layer):
        listed = [layer in layers for layers in numbered.values()]
        return repr([[values[layer] for values in by_layer.values()], listed, layer in own, layer >= sharing_from])

    kept = sorted({*{kind(layer): layer for layer in reversed(range(depth))}.values(), depth - 1})
    return {
        **_all(settings, DEPTH, len(kept)),
        **_all(settings, ["num_kv_shared_layers"], sum(layer >= sharing_from for layer in kept)),
        **{name: [values[layer] for layer in kept] for name, values in by_layer.items()},
        **{name: [i for i, layer in enumerate(kept) if layer in layers] for name, layers in numbered.items()},
        **({"per_layer_config": {i: own[layer] for i, layer in enumerate(kept) if layer in own}} if own else {}),
    }


def _narrower(settings, text_width):
    width, heads = _first(settings, WIDTH), _first(settings, HEADS)
    key_heads = _first(settings, KEY_HEADS) or heads
    new_heads, new_key_heads, new_width = None, None, 64
    if heads:
        group = heads // key_heads
        new_key_heads = min(key_heads, 2)
        new_heads = new_key_heads * (group if group < 3 else 2 + group % 2)
    if heads and width:
        size = settings.get("head_dim") or width // heads
        new_width = new_heads * _head_size(size)
        if size * heads != width:
            new_width += 16 * new_heads if size * heads < width or new_width <= 16 * new_heads else -16 * new_heads

    def narrow(name, value):
        if isinstance(value, list) and _OTHER_WIDTH.fullmatch(name):
            return [narrow(name, item) for item in value]
        if name == "per_layer_config" and value:
            return {layer: {key: narrow(key, item) for key, item in its.items()} for layer, its in value.items()}
        if type(value) is not int or value <= 0:
            return value
        if limits := [most for pattern, most in _AT_MOST.items() if re.fullmatch(pattern, name)]:
            return min(value, *limits)
        if name in _OF_THE_TEXT and text_width:
            return text_width
        if name == "image_size" and type(settings.get("patch_size")) is int:
            return PATCHES_ACROSS * settings["patch_size"]
        if name in HEADS:
            return new_heads
        if name in KEY_HEADS and heads:
            return new_key_heads
        if name == "swa_num_key_value_heads":
            return new_key_heads * min(value // key_heads or 1, 2)
        if name in WIDTH:
            return new_width
        if _HEAD_SIZE.fullmatch(name):
            return _head_size(value)
        if _OTHER_WIDTH.fullmatch(name):
            scaled = value / (width or value) * new_width
            return new_width if value == width else min(32 * max(round(scaled / 32), 1), 256)
        return value

    return {name: narrow(name, value) for name, value in settings.items()}


def _head_size(size):
    """A quarter, in the steps that partial rotations and the kernels' vectors divide."""
    return 16 * -(-size // 64)
