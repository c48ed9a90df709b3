"""What the entries come to: ratings by model, and votes by pair of models."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from hub.chats.feedback.store import EntrySummary

_MIRRORED = {"a": "b", "b": "a"}


def tally_ratings(summaries: Iterable[EntrySummary]) -> dict[str, Counter[str]]:
    """The most rated first."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for rating in (summary for summary in summaries if not summary.second):
        counts[rating.first][rating.verdict] += 1
    return dict(sorted(counts.items(), key=lambda item: -item[1].total()))


def tally_votes(summaries: Iterable[EntrySummary]) -> dict[tuple[str, str], Counter[str]]:
    """A pair is the same whichever of the two was side A. `a` counts the wins of its first."""
    counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for vote in (summary for summary in summaries if summary.second):
        if vote.first <= vote.second:
            counts[vote.first, vote.second][vote.verdict] += 1
        else:
            counts[vote.second, vote.first][_MIRRORED.get(vote.verdict, vote.verdict)] += 1
    return dict(sorted(counts.items(), key=lambda item: -item[1].total()))
