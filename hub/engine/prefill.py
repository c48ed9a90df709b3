"""Prefill: bringing a prompt into a cache, from earlier work where there is any, a bounded piece at a time."""

from collections.abc import Generator, Iterator
from itertools import pairwise

import torch
from transformers import PreTrainedConfig

from hub.core.events import Progress
from hub.engine.features import Features
from hub.engine.kv_cache import CacheSnapshot, can_rewind, new_cache
from hub.engine.model_runner import Forward, Layout
from hub.engine.prefix_cache import PrefixCache
from hub.engine.sequence import Context
from hub.engine.vision import Vision
from hub.prompt.builder import Prompt

CPU_CHUNK_WORK = 70e9
"""Parameters times tokens in one chunk: about a second on two cores."""
CPU_CHUNK_TOKENS = (128, 512)
GPU_CHUNK_TOKENS = 2048
CHECKPOINTS_KEPT = 8


class Reader:
    """Reads all but a prompt's last token. Decoding takes that one, so a warm prompt ends as a cold one does."""

    def __init__(
        self, config: PreTrainedConfig, device: torch.device, forward: Forward, vision: Vision | None, cache_bytes: int
    ) -> None:
        self.prefixes: PrefixCache[CacheSnapshot] = PrefixCache(cache_bytes)
        self.chunk_tokens = _chunk_tokens(config) if device.type == "cpu" else GPU_CHUNK_TOKENS
        self._config = config
        self._forward = forward
        self._vision = vision

    def find(self, prompt: Prompt) -> tuple[int, CacheSnapshot | None]:
        return (0, None) if prompt.raw_inputs else self.prefixes.find(prompt.key[:-1], prompt.spans)

    def resume(self, prompt: Prompt, layout: Layout) -> Context:
        """A context that holds as much of the prompt as was computed before."""
        cache = new_cache(self._config)
        length, snapshot = self.find(prompt)
        checkpoints = snapshot.restore(cache, length) if snapshot else {}
        return Context(prompt, list(prompt.ids), cache, checkpoints, length, length, layout.offset)

    def read(self, context: Context, layout: Layout, landmarks: set[int]) -> Generator[Progress, None, None]:
        """Yields before each piece of work. A cache that cannot be rewound is checkpointed at the `landmarks`."""
        prompt = context.prompt
        features: dict[str, Features] = {}
        if self._vision:
            unread = [placed.item for placed in prompt.media if placed.span.stop > context.computed]
            features = yield from self._vision.encode(unread)
        for chunk in self._chunks(prompt, context.computed, landmarks):
            yield Progress("prompt", chunk.start, len(prompt.ids))
            self._forward.read(prompt, layout, features, context.cache, chunk)
            context.computed = chunk.stop
            if chunk.stop in landmarks:
                context.checkpoint()

    def keep(self, context: Context) -> None:
        """Offer what a sequence computed to later ones."""
        if not self.prefixes.limit or context.prompt.raw_inputs or context.computed <= context.reused:
            return
        if not any(context.computed in span[1:] for span in context.prompt.spans):
            context.checkpoint()
        # The first checkpoint, after the system prompt, serves every new chat.
        lengths = sorted(context.checkpoints)
        kept = {length: context.checkpoints[length] for length in (*lengths[:1], *lengths[1 - CHECKPOINTS_KEPT :])}
        # One checkpoint of a large model can take hundreds of megabytes, and the latest matter most.
        while (snapshot := CacheSnapshot.of(context.cache, kept)).nbytes > self.prefixes.limit and len(kept) > 1:
            del kept[min(kept)]
        self.prefixes.add(context.key, snapshot)

    def needs_landmarks(self, context: Context) -> bool:
        return self.prefixes.limit > 0 and not can_rewind(context.cache)

    def _chunks(self, prompt: Prompt, start: int, landmarks: set[int]) -> Iterator[range]:
        end = len(prompt.ids) - 1
        if prompt.raw_inputs:
            yield range(end)
            return
        looks_ahead = self._vision is not None and not self._vision.inputs.causal_media
        slots = {slot for placed in prompt.media for slot in placed.slots} if looks_ahead else set()
        for at, stop in pairwise(sorted({start, end, *(mark for mark in landmarks if start < mark < end)})):
            while at < stop:
                cut = min(at + self.chunk_tokens, stop)
                while cut in slots and cut - 1 in slots:
                    cut += 1
                yield range(at, cut)
                at = cut


def _chunk_tokens(config: PreTrainedConfig) -> int:
    text = config.get_text_config()
    parameters = 12 * text.num_hidden_layers * text.hidden_size**2
    least, most = CPU_CHUNK_TOKENS
    return min(max(int(CPU_CHUNK_WORK / parameters), least), most)
