"""When each of Whisper's tokens is said, from where its decoder looked."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

FRAME_SECONDS = 0.02


class Alignment:
    """The queries of the cross-attention heads that follow the speech, over one batch's decoding."""

    def __init__(self, model: Any) -> None:
        self._layers = model.get_decoder().layers
        depth, heads = len(self._layers), range(model.config.decoder_attention_heads)
        # A distilled model may still list its teacher's.
        listed = [
            (layer, head) for layer, head in getattr(model.generation_config, "alignment_heads", ()) if layer < depth
        ]
        self._heads = listed or [(layer, head) for layer in range(depth // 2, depth) for head in heads]
        self._queries: dict[int, list[Tensor]] = {layer: [] for layer, _ in self._heads}

    @contextmanager
    def recording(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for layer, queries in self._queries.items():
                hooks.enter_context(
                    self._layers[layer].encoder_attn.q_proj.register_forward_hook(partial(_keep, queries))
                )
            yield

    def times(self, cache: Any, row: int, count: int, seconds: float) -> list[float]:
        """Of a row's first `count` tokens, in a window that has so many seconds of sound."""
        frames, attention = max(1, int(seconds / FRAME_SECONDS)), []
        for layer, head in self._heads:
            keys = cache.cross_attention_cache.layers[layer].keys[row, head, :frames].float()
            queries = torch.stack([step[row] for step in self._queries[layer][:count]]).float()
            own = queries.unflatten(1, (-1, keys.shape[1]))[:, head]
            attention.append((own @ keys.T * keys.shape[1] ** -0.5).softmax(-1))
        return [frame * FRAME_SECONDS for frame in rising_path(torch.stack(attention).mean(0).cpu())]


def rising_path(weights: Tensor) -> list[int]:
    """A column for each row, never left of the one before, such that their weights have the largest sum."""
    best, choices = torch.zeros(weights.shape[1]), []
    for row in weights:
        best, choice = (best + row).cummax(0)
        choices.append(choice)
    path = [weights.shape[1] - 1]
    for choice in reversed(choices):
        path.append(int(choice[path[-1]]))
    return path[:0:-1]


def _keep(queries: list[Tensor], _module: object, _inputs: object, output: Tensor) -> None:
    queries.append(output[:, -1])
