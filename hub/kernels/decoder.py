"""The fused path of language models: a few tokens of every request in one kernel call, and a prompt in one a layer."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Cache, PreTrainedModel

from hub.core.lru import ByteCache
from hub.kernels.adapted import highest_rank
from hub.kernels.families import READERS
from hub.kernels.head import Head
from hub.kernels.jit.blocks import Attention, Convolution, DeltaNet, Past
from hub.kernels.jit.records import Rows
from hub.kernels.layers import ACTIVATIONS, Layer, Parts
from hub.kernels.modules import ComputeContext, Linear, rows_of
from hub.kernels.stack import NO_ROWS, Stack
from hub.kernels.weights import BITS, address
from hub.models.cache_layers import BufferLayer, WindowLayer, advance, new_cache, recurrent_states

_ANGLES_AT_ONCE = 64


def can_fuse(model: PreTrainedModel) -> bool:
    config = model.config.get_text_config()
    return (
        config.model_type in READERS
        and _activation(config) in ACTIVATIONS
        and getattr(config, "use_bidirectional_attention", None) in (None, False, "vision")
        and not getattr(config, "enable_moe_block", False)
        and isinstance(model.get_output_embeddings(), Linear)
        and not any(isinstance(module, nn.Linear) for module in model.get_decoder().modules())
    )


class FusedDecoder:
    """Each row's logits are the same, to the last bit, whatever other rows go with it."""

    def __init__(self, model: PreTrainedModel, context: ComputeContext) -> None:
        self._text, self._config = text, config = model.get_decoder(), model.config.get_text_config()
        self._embedding = model.get_input_embeddings()
        kinds = getattr(config, "layer_types", None) or [""] * len(text.layers)
        by_kind = "layer_type" in inspect.signature(text.rotary_emb.forward).parameters
        rotary_kinds = sorted(set(kinds)) if by_kind else [None]
        self._angles = [_RotaryTable(text.rotary_emb, kind) for kind in rotary_kinds]

        parts, held = Parts(_activation(config), config.hidden_size, highest_rank(text)), new_cache(model.config).layers
        layers = [READERS[config.model_type](parts, layer) for layer in text.layers]
        self.sources = [_source(index, layers, kinds) for index in range(len(layers))]
        """For each layer, the one whose cache it uses."""
        for layer, kind, source in zip(layers, kinds, self.sources, strict=True):
            if isinstance(shape := layer[0].mixer, Attention):
                window = held[source].sliding_window if isinstance(held[source], WindowLayer) else 0
                table = rotary_kinds.index(kind) if by_kind else 0
                layer[0] = replace(layer[0], mixer=shape._replace(window=window, angles=table))
        self.stack = Stack(parts, layers, context)
        self._final_norm = parts.norm(text.norm if hasattr(text, "norm") else text.embedding_norm)
        self._head = Head(model.get_output_embeddings(), layers[0][0].output.bits, context)

    def decode(
        self, tokens: list[list[int]], positions: list[int], caches: list[Cache], exact: list[bool | None]
    ) -> Tensor:
        """Append each sequence's tokens, `FEW_ROWS` at most in all, to its cache. `positions` has one for each token.

        Returns the logits of the rows where `exact` is not `None`. If it raises, no cache has changed.
        """
        ids, counts = torch.tensor([token for run in tokens for token in run]), [len(run) for run in tokens]
        hidden = self._embedding(ids) * getattr(self._config, "embedding_multiplier", 1)
        own = self._layer_inputs(ids, hidden)
        angles = [torch.stack([table.at(position) for position in positions], dim=1) for table in self._angles]
        wanted = {row: choice for row, choice in enumerate(exact) if choice is not None}
        hidden, logits = hidden.float(), torch.empty(len(wanted), self._head.vocabulary)
        pasts: list[list[Past]] = []
        for index, source in enumerate(self.sources):
            sequences = zip(caches, counts, strict=True)
            pasts.append(
                [self.past(index, c.layers[index], n) for c, n in sequences] if source == index else pasts[source]
            )
        span, flat = range(len(pasts)), [past for layer in pasts for past in layer]
        self.stack.run(span, hidden, counts, flat, angles, NO_ROWS if own is None else rows_of(own), self._final_norm)
        for cache, count in zip(caches, counts, strict=True):
            for layer in cache.layers:
                advance(layer, count)
        if wanted:
            self._head.score(hidden[list(wanted)], list(wanted.values()), logits)
        if cap := getattr(self._config, "final_logit_softcapping", None):
            logits.div_(cap).tanh_().mul_(cap)
        return logits.div_(scaling) if (scaling := getattr(self._config, "logits_scaling", None)) else logits

    def run_layer(self, index: int, hidden: Tensor, cache: Cache, angles: Tensor, own: Tensor | None) -> None:
        """Take one sequence's rows through one layer, in place. `own` is that layer's embedding of them."""
        source, count = self.sources[index], len(hidden)
        past = self.past(index, cache.layers[source], count if source == index else 0)
        if source != index:  # That layer has counted these tokens already.
            past = past._replace(length=past.length - count)
        # The description counts columns from the first layer's embedding.
        inputs = NO_ROWS if own is None else Rows(address(own) - 4 * index * own.shape[1], own.stride(0), count)
        self.stack.run(range(index, index + 1), hidden, [count], [past], [angles] * len(self._angles), inputs)
        advance(cache.layers[index], count)

    def past(self, index: int, held: Any, room: int) -> Past:
        """A layer of a cache as the kernel sees it, with room for that many more tokens."""
        mixer, context = self.stack.layers[index][0].mixer, self.stack.context
        if isinstance(mixer, Attention):
            if not held.is_initialized:
                empty = torch.empty(1, mixer.kv_heads, 0, mixer.head_dim, dtype=context.cache_dtype)
                held.lazy_initialization(empty, empty)
            held.reserve(room)
            keys = held.key_buffer
            return Past(BITS[keys.dtype], address(keys), address(held.value_buffer), keys.shape[2], held.length, 0, 0)
        assert isinstance(mixer, DeltaNet | Convolution)
        conv = mixer if isinstance(mixer, Convolution) else mixer.convolution
        shape = () if isinstance(mixer, Convolution) else (mixer.heads, mixer.key_dim, mixer.value_dim)
        states = recurrent_states(held, (conv.taps, conv.channels), context.dtype, *shape)
        return Past(BITS[states[0].dtype], 0, 0, 0, 0, address(states[0]), address(states[-1]))

    def _layer_inputs(self, ids: Tensor, embedded: Tensor) -> Tensor | None:
        if not getattr(self._config, "hidden_size_per_layer_input", 0):
            return None
        return self._text.project_per_layer_inputs(embedded, self._text.get_per_layer_inputs(ids)).flatten(1).float()


class PromptLayer(nn.Module):
    """Stands in for a decoder layer, and hands it whatever is not a causal run of one sequence's tokens."""

    def __init__(self, stock: nn.Module, decoder: FusedDecoder, index: int) -> None:
        super().__init__()
        self.stock = stock
        self._decoder = decoder
        self._index = index

    def __deepcopy__(self, memo: dict[int, Any]) -> nn.Module:
        """The kernel would go on computing the original, whatever became of the copy's modules."""
        return copy.deepcopy(self.stock, memo)

    def forward(self, hidden_states: Tensor, *own: Tensor | None, **inputs: Any) -> Tensor:
        """Gemma 4 passes the layer's `own` embedding."""
        cache, mask = inputs.get("cache"), inputs.get("attention_mask")
        if cache is None or len(hidden_states) > 1 or not self._suits(hidden_states, cache, mask):
            return self.stock(hidden_states, *own, **inputs)
        hidden = hidden_states[0].to(torch.float32, copy=True, memory_format=torch.contiguous_format)
        angles = torch.cat(inputs["position_embeddings"]).float()
        embedding = own[0][0].float() if own and own[0] is not None else None
        self._decoder.run_layer(self._index, hidden, cache, angles, embedding)
        return hidden[None].to(hidden_states.dtype)

    def _suits(self, hidden: Tensor, cache: Cache, mask: Tensor | None) -> bool:
        stack = self._decoder.stack
        if not isinstance(shape := stack.layers[self._index][0].mixer, Attention):
            return (mask is None or bool(mask.all())) and not stack.prefers_torch(hidden)
        held = cache.layers[self._decoder.sources[self._index]]
        return isinstance(held, BufferLayer) and _is_causal(mask, shape.window) and not stack.prefers_torch(hidden)


def _is_causal(mask: Tensor | None, window: int) -> bool:
    """No token sees the one after it, and the last sees all in its window."""
    if mask is None:
        return True
    seen = mask[0, 0] if mask.dtype == torch.bool else mask[0, 0] == 0
    rows, keys = seen.shape
    return not seen.diagonal(keys - rows + 1).any() and int(seen[-1].sum()) == min(keys, window or keys)


def _activation(config: Any) -> str:
    return getattr(config, "hidden_activation", None) or getattr(config, "hidden_act", "silu")


def _source(index: int, layers: list[Layer], kinds: Sequence[str]) -> int:
    """A layer that makes no keys shares those of the last of its kind that does."""
    step = layers[index][0]
    if not isinstance(step.mixer, Attention) or step.inputs[1].rows:
        return index
    return max(i for i in range(index) if kinds[i] == kinds[index] and layers[i][0].inputs[1].rows)


class _RotaryTable:
    """The model's own rotary module, which knows every kind of scaling, asked for a run of positions at a time."""

    def __init__(self, rotary: Any, kind: str | None) -> None:
        scaling = rotary.rope_type if kind is None else rotary.rope_type[kind]
        # With these, the frequencies depend on the highest position that is asked for.
        self._run = 1 if "dynamic" in scaling or scaling == "longrope" else _ANGLES_AT_ONCE
        self._rotary = rotary if kind is None else partial(rotary, layer_type=kind)
        self._runs: ByteCache[Tensor] = ByteCache(4 << 20)

    def at(self, position: int) -> Tensor:
        """Cosines and sines: `[2, width]`."""
        index, offset = divmod(position, self._run)
        if (table := self._runs.get(str(index))) is None:
            positions = torch.arange(index * self._run, (index + 1) * self._run)
            table = torch.cat(self._rotary(torch.empty(0), positions[None]))
            self._runs.put(str(index), table)
        return table[:, offset]
