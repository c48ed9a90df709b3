"""Guessing the next tokens, so that one pass over the weights can yield several.

The model's own sampler still chooses every token, from the logits and with the random numbers that it would have
used anyway. A guess only decides whether the next row of logits is of use. So drafting never changes an answer.
"""

import copy
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import takewhile

from transformers import Cache

from hub.core.options import LoadOptions
from hub.engine.batch import Chunk
from hub.engine.compute_path import ComputePath
from hub.engine.distribution import Scores
from hub.engine.model_runner import ModelRunner
from hub.models.cache_layers import BufferLayer, new_cache
from hub.models.loaded import LoadedModel
from hub.prompt.builder import Prompt

MOST_ROWS = 12
"""Of a step, for all sequences together."""
PRIORS = {2: 0.15, 3: 0.3, 5: 0.5, 8: 0.75, 16: 0.9}
"""How often the text goes on as it did before, by the least length of the match."""
BY_MODEL, MODEL_PRIOR = 0, 0.7
_PRIOR_WEIGHT = 4
_FADING = 0.99
"""What is left of the evidence after a step, so that a kind of guess that did not pay is tried again later."""
_CANDIDATES = 8
_LEAST_GAIN = 1.05
_COPYING_COST = 0.15
_CATCHING_UP_TOKENS = 256


class Rollback:
    """Takes tokens out of a cache again. Attention can give up any number, but a recurrent state only all."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._states = {i: copy.deepcopy(layer) for i, layer in enumerate(cache.layers) if cache.is_linear[i]}

    def take_back(self, unwanted: int, added: int) -> int:
        """Remove at least the last `unwanted` of the `added` tokens. Returns how many went."""
        count = added if unwanted and self._states else unwanted
        for index, layer in enumerate(self._cache.layers if count else ()):
            if isinstance(layer, BufferLayer):
                layer.length -= count
            else:
                self._cache.layers[index] = self._states.get(index, layer)
        return count


class Ngrams:
    """Finds where a text's last tokens stood before."""

    def __init__(self) -> None:
        self._ends: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        self._indexed = 2
        self._distance = 0

    def find(self, tokens: list[int]) -> tuple[int, int]:
        """The length of the best match, and how far back it is. A copy that is under way goes on."""
        for end in range(self._indexed, len(tokens)):
            self._ends[tokens[end - 2], tokens[end - 1]].append(end)
        self._indexed = max(self._indexed, len(tokens))
        ends = self._ends.get((tokens[-2], tokens[-1]), []) if len(tokens) > 1 else []
        distances = [self._distance, *(len(tokens) - end for end in reversed(ends[-_CANDIDATES:]))]
        self._distance = max(distances, key=lambda distance: _matched(tokens, distance))
        return _matched(tokens, self._distance), self._distance


@dataclass(frozen=True)
class DraftModel:
    """A smaller model of the same vocabulary. `cost` is that of its step, as a share of the larger one's."""

    path: ComputePath
    cost: float


class Drafter:
    """One sequence's guesses. It learns how often each kind is right, and guesses only as far as that pays.

    Attributes:
        draft: The guesses of the step under way.
        drafted: How many there have been, of which `accepted` were right.
    """

    def __init__(self, placeholders: Collection[int | None], vocabulary: int, model: DraftModel | None) -> None:
        self.draft: list[int] = []
        self.drafted = self.accepted = 0
        self._placeholders = placeholders
        self._vocabulary = vocabulary
        self._ngrams = Ngrams()
        self._model = model
        self._model_cache: Cache = new_cache(model.path.model.config) if model else None
        self._model_computed = 0
        self._kinds: list[int | None] = []
        self._tried: defaultdict[int, float] = defaultdict(float)
        self._right: defaultdict[int, float] = defaultdict(float)
        self._rollback: Rollback | None = None

    def propose(self, tokens: list[int], cache: Cache, forced: list[int], most: int, row_cost: float) -> list[int]:
        """Up to `most` tokens to follow `tokens`. `row_cost` is that of checking one, as a share of a step's."""
        for evidence in (self._tried, self._right):
            for kind in evidence:
                evidence[kind] *= _FADING
        guesses, self._kinds = self._guess(tokens, forced, most, row_cost, _COPYING_COST * any(cache.is_linear))
        self.draft = list(
            takewhile(lambda token: token < self._vocabulary and token not in self._placeholders, guesses)
        )
        self._rollback = Rollback(cache) if self.draft else None
        return self.draft

    def settle(self, accepted: int, added: int) -> int:
        """Learn how many guesses were right. Returns how many of the step's `added` tokens stay in the cache."""
        for index, kind in enumerate(self._kinds[: min(accepted + 1, len(self.draft))]):
            if kind is not None:
                self._tried[kind] += 1
                self._right[kind] += index < accepted
        self.drafted, self.accepted = self.drafted + len(self.draft), self.accepted + accepted
        rollback, self._rollback = self._rollback, None
        return added - (rollback.take_back(len(self.draft) - accepted, added) if rollback else 0)

    def _guess(
        self, tokens: list[int], forced: list[int], most: int, row_cost: float, fixed_cost: float
    ) -> tuple[list[int], list[int | None]]:
        """Guesses, and the kind of each. A schema's forced tokens are of none: they are certain."""
        if forced:
            count = _worth_trying([1.0] * min(most, len(forced)), row_cost, fixed_cost)
            return forced[:count], [None] * count
        matched, distance = self._ngrams.find(tokens)
        kinds = [max(k for k in PRIORS if k <= matched + i) for i in range(most)] if matched >= min(PRIORS) else []
        if count := _worth_trying([self._chance(kind, PRIORS[kind]) for kind in kinds], row_cost, fixed_cost):
            return [tokens[i % distance - distance] for i in range(count)], [*kinds[:count]]
        if self._model is None:
            return [], []
        count = _worth_trying([self._chance(BY_MODEL, MODEL_PRIOR)] * most, row_cost + self._model.cost, fixed_cost)
        return self._ask_model(self._model, tokens, count) if count else [], [BY_MODEL] * count

    def _chance(self, kind: int, prior: float) -> float:
        return (self._right[kind] + _PRIOR_WEIGHT * prior) / (self._tried[kind] + _PRIOR_WEIGHT)

    def _ask_model(self, model: DraftModel, tokens: list[int], count: int) -> list[int]:
        """Its greedy continuation. Far behind, as after a long prompt, it only catches up a bounded way."""
        runner, cache, start = model.path.runner(), self._model_cache, self._model_computed
        self._model_computed = end = min(len(tokens), start + _CATCHING_UP_TOKENS)
        (logits,) = runner.compute([Chunk(tokens[start:end], start, cache, int(end == len(tokens)), exact=False)])
        if not len(logits):
            return []
        for layer in cache.layers:
            if isinstance(layer, BufferLayer):
                layer.reserve(count)  # A window must not move on while its last tokens may yet be taken back.
        guesses, rollback = [Scores(logits[0].float()).best()], Rollback(cache)
        for position in range(end, end + count - 1):
            (logits,) = runner.compute([Chunk(guesses[-1:], position, cache, exact=False)])
            guesses.append(Scores(logits[0].float()).best())
        rollback.take_back(count - 1, count - 1)
        return guesses


class Drafting:
    """Makes the drafters of one model.

    Attributes:
        placement: The bytes of the draft model on each device, if one is in use.
    """

    def __init__(self, loaded: LoadedModel, draft: LoadedModel | None, options: LoadOptions) -> None:
        config = loaded.model.config
        self._wanted = options.draft != "none"
        self._placeholders = {getattr(config, f"{kind}_token_id", None) for kind in ("image", "video", "audio")}
        self._vocabulary = config.get_text_config().vocab_size
        self._model = None
        self.placement: Mapping[str, int] = {}
        self.notices: tuple[str, ...] = ()
        if draft is None:
            return
        if draft.tokenizer.get_vocab() != loaded.tokenizer.get_vocab():
            self.notices = ("The draft model has another vocabulary, so only n-grams are drafted.",)
        elif not (path := ComputePath(draft, fused=options.fused)).runner().checks_drafts:
            self.notices = ("The draft model cannot take a guess back, so only n-grams are drafted.",)
        else:
            self._model = DraftModel(path, sum(draft.placement.values()) / sum(loaded.placement.values()))
            self.placement = draft.placement

    def start(self, prompt: Prompt, runner: ModelRunner) -> Drafter | None:
        """A draft model would not see the pictures, so a prompt that has any gets n-grams alone."""
        if not self._wanted or prompt.raw_inputs or not runner.checks_drafts:
            return None
        return Drafter(self._placeholders, self._vocabulary, None if prompt.media else self._model)


def _matched(tokens: list[int], distance: int) -> int:
    most = min(max(PRIORS), len(tokens) - distance) if distance else 0
    return next((i for i in range(most) if tokens[-1 - i] != tokens[-1 - i - distance]), most)


def _worth_trying(chances: list[float], cost: float, fixed_cost: float) -> int:
    """How many guesses give the most tokens for their time. `chances` are each one's, if those before it are right."""
    best, count, expected, reached = _LEAST_GAIN, 0, 1.0, 1.0
    for tried, chance in enumerate(chances, 1):
        reached *= chance
        expected += reached
        if (gain := expected / (1 + fixed_cost + tried * cost)) > best:
            best, count = gain, tried
    return count
