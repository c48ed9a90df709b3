"""An engine with no model, whose steps cost the seconds that a test says, on a clock of its own."""

import threading
from dataclasses import dataclass, field

from hub.core.events import Finished, Progress, TextDelta, Token
from hub.core.messages import Message
from hub.core.request import Request, Sampling

TILE_SECONDS = 2.0
TOKEN_SECONDS = 0.008


def asking(name, *, tiles=1, tokens=3, memory=0, error=None, media=()):
    """A request whose reading takes `tiles` steps. Each token of its answer is its name."""
    plan = {"tiles": tiles, "memory": memory, "error": error}
    return Request((Message.of("user", *media, name),), Sampling(max_tokens=tokens), template_kwargs=plan)


@dataclass(eq=False)
class FakeSequence:
    name: str
    tiles: int
    tokens: int
    memory: int
    error: Exception | None
    steps: int = 0
    done: bool = False
    produced: list = field(default_factory=list)

    @property
    def decoding(self):
        return self.steps >= self.tiles

    @property
    def memory_bytes(self):
        return self.memory if self.steps else 0

    def drain(self):
        produced, self.produced = self.produced, []
        return produced

    def advance(self):
        assert not self.done, "a finished sequence was stepped"
        decoding, self.steps = self.decoding, self.steps + 1
        if decoding and self.error:
            self.produced.append(self.error)
            self.done = True
            return
        self.produced.append(
            TextDelta(self.name, (Token(0),)) if decoding else Progress("media", self.steps, self.tiles)
        )
        if self.steps == self.tiles + self.tokens:
            self.produced.append(Finished("length", 1, self.tokens))
            self.done = True


class FakeEngine:
    """Records the names in each of its `steps`, those `released`, and the `threads` that called it."""

    def __init__(self):
        self.now = 0.0
        self.steps = []
        self.released = []
        self.threads = set()
        self.after_step = lambda: None

    def clock(self):
        return self.now

    def start(self, request, *, media_only=False):
        tokens = 0 if media_only else request.sampling.max_tokens
        return FakeSequence(request.messages[0].text, tokens=tokens, **request.template_kwargs)

    def step(self, sequences):
        self.threads.add(threading.current_thread())
        self.now += TOKEN_SECONDS if sequences[0].decoding else TILE_SECONDS
        self.steps.append(tuple(sequence.name for sequence in sequences))
        for sequence in sequences:
            sequence.advance()
        self.after_step()

    def release(self, sequence):
        self.released.append(sequence.name)
