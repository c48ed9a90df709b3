"""From one sequence's logits to its events."""

import time
from dataclasses import dataclass

from torch import Tensor

from hub.core.events import Finished, FinishReason, Notice, Progress
from hub.engine.batch import Chunk
from hub.engine.sampling import Sampler
from hub.engine.sequence import Sequence
from hub.output import AnswerStream


@dataclass
class OutputProcessor:
    sampler: Sampler
    stream: AnswerStream
    end_ids: frozenset[int]
    max_tokens: int
    generated: int = 0
    first_token_time: float = 0.0

    def process(self, sequence: Sequence, chunk: Chunk, logits: Tensor) -> None:
        """Choose a token from each row of logits, for as long as the chunk's draft guessed it, and tell the reader."""
        reason, accepted = self._choose(sequence, logits[0]), 0
        for guess, row in zip(chunk.tokens[len(chunk.tokens) - len(logits) + 1 :], logits[1:], strict=True):
            if reason or guess != sequence.tokens[-1]:
                break
            reason, accepted = self._choose(sequence, row), accepted + 1
        added = len(chunk.tokens)
        sequence.computed += sequence.drafter.settle(accepted, added) if sequence.drafter else added
        if reason:
            self._finish(sequence, reason)

    def _choose(self, sequence: Sequence, logits: Tensor) -> FinishReason | None:
        token = self.sampler.choose(logits)
        sequence.tokens.append(token.id)
        self.generated += 1
        self.first_token_time = self.first_token_time or time.perf_counter()
        sequence.emit(*self.stream.push(token) or [Progress("answer", self.generated)])
        if token.id in self.end_ids or self.stream.stopped:
            return "stop"
        return "length" if self.generated >= self.max_tokens else None

    def _finish(self, sequence: Sequence, reason: FinishReason) -> None:
        sequence.emit(*self.stream.finish())
        if self.sampler.cut_reasoning:
            sequence.emit(Notice("The reasoning was closed early to leave room for an answer. Raise the token limit."))
        if self.sampler.broke_loop:
            sequence.emit(Notice("The model was repeating itself, so its JSON was closed early."))
        finished = Finished(
            "tool_calls" if self.stream.called and reason == "stop" else reason,
            prompt_tokens=len(sequence.prompt.ids),
            completion_tokens=self.generated,
            cached_tokens=sequence.reused,
            first_token_seconds=self.first_token_time - sequence.started,
            decode_seconds=time.perf_counter() - self.first_token_time,
            drafted_tokens=sequence.drafter.drafted if sequence.drafter else 0,
            accepted_tokens=sequence.drafter.accepted if sequence.drafter else 0,
            stop_string=self.stream.stop_string,
        )
        sequence.emit(finished)
        sequence.stage = "done"
