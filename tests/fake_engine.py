"""An engine with no model, whose steps cost the seconds that a test says, on a clock of its own."""

import threading

from hub.core.events import Finished, Progress, TextDelta, Token
from hub.core.messages import Message
from hub.core.request import Request, Sampling

TILE_SECONDS = 2.0
TOKEN_SECONDS = 0.008


def asking(name, *, tiles=1, tokens=3, memory=0, error=None, media=(), batched=False):
    """A request whose reading takes `tiles` steps. Each token of its answer is its name."""
    plan = {"tiles": tiles, "memory": memory, "error": error}
    messages = (Message.of("user", *media, name),)
    return Request(messages, Sampling(max_tokens=tokens), template_kwargs=plan, batched=batched)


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

    def step(self, sequences):
        self.threads.add(threading.current_thread())
        decoding = [advance(sequence, **sequence.request.template_kwargs) for sequence in sequences]
        self.now += TOKEN_SECONDS if decoding[0] else TILE_SECONDS
        self.steps.append(tuple(map(name_of, sequences)))
        self.after_step()

    def release(self, sequence):
        self.released.append(name_of(sequence))


def name_of(sequence):
    return sequence.request.messages[0].text


def advance(sequence, tiles, memory, error):
    """One tile or one token; returns whether it was a token."""
    assert sequence.stage != "done", "a finished sequence was stepped"
    tokens = 0 if sequence.media_only else sequence.request.sampling.max_tokens
    decoding = sequence.computed >= tiles
    sequence.computed, sequence.memory_bytes = sequence.computed + 1, memory
    sequence.stage = "decode" if sequence.computed >= tiles else "prefill"
    if decoding and error:
        sequence.fail(error)
        return decoding
    sequence.emit(
        TextDelta(name_of(sequence), (Token(0),)) if decoding else Progress("media", sequence.computed, tiles)
    )
    if sequence.computed == tiles + tokens:
        sequence.emit(Finished("length", 1, tokens))
        sequence.stage = "done"
    return decoding
