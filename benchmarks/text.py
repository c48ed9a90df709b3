"""Prompts, decoding and batches on current designs at full size, against llama.cpp.

It is frugal. A model is loaded once for each precision. No step's time depends on the values in its cache, so we
read the long context once, in 4 bits, and resume it in the other precisions; llama.cpp resumes a cache of zeros.
A round decodes about a second's worth of tokens. There are two rounds, or one where that alone takes `PATIENCE`.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import count

from transformers import PreTrainedModel

from benchmarks.files import PEER_FORMATS, checkpoint, peer_context, random_gguf
from benchmarks.ours import decode_speed, joint_speed, opened, with_path
from benchmarks.peer import Peer, running_peer
from benchmarks.random_models import random_words
from benchmarks.roofline import arithmetic_share, bandwidth_share, token_bytes
from benchmarks.rows import PRECISIONS, Row, Selection, best_of, speed_row, surviving
from benchmarks.shapes import TEXT
from hub.backends.transformers import TransformersBackend
from hub.cli.workloads import finished, prompt_speed
from hub.core.messages import Message
from hub.core.request import Request, Sampling
from hub.engine.prefix_cache import PrefixCache
from hub.engine.protocol import Runner

SHORT, PROMPT, LONG = 40, 512, 4000
DECODE_TARGETS = {"none": 1.1, "8bit": 1.4, "4bit": 1.25}
PROMPT_TARGETS = {"none": 2.0, "8bit": 2.5, "4bit": 2.0}
BATCH_TARGETS = {"none": 2.5, "8bit": 2.5, "4bit": 2.0}
PATIENCE = 10.0
ROUND_BYTES, ROUND_TOKENS = 16e9, (8, 32)
CACHE_BYTES = 4 << 30


def text(runner: Runner, selection: Selection) -> Iterator[Row]:
    for name in selection.among(TEXT):
        prefixes: PrefixCache = PrefixCache(CACHE_BYTES)
        for quant in (quant for quant in reversed(PRECISIONS) if quant in selection.quants):
            yield from surviving(f"{name}, {PRECISIONS[quant]}", _rows(runner, selection, name, quant, prefixes))


def _rows(runner: Runner, selection: Selection, name: str, quant: str, prefixes: PrefixCache) -> Iterator[Row]:
    with (
        opened(runner, runner.call(partial(checkpoint, name)), quant=quant) as (backend, loaded),
        nullcontext() if selection.ours_only else running_peer() as peer,
    ):
        match = _Match(runner, name, quant, backend, loaded.model, peer)
        if "decode" in selection.works or "users" in selection.works:
            yield from surviving(match.title(f"decode at {SHORT}"), match.short_decode("users" in selection.works))
        if "prompt" in selection.works:
            yield from surviving(match.title(f"{PROMPT}-token prompt"), match.prompt())
        if "long" in selection.works:
            backend._engine.prefill.prefixes = prefixes
            yield from surviving(match.title(f"decode at {LONG:,}"), match.long_decode())


@dataclass(frozen=True)
class _Match:
    """One model at one precision, on both sides."""

    runner: Runner
    name: str
    quant: str
    backend: TransformersBackend
    model: PreTrainedModel
    peer: Peer | None

    def title(self, work: str) -> str:
        return f"{self.name}, {PRECISIONS[self.quant]}: {work}"

    def short_decode(self, with_users: bool) -> Iterator[Row]:
        tokens = self._round_tokens(SHORT)
        ours = partial(decode_speed, self.backend, self._request(SHORT, tokens))
        speeds = _best(ours, *self._theirs("decode", lambda: (SHORT, tokens)))
        yield self._decode_row(SHORT, speeds)
        if with_users:
            # Users start one after another, and in a short answer that would weigh too much.
            four = _best(partial(joint_speed, self.backend, self._request(SHORT, 2 * tokens), 4))
            yield speed_row(self.title("four users"), [*four, speeds[0]], "one user", BATCH_TARGETS[self.quant])

    def prompt(self) -> Iterator[Row]:
        unseen = (self._request(PROMPT, 0, seed) for seed in count(1))
        speeds = _best(
            lambda: prompt_speed(finished(self.backend.generate(next(unseen)))),
            *self._theirs("prompt", lambda: (PROMPT,)),
        )
        note = with_path(self.backend, arithmetic_share(self.runner, self.model, self.quant, speeds[0]))
        work = self.title(f"{PROMPT}-token prompt")
        yield speed_row(work, speeds, PEER_FORMATS[self.quant], PROMPT_TARGETS[self.quant], note)

    def long_decode(self) -> Iterator[Row]:
        tokens = self._round_tokens(LONG)
        finished(self.backend.generate(self._request(LONG, 0)))
        ours = partial(decode_speed, self.backend, self._request(LONG, tokens))
        theirs = self._theirs("resume", lambda: (peer_context(self.name, LONG), tokens))
        yield self._decode_row(LONG, _best(ours, *theirs))

    def _decode_row(self, context: int, speeds: list[float]) -> Row:
        note = with_path(self.backend, bandwidth_share(self.runner, self.model, self.quant, context, speeds[0]))
        work = self.title(f"decode at {context:,}")
        return speed_row(work, speeds, PEER_FORMATS[self.quant], DECODE_TARGETS[self.quant], note)

    def _theirs(self, call: str, arguments: Callable[[], tuple[object, ...]]) -> list[Callable[[], float]]:
        """llama.cpp's side, if it takes part. Only then are its files made."""
        if self.peer is None:
            return []
        file = random_gguf(self.name, self.quant)
        self.peer("load", file)
        return [partial(self.peer, call, file, *arguments())]

    def _request(self, context: int, decoded: int, seed: int = 0) -> Request:
        """A prompt of `context` tokens, and an answer that decodes so many after its first."""

        def of(words: int) -> Request:
            sampling = Sampling(temperature=0.7, seed=0, max_tokens=1 + decoded)
            return Request((Message.of("user", random_words(words, seed)),), sampling, thinking=False)

        return of(max(1, context - self.backend.measure(of(1)).tokens + 1))

    def _round_tokens(self, context: int) -> int:
        least, most = ROUND_TOKENS
        return min(max(int(ROUND_BYTES / token_bytes(self.model, self.quant, context)), least), most)


def _best(*sides: Callable[[], float]) -> list[float]:
    return best_of(*sides, rounds=2, patience=PATIENCE)
