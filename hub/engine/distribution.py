"""From logits to probabilities, without sorting the vocabulary.

transformers' processors decide which tokens stay. They are shown a shortlist that is sure to hold every token
they would keep, so the result is the one that they give on the whole vocabulary.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from hub.core.events import Token
from hub.core.request import Sampling

Scores = NDArray[np.float32]
Ids = NDArray[np.intp]

_GREEDY_BELOW = 1e-5
_GROUPS = 256
_NUCLEUS_FLOORS = (1e-2, 1e-3, 1e-4, 1e-6)  # Tried in turn, as shares of the likeliest token's probability.
_LEAST_LOGPROB = -9999.0  # JSON has no infinity.


def distribution(scores: Scores, sampling: Sampling) -> tuple[Ids, Scores]:
    """The tokens that may be drawn and their weights, after temperature, top-k, top-p and min-p in that order."""
    temperature = 1.0 if sampling.temperature is None else sampling.temperature
    top_p = 1.0 if sampling.top_p is None else sampling.top_p
    if temperature < _GREEDY_BELOW or top_p == 0:
        return np.array([scores.argmax()]), np.ones(1, np.float32)
    warpers = []
    if sampling.top_k and sampling.top_k < len(scores):
        ids = _holding_top(scores, sampling.top_k)
        warpers.append(TopKLogitsWarper(sampling.top_k))
    elif top_p < 1:
        ids, mass = _holding_nucleus(_weights(scores, temperature), top_p)
        top_p /= mass  # The processor sees the shortlist as the whole.
    elif sampling.min_p:
        ids = np.flatnonzero(scores >= scores.max() + temperature * (math.log(sampling.min_p) - 1))
    else:
        return np.arange(len(scores)), _weights(scores, temperature)
    if top_p < 1:
        warpers.append(TopPLogitsWarper(top_p))
    if sampling.min_p:
        warpers.append(MinPLogitsWarper(sampling.min_p))
    shortlist = torch.from_numpy(scores[ids] / np.float32(temperature))[None]
    for warper in warpers:
        shortlist = warper(None, shortlist)
    return ids, _weights(shortlist[0].numpy(), 1.0)


def draw(ids: Ids, weights: Scores, random: np.random.Generator) -> int:
    """First a block of tokens, then one within it: a running sum over the whole vocabulary is slow."""
    start = _GROUPS * _draw_index(np.add.reduceat(weights, np.arange(0, len(weights), _GROUPS)), random)
    return int(ids[start + _draw_index(weights[start : start + _GROUPS], random)])


def with_logprobs(token_id: int, logits: Scores, alternatives: int) -> Token:
    """The token with its log-probability, and the likeliest tokens with theirs, in the model's raw distribution."""
    log_total = float(logits.max()) + math.log(_weights(logits, 1.0).sum())

    def logprob(of: int) -> float:
        return max(float(logits[of]) - log_total, _LEAST_LOGPROB)

    best: list[int] = []
    if alternatives:
        ids = _holding_top(logits, alternatives)
        best = ids[np.argsort(-logits[ids], kind="stable")[:alternatives]].tolist()
    return Token(token_id, logprob=logprob(token_id), alternatives=tuple(Token(i, logprob=logprob(i)) for i in best))


def _draw_index(weights: Scores, random: np.random.Generator) -> int:
    cumulative = weights.cumsum(dtype=np.float64)
    return int(cumulative.searchsorted(random.random() * cumulative[-1], side="right"))


def _weights(scores: Scores, temperature: float) -> Scores:
    """Probabilities, scaled so that the greatest is 1."""
    weights = scores - scores.max()
    if temperature != 1:
        weights /= np.float32(temperature)
    return np.exp(weights, out=weights)


def _holding_top(scores: Scores, count: int) -> Ids:
    """A few ids that include the `count` best and their ties.

    The best scores of `count` different groups are `count` scores, so nothing below the least of them is needed.
    """
    groups = max(_GROUPS, 4 * count)
    rows = len(scores) // groups
    leaders = scores[: rows * groups].reshape(rows, groups).max(axis=0) if rows else scores
    floor = np.partition(leaders, -count)[-count] if count <= len(leaders) else -np.inf
    return np.flatnonzero(scores >= floor if floor > -np.inf else scores > floor)


def _holding_nucleus(weights: Scores, top_p: float) -> tuple[Ids, float]:
    """The likeliest ids, enough of them to hold more than `top_p` of the probability, and how much they hold."""
    total = weights.sum()
    for floor in _NUCLEUS_FLOORS:
        ids = np.flatnonzero(weights >= floor)
        if (mass := float(weights[ids].sum() / total)) > top_p:
            return ids, mass
    return np.flatnonzero(weights), 1.0
