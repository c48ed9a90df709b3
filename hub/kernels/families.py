"""How each family's decoder layer is built. A new family is a reader here, and needs no kernel of its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any

from hub.kernels.jit.blocks import NO_ROTARY, ROTATE_HALVES, ROTATE_PAIRS, DeltaNet, Experts, FeedForward, Norm
from hub.kernels.layers import NO_MATRIX, Layer, Parts, Step, matrix
from hub.kernels.weights import Weights

Reader = Callable[[Parts, Any], Layer]


def llama(parts: Parts, layer: Any, rotary: int = ROTATE_HALVES) -> Layer:
    """Also Qwen 2 and 3, ERNIE, Mistral, SmolLM3, Granite and Phi 3, which differ in what their modules declare."""
    gain = getattr(layer, "residual_multiplier", 1.0)
    steps = [
        _attention(parts, layer.input_layernorm, layer.self_attn, rotary),
        _mlp(parts, layer.post_attention_layernorm, layer.mlp),
    ]
    return [replace(step, gain=gain) for step in steps]


def qwen3_5(parts: Parts, layer: Any) -> Layer:
    mlp = _mlp(parts, layer.post_attention_layernorm, layer.mlp)
    if hasattr(layer, "self_attn"):
        return [_attention(parts, layer.input_layernorm, layer.self_attn, gated=1), mlp]
    net = layer.linear_attn
    rule = DeltaNet(
        convolution=parts.convolution(net.conv1d),
        key_heads=net.num_k_heads,
        heads=net.num_v_heads,
        key_dim=net.head_k_dim,
        value_dim=net.head_v_dim,
        decay_rates=parts.floats(net.A_log.float().exp()),
        step_bias=parts.floats(net.dt_bias),
        norm=Norm(parts.floats(net.norm.weight), 0, float(net.norm.variance_epsilon)),
    )
    inputs = tuple(map(matrix, (net.in_proj_qkv, net.in_proj_z, net.in_proj_a, net.in_proj_b)))
    return [Step(rule, parts.norm(layer.input_layernorm), inputs, matrix(net.out_proj)), mlp]


def lfm2(parts: Parts, layer: Any) -> Layer:
    mlp = parts.feed_forward(layer.ffn_norm, layer.feed_forward.w1, layer.feed_forward.w3, layer.feed_forward.w2)
    if layer.is_attention_layer:
        module = layer.self_attn
        return [
            _attention(parts, layer.operator_norm, module, query_norm=module.q_layernorm, key_norm=module.k_layernorm),
            mlp,
        ]
    conv = layer.conv
    return [
        Step(
            parts.convolution(conv.conv),
            parts.norm(layer.operator_norm),
            (matrix(conv.in_proj),),
            matrix(conv.out_proj),
        ),
        mlp,
    ]


def gemma(parts: Parts, layer: Any, capped: bool = False) -> Layer:
    """Gemma 2, 3 and 4: a norm on each side of every block, and in 4 a third block for each layer's own embedding."""
    module = layer.self_attn
    cap = float(module.attn_logit_softcapping or 0) if capped else 0.0
    attention = _attention(parts, layer.input_layernorm, module, cap=cap, value_norm=getattr(module, "v_norm", None))
    mlp = _mlp(parts, layer.pre_feedforward_layernorm, layer.mlp)
    steps = [
        replace(attention, output_norm=parts.norm(layer.post_attention_layernorm)),
        replace(mlp, output_norm=parts.norm(layer.post_feedforward_layernorm)),
    ]
    if size := getattr(layer, "hidden_size_per_layer_input", 0):
        own = parts.feed_forward(None, layer.per_layer_input_gate, layer.per_layer_projection)
        mixer, norm = FeedForward(parts.activation, layer.layer_idx * size), parts.norm(layer.post_per_layer_input_norm)
        steps.append(replace(own, mixer=mixer, output_norm=norm))
    return [*steps[:-1], replace(steps[-1], total_gain=float(getattr(layer, "layer_scalar", 1)))]


READERS: MappingProxyType[str, Reader] = MappingProxyType(
    {
        **dict.fromkeys(("granite", "llama", "ministral", "mistral", "paddleocr_vl_text", "phi3", "smollm3"), llama),
        **dict.fromkeys(("qwen2", "qwen2_vl_text", "qwen2_5_vl_text", "qwen3", "qwen3_vl_text"), llama),
        **dict.fromkeys(("qwen3_moe", "qwen3_vl_moe_text"), llama),
        **dict.fromkeys(("ernie4_5", "ernie4_5_moe"), partial(llama, rotary=ROTATE_PAIRS)),
        **dict.fromkeys(("qwen3_5_text", "qwen3_5_moe_text"), qwen3_5),
        **dict.fromkeys(("gemma3_text", "gemma4_text"), gemma),
        "gemma2": partial(gemma, capped=True),
        "lfm2": lfm2,
    }
)
"""By the language model's `model_type`."""


def _attention(parts: Parts, norm: Any, module: Any, rotary: int = ROTATE_HALVES, **traits: Any) -> Step:
    output, size = matrix(getattr(module, "o_proj", None) or module.out_proj), module.head_dim
    heads = output.columns // size
    kv_heads = heads // module.num_key_value_groups
    if hasattr(module, "qkv_proj"):
        inputs = parts.parted(module.qkv_proj, heads * size, kv_heads * size, kv_heads * size)
    else:
        inputs = [matrix(getattr(module, name, None)) for name in ("q_proj", "k_proj", "v_proj")]
    declared = {
        "rotary": rotary if getattr(module, "use_rope", True) else NO_ROTARY,
        "query_norm": getattr(module, "q_norm", None),
        "key_norm": getattr(module, "k_norm", None),
    }
    mixer = parts.attention(heads, kv_heads, size, module.scaling, **declared | traits)
    return Step(mixer, parts.norm(norm), tuple(inputs), output)


def _mlp(parts: Parts, norm: Any, module: Any) -> Step:
    if hasattr(module, "experts"):
        return _mixture(parts, norm, module)
    if hasattr(module, "gate_up_proj"):
        return parts.feed_forward(
            norm, *parts.parted(module.gate_up_proj, *[module.down_proj.in_features] * 2), module.down_proj
        )
    return parts.feed_forward(norm, module.gate_proj, module.up_proj, module.down_proj)


def _mixture(parts: Parts, norm: Any, module: Any) -> Step:
    router, statics = module.gate, getattr(module.gate, "moe_statics", None)
    mixer = Experts(
        FeedForward(parts.activation, -1),
        Weights(router.weight.data).matrix,
        parts.floats(statics and statics.e_score_correction_bias),
        router.top_k,
        float(getattr(router, "norm_min", 0)) if getattr(router, "norm_topk_prob", True) else -1.0,
        *(stack.matrix for stack in module.experts.stacks),
    )
    shared = getattr(module, "shared_expert", None) or getattr(module, "shared_experts", None)
    if shared is None:
        return Step(mixer, parts.norm(norm), (), NO_MATRIX)
    inputs = (shared.gate_proj, shared.up_proj, getattr(module, "shared_expert_gate", None))
    return Step(mixer, parts.norm(norm), tuple(map(matrix, inputs)), matrix(shared.down_proj))
