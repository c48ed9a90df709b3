"""How sure a score is, and whether two differ."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

CONFIDENCE = 0.95
_MOST_ENUMERATED = 14


def interval(scores: Sequence[float]) -> tuple[float, float]:
    """Wilson's interval for the mean. Scores between 0 and 1 vary less than coin flips, and so count as more cases.

    Two flips are added to their variance, so that a few alike scores do not pass for certainty.
    """
    mean, z = fmean(scores), NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    flip = mean * (1 - mean)
    spread = (sum((score - mean) ** 2 for score in scores) / flip + 2) / (len(scores) + 2) if flip > 0 else 1
    count = len(scores) / spread
    centre, reach = mean + z * z / (2 * count), z * math.sqrt(flip / count + (z / (2 * count)) ** 2)
    low, high = ((centre + sign * reach) / (1 + z * z / count) for sign in (-1, 1))
    return max(0.0, min(mean, low)), min(1.0, max(mean, high))


def chance_of(differences: Sequence[float]) -> float:
    """The paired sign-flip test: how often two equal candidates would be at least this far apart, either way."""
    sizes, lead = [abs(difference) for difference in differences if difference], abs(sum(differences))
    if len(sizes) > _MOST_ENUMERATED:
        deviation = math.sqrt(sum(size * size for size in sizes))
        return min(1.0, 2 * NormalDist(0, deviation).cdf(min(sizes) - lead))
    leads = [0.0]
    for size in sizes:
        leads = [earlier + signed for earlier in leads for signed in (size, -size)]
    return sum(abs(other) >= lead - 1e-9 for other in leads) / len(leads)
