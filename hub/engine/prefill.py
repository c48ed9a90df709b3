"""Bringing a prompt into a cache, from earlier work where there is any, a bounded piece at a time."""

from collections.abc import Generator, Iterator
from itertools import pairwise

from transformers import PreTrainedConfig

from hub.core.events import Progress
from hub.engine.batch import Chunk
from hub.engine.kv_cache import CacheSnapshot, copy_states
from hub.engine.media_inputs import MediaInputs
from hub.engine.prefix_cache import PrefixCache
from hub.engine.sequence import Sequence
from hub.engine.vision import VisionEncoder
from hub.models.cache_layers import can_rewind, new_cache
from hub.models.loaded import LoadedModel
from hub.prompt.builder import Prompt, PromptBuilder

CPU_CHUNK_WORK = 70e9
"""Parameters times tokens in one chunk: about a second on two cores."""
CPU_CHUNK_TOKENS = (128, 512)
GPU_CHUNK_TOKENS = 2048
CHECKPOINTS_KEPT = 8


class Prefill:
    """Covers all but a prompt's last token. Decoding takes that one, so a warm prompt ends as a cold one does.

    A model that cannot resume, and a prompt that brings its own pixels, get one pass over all of it instead.
    """

    def __init__(
        self, loaded: LoadedModel, prompts: PromptBuilder, prefix_bytes: int, feature_bytes: int, *, resumes: bool
    ) -> None:
        self.prefixes: PrefixCache[CacheSnapshot] = PrefixCache(prefix_bytes if resumes else 0)
        self._resumes = resumes
        self.encoder = VisionEncoder(loaded.model, loaded.device, feature_bytes)
        self.chunk_tokens = _chunk_tokens(loaded.model.config) if loaded.device.type == "cpu" else GPU_CHUNK_TOKENS
        self._loaded = loaded
        self._prompts = prompts

    def find(self, prompt: Prompt) -> tuple[int, CacheSnapshot | None]:
        return (0, None) if prompt.raw_inputs else self.prefixes.find(prompt.key[:-1], prompt.spans)

    def resume(self, sequence: Sequence) -> None:
        """Give the sequence a cache that holds as much of its prompt as was computed before."""
        length, snapshot = self.find(sequence.prompt)
        sequence.tokens, sequence.cache = list(sequence.prompt.ids), new_cache(self._loaded.model.config)
        sequence.checkpoints = snapshot.restore(sequence.cache, length) if snapshot else {}
        sequence.reused = sequence.computed = length

    def pieces(self, sequence: Sequence) -> Generator[Progress | Chunk, None, None]:
        """`Progress` before each piece of work. It runs the tower itself, and yields the prompt's chunks to be run."""
        prompt, cache = sequence.prompt, sequence.cache
        media = MediaInputs(self._loaded.model, self._loaded.device, prompt)
        sequence.position_offset, sequence.step_inputs = media.position_offset, media.step_inputs
        stateful = self.prefixes.limit > 0 and not can_rewind(cache)
        checkpoints = self._prompts.checkpoints(prompt, sequence.request) if stateful else set()
        unread = [placed.item for placed in prompt.media if placed.span.stop > sequence.computed]
        features = yield from self.encoder.encode(unread, pausing=sequence.interleaved)
        for span in self._spans(prompt, sequence.computed, checkpoints):
            yield Progress("prompt", span.start, len(prompt.ids))
            tokens, inputs = prompt.ids[span.start : span.stop], media.of_span(span, features, cache)
            yield Chunk(
                tokens,
                span.start + media.position_offset,
                cache,
                logits=int(span.stop == len(prompt.ids)),
                inputs=inputs,
            )
            if span.stop in checkpoints:
                _checkpoint(sequence)

    def keep(self, sequence: Sequence) -> None:
        """Offer what a sequence computed to later ones."""
        prompt, computed = sequence.prompt, sequence.computed
        if not self.prefixes.limit or prompt.raw_inputs or computed <= sequence.reused:
            return
        if not any(computed in span[1:] for span in prompt.spans):
            _checkpoint(sequence)
        # The first checkpoint, after the system prompt, serves every new chat.
        lengths = sorted(sequence.checkpoints)
        kept = {length: sequence.checkpoints[length] for length in (*lengths[:1], *lengths[1 - CHECKPOINTS_KEPT :])}
        # One checkpoint of a large model can take hundreds of megabytes, and the latest matter most.
        while (snapshot := CacheSnapshot.of(sequence.cache, kept)).nbytes > self.prefixes.limit and len(kept) > 1:
            del kept[min(kept)]
        self.prefixes.add((*prompt.key, *sequence.tokens[len(prompt.ids) :])[:computed], snapshot)

    def _spans(self, prompt: Prompt, start: int, checkpoints: set[int]) -> Iterator[range]:
        end = len(prompt.ids) - 1
        if prompt.raw_inputs or not self._resumes:
            yield range(len(prompt.ids))
            return
        looks_ahead = self._prompts.vision is not None and not self._prompts.vision.inputs.causal_media
        slots = {slot for placed in prompt.media for slot in placed.slots} if looks_ahead else set()
        for at, stop in pairwise(sorted({start, end, *(mark for mark in checkpoints if start < mark < end)})):
            while at < stop:
                cut = min(at + self.chunk_tokens, stop)
                while cut in slots and cut - 1 in slots:
                    cut += 1
                yield range(at, cut)
                at = cut


def _checkpoint(sequence: Sequence) -> None:
    """Let a later prompt resume from here, in a model whose cache cannot be rewound."""
    if not can_rewind(sequence.cache) and sequence.computed not in sequence.checkpoints:
        sequence.checkpoints[sequence.computed] = copy_states(sequence.cache)


def _chunk_tokens(config: PreTrainedConfig) -> int:
    text = config.get_text_config()
    parameters = 12 * text.num_hidden_layers * text.hidden_size**2
    least, most = CPU_CHUNK_TOKENS
    return min(max(int(CPU_CHUNK_WORK / parameters), least), most)
