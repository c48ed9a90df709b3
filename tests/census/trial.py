"""A small checkpoint in our engine, held to its answers under stock `generate`."""

from functools import cache

import pytest

from hub.core.options import LoadOptions
from hub.engine.drafting import Drafter
from hub.engine.engine import Engine
from hub.engine.inline import InlineRunner
from hub.engine.sequence import Sequence
from tests.families.harness import Answer, greedy

CHUNK_TOKENS = 40
"""Longer than every window, so that a chunk both fills one and begins with one full."""
TOKENS = 5


class Trial:
    def __init__(self, subject):
        self.subject = subject
        self.expected = cache(lambda chat: subject.stock_answer(*chat, tokens=TOKENS))

    def engine(self, *, fused):
        """With `fused` it changes the model, so stock `generate` must have answered before."""
        engine = Engine(self.subject.stock, LoadOptions(device="cpu", dtype="float32", fused=fused))
        engine.prefill.chunk_tokens = CHUNK_TOKENS
        return engine

    def ask(self, engine, chat):
        return Answer(InlineRunner().run(engine, greedy(*chat, tokens=TOKENS)))

    def alone(self, engine, chat):
        answer = self.ask(engine, chat)
        self.expected(chat).assert_is(answer)
        return answer

    def drafted(self, engine, chat):
        """Every draft is the right token and then a wrong one, which the cache must give back."""
        truth = self.expected(chat)

        def guess(_drafter, tokens, _forced, most, *_):
            right, wrong = [*truth.ids[len(tokens) - truth.prompt_tokens :], 0, 0][:2]
            guesses = [right, 70 + (wrong == 70)][:most]
            return guesses, [None] * len(guesses)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Drafter, "_guess", guess)
            return self.alone(engine, chat)

    def together(self, engine, *chats):
        sequences = [Sequence(engine, greedy(*chat, tokens=TOKENS)) for chat in chats]
        while waiting := [sequence for sequence in sequences if sequence.stage != "done"]:
            # Those that are ready wait for the rest, so that all decode in the same steps.
            engine.step([sequence for sequence in waiting if sequence.stage != "decode"] or waiting)
        for chat, sequence in zip(chats, sequences, strict=True):
            events = sequence.drain()
            if isinstance(events[-1], Exception):
                raise events[-1]
            self.expected(chat).assert_is(Answer(events))
            engine.release(sequence)
