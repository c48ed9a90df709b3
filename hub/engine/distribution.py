"""From logits to a token, without sorting the vocabulary or copying it off its device.

transformers' processors decide which tokens stay. They are shown a shortlist that is sure to hold every token
they would keep, so the result is the one that they give on the whole vocabulary.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from hub.core.events import Token
from hub.core.request import Sampling

Floats = NDArray[np.float32]
Ids = NDArray[np.int64]

BLOCK = 128
_GREEDY_BELOW = 1e-5
_NUCLEUS_FLOORS = (1e-2, 1e-3, 1e-4, 1e-6)  # Tried in turn, as shares of the likeliest token's probability.
_LEAST_LOGPROB = -9999.0  # JSON has no infinity.


class Scores:
    """A row of float32 scores, which stays on its device. The host sees a figure for each block, and shortlists."""

    def __init__(self, row: Tensor) -> None:
        spare = -len(row) % BLOCK
        self._blocks = (torch.nn.functional.pad(row, (0, spare), value=-math.inf) if spare else row).view(-1, BLOCK)
        self._peaks = self._blocks.amax(1).cpu().numpy()
        self.peak = float(self._peaks.max())

    def block(self, index: int) -> Floats:
        return self._blocks[index].cpu().numpy()

    def best(self) -> int:
        index = int(self._peaks.argmax())
        return index * BLOCK + int(self.block(index).argmax())

    def at_least(self, floor: float) -> tuple[Ids, Floats]:
        """The tokens that reach `floor` and are not ruled out, with their scores."""
        floor = max(floor, float(np.finfo(np.float32).min))
        indices = np.flatnonzero(self._peaks >= floor)
        scores = self._blocks[torch.from_numpy(indices)].cpu().numpy().ravel()
        found = np.flatnonzero(scores >= floor)
        return indices[found // BLOCK] * BLOCK + found % BLOCK, scores[found]

    def holding_top(self, count: int) -> tuple[Ids, Floats]:
        """A few tokens that include the `count` best and their ties: that many blocks' peaks are that many scores."""
        return self.at_least(np.partition(self._peaks, -count)[-count] if count <= len(self._peaks) else -math.inf)

    def masses(self, temperature: float) -> Floats:
        """Each block's probability, scaled so that the likeliest token's is 1."""
        return (self._blocks - self.peak).div_(temperature).exp_().sum(1).cpu().numpy()

    def weights(self, scores: Floats, temperature: float) -> Floats:
        """Some tokens' probabilities, on the scale of `masses`."""
        return np.exp((scores - np.float32(self.peak)) / np.float32(temperature))


def sample(scores: Scores, sampling: Sampling, random: np.random.Generator) -> int:
    if kept := shortlist(scores, sampling):
        ids, weights = kept
        return int(ids[_draw(weights, random)])
    index = _draw(scores.masses(_temperature(sampling)), random)
    return index * BLOCK + _draw(scores.weights(scores.block(index), _temperature(sampling)), random)


def shortlist(scores: Scores, sampling: Sampling) -> tuple[Ids, Floats] | None:
    """The tokens that may be drawn and their weights, after temperature, top-k, top-p and min-p in that order.

    `None` if nothing narrows the choice.
    """
    temperature, top_p = _temperature(sampling), 1.0 if sampling.top_p is None else sampling.top_p
    if temperature < _GREEDY_BELOW or top_p == 0:
        return np.array([scores.best()]), np.ones(1, np.float32)
    warpers = []
    if sampling.top_k:
        ids, kept = scores.holding_top(sampling.top_k)
        warpers.append(TopKLogitsWarper(sampling.top_k))
    elif top_p < 1:
        ids, kept, mass = _holding_nucleus(scores, temperature, top_p)
        top_p /= mass  # The processor sees the shortlist as the whole.
    elif sampling.min_p:
        ids, kept = scores.at_least(scores.peak + temperature * (math.log(sampling.min_p) - 1))
    else:
        return None
    if top_p < 1:
        warpers.append(TopPLogitsWarper(top_p))
    if sampling.min_p:
        warpers.append(MinPLogitsWarper(sampling.min_p))
    warped = torch.from_numpy((kept - np.float32(scores.peak)) / np.float32(temperature))[None]
    for warper in warpers:
        warped = warper(None, warped)
    return ids, np.exp(warped[0].numpy())


def with_logprobs(token_id: int, logits: Scores, alternatives: int) -> Token:
    """The token with its log-probability, and the likeliest tokens with theirs, in the model's raw distribution."""
    log_total = logits.peak + math.log(logits.masses(1.0).sum())

    def logprob(logit: float) -> float:
        return max(float(logit) - log_total, _LEAST_LOGPROB)

    best: list[Token] = []
    if alternatives:
        ids, kept = logits.holding_top(alternatives)
        best = [Token(int(ids[i]), logprob=logprob(kept[i])) for i in np.argsort(-kept, kind="stable")[:alternatives]]
    own = logits.block(token_id // BLOCK)[token_id % BLOCK]
    return Token(token_id, logprob=logprob(own), alternatives=tuple(best))


def _temperature(sampling: Sampling) -> float:
    return 1.0 if sampling.temperature is None else sampling.temperature


def _draw(weights: Floats, random: np.random.Generator) -> int:
    cumulative = weights.cumsum(dtype=np.float64)
    return int(cumulative.searchsorted(random.random() * cumulative[-1], side="right"))


def _holding_nucleus(scores: Scores, temperature: float, top_p: float) -> tuple[Ids, Floats, float]:
    """The likeliest tokens, enough of them to hold more than `top_p` of the probability, and how much they hold."""
    total = scores.masses(temperature).sum()
    for floor in _NUCLEUS_FLOORS:
        ids, kept = scores.at_least(scores.peak + temperature * math.log(floor))
        if (mass := float(scores.weights(kept, temperature).sum() / total)) > top_p:
            return ids, kept, mass
    return *scores.at_least(-math.inf), 1.0
