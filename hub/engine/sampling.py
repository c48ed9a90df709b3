"""Choosing the next token: biases, penalties, the thinking budget, an enforced form, and the draw."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase, RepetitionPenaltyLogitsProcessor

from hub.core.errors import InvalidRequest, ModelError
from hub.core.events import Token
from hub.core.request import MAX_BIAS, Request, Sampling
from hub.engine.distribution import Scores, sample, with_logprobs
from hub.engine.grammar import Grammar, Grammars
from hub.engine.loops import CLOSERS, LoopBreaker
from hub.engine.strict_calls import StrictCalls
from hub.engine.thinking import Thinking, ThinkingMarkers
from hub.output import Dialect
from hub.output.pieces import Pieces

_BANNED = -1e4
"""Below any logit, yet finite: where an enforced form leaves no other token, the form wins."""


class Penalties:
    """Discourages tokens that have been used, and adds the request's own biases.

    The repetition penalty counts the prompt too, as in transformers. The presence and frequency penalties
    count the answer alone, as in OpenAI's API.
    """

    def __init__(
        self, sampling: Sampling, biases: Mapping[int, float], prompt_ids: Sequence[int], vocab_size: int
    ) -> None:
        if (last := max(biases, default=0)) >= vocab_size:
            raise InvalidRequest(f"logit_bias names token {last}, and this model's last is {vocab_size - 1}.")
        self._biased = torch.tensor(list(biases), dtype=torch.int64)
        self._biases = torch.tensor([_BANNED if bias == -MAX_BIAS else float(bias) for bias in biases.values()])
        self._presence = sampling.presence_penalty or 0.0
        self._frequency = sampling.frequency_penalty or 0.0
        self._counts: Counter[int] = Counter()
        self._repetition = None
        self._seen = np.zeros(vocab_size, bool)
        if sampling.repetition_penalty not in (None, 1):
            self._repetition = RepetitionPenaltyLogitsProcessor(float(sampling.repetition_penalty or 1))
            self._seen[[token_id for token_id in prompt_ids if token_id < vocab_size]] = True

    @property
    def idle(self) -> bool:
        return not (self._repetition or self._presence or self._frequency or len(self._biased))

    def apply(self, scores: Tensor) -> None:
        if self._repetition:
            ids = torch.from_numpy(np.flatnonzero(self._seen)).to(scores.device)
            scores[ids] = self._repetition(torch.arange(len(ids), device=scores.device)[None], scores[ids][None])[0]
        if self._counts and (self._presence or self._frequency):
            counts = torch.from_numpy(np.fromiter(self._counts.values(), np.float32)).to(scores.device)
            scores[torch.from_numpy(np.fromiter(self._counts, np.int64))] -= self._presence + self._frequency * counts
        if len(self._biased):
            scores[self._biased] += self._biases.to(scores.device)

    def count(self, token_id: int) -> None:
        self._seen[token_id] = True
        self._counts[token_id] += 1


class Sampler:
    """One request's choices. Its random numbers are its own, so other requests never change its answer."""

    def __init__(
        self,
        sampling: Sampling,
        logprobs: int | None,
        penalties: Penalties,
        grammar: Grammar | None,
        calls: StrictCalls | None,
        thinking: Thinking | None,
        loops: LoopBreaker | None,
    ) -> None:
        self._sampling = sampling
        self._logprobs = logprobs
        self._penalties = penalties
        self._whole_form = grammar
        self._calls = calls
        self._thinking = thinking
        self._loops = loops
        self._random = np.random.default_rng(None if sampling.seed is None else sampling.seed % 2**64)

    @property
    def _grammar(self) -> Grammar | None:
        return self._calls.grammar if self._calls else self._whole_form

    @property
    def broke_loop(self) -> bool:
        return self._loops is not None and self._loops.broke

    @property
    def cut_reasoning(self) -> bool:
        """The token limit closed the reasoning, and not a budget that was asked for."""
        return self._thinking is not None and self._thinking.cut_by_limit

    def forced(self) -> list[int]:
        """The next tokens, where an enforced form leaves no choice."""
        reasoning = self._thinking is not None and (self._thinking.under_way or self._thinking.margins)
        return self._grammar.forced() if self._grammar and not reasoning else []

    def choose(self, logits: Tensor) -> Token:
        """The next token, from `logits` of shape [vocabulary] on any device. They are left unchanged."""
        raw = Scores(logits.float())
        if not math.isfinite(raw.peak):
            raise ModelError("The model's output overflowed. Load it with --dtype float32 or bfloat16.")
        forced = self._thinking.forced() if self._thinking else None
        token_id = self._draw(logits, raw) if forced is None else forced
        is_reasoning = self._thinking is not None and self._thinking.take(token_id)
        if (form := self._calls or self._whole_form) and not is_reasoning:
            form.take(token_id)
        if self._loops:
            self._loops.take(token_id)
        self._penalties.count(token_id)
        return Token(token_id) if self._logprobs is None else with_logprobs(token_id, raw, self._logprobs)

    def _draw(self, logits: Tensor, raw: Scores) -> int:
        if self._penalties.idle and not self._grammar and not self._calls:
            return sample(raw, self._sampling, self._random)
        scores = logits.to(torch.float32, copy=True)
        self._penalties.apply(scores)
        if self._thinking and self._thinking.under_way:
            if self._grammar is None:
                return self._pick(scores)
            self._grammar.forbid_ending(scores)
            return self._pick_other_than(self._thinking.runs_into_answer, scores)
        if self._grammar is None:
            return self._pick_other_than(self._calls.opens_badly, scores) if self._calls else self._pick(scores)
        self._grammar.restrict(scores, also=list(self._thinking.margins) if self._thinking else ())
        return self._loops.steer(self._pick(scores), scores) if self._loops else self._pick(scores)

    def _pick_other_than(self, unfit: Callable[[int], bool], scores: Tensor) -> int:
        while unfit(token_id := self._pick(scores)):
            scores[token_id] = -np.inf
        return token_id

    def _pick(self, scores: Tensor) -> int:
        return sample(Scores(scores), self._sampling, self._random)


class Samplers:
    """Makes the samplers of one model, and keeps what they share."""

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, vocab_size: int, end_ids: Collection[int], dialect: Dialect
    ) -> None:
        self._tokenizer = tokenizer
        self._vocab_size = vocab_size
        self._dialect = dialect
        self._pieces = Pieces(tokenizer)
        self._thinking_markers = ThinkingMarkers(tokenizer, self._pieces, dialect) if dialect.reasoning else None
        self._grammars = Grammars(tokenizer, vocab_size, end_ids, dialect)

    def start(self, request: Request, sampling: Sampling, prompt_ids: Sequence[int], thinking: bool) -> Sampler:
        """`sampling` has the model's defaults and `max_tokens` filled in; `thinking` if the prompt opens reasoning.

        Raises:
            InvalidRequest: A schema cannot be enforced, or a biased token does not exist.
        """
        grammar = self._grammars.start(request)
        calls = tracker = None
        if request.strict and not grammar:
            tools = request.callable_tools
            calls = StrictCalls(self._grammars.open_call(tools), tools, self._pieces, self._dialect)
        if markers := self._thinking_markers:
            limit, enforced = sampling.max_tokens, grammar is not None
            tracker = Thinking(markers, request, limit, prompt_ids, under_way=thinking, enforced=enforced)
        penalties = Penalties(sampling, request.logit_bias, prompt_ids, self._vocab_size)
        loops = self._loop_breaker(sampling.max_tokens) if (grammar or calls) and sampling.max_tokens else None
        return Sampler(sampling, request.logprobs, penalties, grammar, calls, tracker, loops)

    def _loop_breaker(self, max_tokens: int) -> LoopBreaker:
        ids = self._tokenizer.convert_tokens_to_ids(list(CLOSERS))
        closers = {sign: id_ for sign, id_ in zip(CLOSERS, ids, strict=True) if id_ is not None}
        return LoopBreaker(self._pieces, closers, max_tokens)
