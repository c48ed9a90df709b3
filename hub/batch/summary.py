"""Each candidate's score and speed, and what can be said of their order."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from hub.batch.results import Outcome, Results
from hub.batch.statistics import CONFIDENCE, chance_of, interval
from hub.core.units import counted

_LIST_PLACE = re.compile(r"(^|\.)\d+(?=\.|$)")


@dataclass(frozen=True)
class Standing:
    """`scores` are by case. The other figures are means over the answers; a failed row counts in none."""

    label: str
    answered: int
    failed: int
    scores: Mapping[int, float]
    fields: Mapping[str, float]
    seconds: float
    tokens: float

    @property
    def score(self) -> float | None:
        return fmean(self.scores.values()) if self.scores else None

    @property
    def interval(self) -> tuple[float, float]:
        return interval(list(self.scores.values()))


@dataclass(frozen=True)
class Summary:
    cases: int
    standings: Sequence[Standing]
    verdicts: Sequence[str]

    @property
    def failed(self) -> int:
        return sum(standing.failed for standing in self.standings)

    @property
    def missing(self) -> int:
        return sum(self.cases - standing.answered - standing.failed for standing in self.standings)


def summarize(results: Results) -> Summary:
    standings = [_standing(label, results.outcomes(place)) for place, label in enumerate(results.labels)]
    return Summary(len(results.cases), standings, list(_verdicts(standings)))


def _standing(label: str, outcomes: list[Outcome]) -> Standing:
    answered = [outcome for outcome in outcomes if not outcome.failed]
    fields = defaultdict(list)
    for path, right in (field for outcome in answered for field in outcome.fields.items()):
        fields[_LIST_PLACE.sub("[]", path)].append(right)
    return Standing(
        label,
        answered=len(answered),
        failed=len(outcomes) - len(answered),
        scores={outcome.number: outcome.score for outcome in answered if outcome.score is not None},
        fields={path: fmean(rights) for path, rights in fields.items()},
        seconds=fmean([outcome.seconds for outcome in answered] or [0]),
        tokens=fmean([outcome.tokens for outcome in answered] or [0]),
    )


def _verdicts(standings: Sequence[Standing]) -> Iterator[str]:
    """The best against each other one, on the cases that both have. Any pair could have come up, so all count."""
    ranked = sorted((one for one in standings if one.scores), key=lambda one: -(one.score or 0))
    for other in ranked[1:]:
        best = ranked[0]
        differences = [score - other.scores[case] for case, score in best.scores.items() if case in other.scores]
        cases = counted(len(differences), "case")
        wins, losses = sum(one > 0 for one in differences), sum(one < 0 for one in differences)
        if chance_of(differences) > (1 - CONFIDENCE) / math.comb(len(ranked), 2):
            tally = (
                f"the first is better in {wins:,}, the second in {losses:,}" if wins or losses else "they score alike"
            )
            yield f"Too few cases to tell [{best.label}] from [{other.label}]: of {cases}, {tally}."
            continue
        if sum(differences) < 0:
            best, other, wins, losses = other, best, losses, wins
        yield f"[{best.label}] beats [{other.label}]: of {cases}, it is better in {wins:,} and worse in {losses:,}."
