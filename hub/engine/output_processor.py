"""From one sequence's logits to its events."""

import time
from dataclasses import dataclass

from torch import Tensor

from hub.core.events import Finished, FinishReason, Notice, Progress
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

    def process(self, sequence: Sequence, logits: Tensor) -> None:
        """Choose the token that follows the sequence's last, tell its reader, and end it if the answer is over."""
        token = self.sampler.choose(logits)
        sequence.tokens.append(token.id)
        self.generated += 1
        self.first_token_time = self.first_token_time or time.perf_counter()
        sequence.emit(*self.stream.push(token) or [Progress("answer", self.generated)])
        if token.id in self.end_ids or self.stream.stopped:
            self._finish(sequence, "stop")
        elif self.generated >= self.max_tokens:
            self._finish(sequence, "length")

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
        )
        sequence.emit(finished)
        sequence.stage = "done"
