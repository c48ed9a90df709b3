"""How sure a score is, and whether two differ."""

import math
from collections.abc import Sequence
from statistics import NormalDist

CONFIDENCE = 0.95
_MOST_ENUMERATED = 14


def interval(scores: Sequence[float]) -> tuple[float, float]:
    """Agresti and Coull's interval for the mean: about two scores of 0 and two of 1 join those that were seen.

    They stand for the outliers that a few cases have not met, so that alike scores do not pass for certainty.
    """
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    count = len(scores) + z * z
    mean, square = ((sum(score**power for score in scores) + z * z / 2) / count for power in (1, 2))
    reach = z * math.sqrt((square - mean * mean) / count)
    return max(0.0, mean - reach), min(1.0, mean + reach)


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
