"""The fused path of dense decoders: a token of every request in one kernel call, and a prompt in one a layer."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import Cache, PreTrainedModel

from hub.core.lru import ByteCache
from hub.kernels.head import Head
from hub.kernels.jit.transformer import ROTATE_HALVES, ROTATE_PAIRS, Attention, Layer
from hub.kernels.modules import ComputeContext, Linear, rows_of
from hub.kernels.stack import Stack
from hub.models.cache_layers import BlockLayer, can_rewind, new_cache

ROTARY_FORMS = {
    "ernie4_5": ROTATE_PAIRS,
    "llama": ROTATE_HALVES,
    "mistral": ROTATE_HALVES,
    "paddleocr_vl_text": ROTATE_HALVES,
    "qwen2": ROTATE_HALVES,
    "qwen2_5_vl_text": ROTATE_HALVES,
    "qwen3": ROTATE_HALVES,
    "qwen3_vl_text": ROTATE_HALVES,
}
"""The language models whose layers the kernel computes, by `model_type`."""
_ANGLES_AT_ONCE = 64


def is_dense(model: PreTrainedModel) -> bool:
    config = model.config.get_text_config()
    return (
        config.model_type in ROTARY_FORMS
        and config.hidden_act == "silu"
        and can_rewind(new_cache(model.config))
        and isinstance(model.get_output_embeddings(), Linear)
        and not any(isinstance(module, nn.Linear) for module in model.get_decoder().modules())
    )


class FusedDecoder(Stack):
    """Each row's logits are the same, to the last bit, whatever other rows go with it."""

    def __init__(self, model: PreTrainedModel, context: ComputeContext) -> None:
        super().__init__(context)
        text = model.get_decoder()
        self.layers = [self._describe(layer) for layer in text.layers]
        first, size = self.layers[0], text.layers[0].self_attn.head_dim
        rotary = ROTARY_FORMS[model.config.get_text_config().model_type]
        self.attention = Attention(first.query.rows // size, first.key.rows // size, size, size**-0.5, rotary, True)
        self._final_norm = self.norm(text.norm)
        self._embedding = model.get_input_embeddings()
        self._angles = _Angles(text.rotary_emb)
        self._head = Head(model.get_output_embeddings(), first.up.bits, context)

    def decode(self, tokens: list[int], positions: list[int], caches: list[Cache], exact: list[bool | None]) -> Tensor:
        """Append each of up to `FEW_ROWS` tokens to its cache, which may be that of the token before.

        Returns the logits of the rows where `exact` is not `None`. If it raises, no cache has grown.
        """
        hidden = self._embedding(torch.tensor(tokens)).float()
        cos, sin = torch.stack([self._angles.at(position) for position in positions], dim=1)
        span = range(len(self.layers))
        pasts = [cache.layers[i] for i in span for cache in caches]
        wanted = {row: choice for row, choice in enumerate(exact) if choice is not None}
        self.run(span, hidden, (rows_of(cos), rows_of(sin)), pasts, self._final_norm)
        logits = self._head.logits(hidden[list(wanted)], list(wanted.values())) if wanted else torch.empty(0, 0)
        for past in pasts:
            past.length += 1
        return logits

    def _describe(self, layer: Any) -> Layer:
        attention, mlp = layer.self_attn, layer.mlp
        return Layer(
            attention_norm=self.norm(layer.input_layernorm),
            query=attention.q_proj.weights.matrix,
            key=attention.k_proj.weights.matrix,
            value=attention.v_proj.weights.matrix,
            query_norm=self.norm(getattr(attention, "q_norm", None)),
            key_norm=self.norm(getattr(attention, "k_norm", None)),
            output=attention.o_proj.weights.matrix,
            mlp_norm=self.norm(layer.post_attention_layernorm),
            gate=mlp.gate_proj.weights.matrix,
            up=mlp.up_proj.weights.matrix,
            down=mlp.down_proj.weights.matrix,
        )


class PromptLayer(nn.Module):
    """Stands in for a decoder layer, and hands it whatever is not a causal run of one sequence's tokens."""

    def __init__(self, stock: nn.Module, decoder: FusedDecoder, index: int) -> None:
        super().__init__()
        self.stock = stock
        self._decoder = decoder
        self._index = index

    def forward(self, hidden_states: Tensor, **inputs: Any) -> Tensor:
        cache, (batch, length, _) = inputs.get("cache"), hidden_states.shape
        past = None if cache is None else cache.layers[self._index]
        if (
            not isinstance(past, BlockLayer)
            or batch > 1
            or length == 1
            or self._decoder.context.prefers_torch(hidden_states)
            or not _is_causal(inputs.get("attention_mask"), past.length)
        ):
            return self.stock(hidden_states, **inputs)
        hidden = hidden_states[0].to(torch.float32, copy=True, memory_format=torch.contiguous_format)
        cos, sin = (table[0].float().contiguous() for table in inputs["position_embeddings"])
        self._decoder.run(range(self._index, self._index + 1), hidden, (rows_of(cos), rows_of(sin)), [past])
        past.length += length
        return hidden[None].to(hidden_states.dtype)


def _is_causal(mask: Tensor | None, past_length: int) -> bool:
    """No token sees the one after it, and the last sees them all."""
    if mask is None:
        return True
    return mask.dtype == torch.bool and not mask[0, 0].diagonal(past_length + 1).any() and bool(mask[0, 0, -1].all())


class _Angles:
    """The model's own rotary module, which knows every kind of scaling, asked for a run of positions at a time."""

    def __init__(self, rotary: Any) -> None:
        # With these kinds, the frequencies depend on the highest position that is asked for.
        self._run = 1 if "dynamic" in rotary.rope_type or rotary.rope_type == "longrope" else _ANGLES_AT_ONCE
        self._rotary = rotary
        self._runs: ByteCache[Tensor] = ByteCache(4 << 20)

    def at(self, position: int) -> Tensor:
        """Cosines and sines: `[2, head_dim]`."""
        index, offset = divmod(position, self._run)
        if (table := self._runs.get(str(index))) is None:
            positions = torch.arange(index * self._run, (index + 1) * self._run)
            table = torch.cat(self._rotary(torch.empty(0), positions[None]))
            self._runs.put(str(index), table)
        return table[:, offset]
