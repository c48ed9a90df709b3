"""How right an answer is, from 0 to 1."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from types import MappingProxyType
from typing import Any

from rapidfuzz.distance import Levenshtein

from hub.batch.experiment import Experiment

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?", re.ASCII)
_FENCED = re.compile(r"```\w*\s*(.*?)```", re.DOTALL)
_MISSING = object()


@dataclass(frozen=True)
class Grade:
    """There is no `score` without a usable expected answer. `fields` says which parts of JSON are right."""

    score: float | None = None
    fields: Mapping[str, bool] = field(default_factory=dict)


def grade(answer: str, expected: str, experiment: Experiment) -> Grade:
    if not expected:
        return Grade()
    if not is_by_field(expected, experiment):
        score = _TEXT_METRICS[experiment.metric or "contains"]
        return Grade(max(score(answer, one) for one in (expected, *alternatives(expected))))
    if (wanted := _parsed(expected)) is _MISSING:
        return Grade()
    fields = dict(_compared(wanted, json_in(answer), ""))
    return Grade(sum(fields.values()) / len(fields), fields)


def is_by_field(expected: str, experiment: Experiment) -> bool:
    if experiment.metric:
        return experiment.metric == "json"
    return experiment.schema is not None and expected.startswith(("{", "["))


def alternatives(expected: str) -> list[str]:
    """Where it is a JSON list of texts, any of them is a right answer."""
    texts = _parsed(expected) if expected.startswith("[") else None
    return texts if isinstance(texts, list) and all(isinstance(one, str) and one.strip() for one in texts) else []


def folded(text: str) -> str:
    """Without differences of case and spacing."""
    return " ".join(unicodedata.normalize("NFC", text.casefold()).split())


def json_in(answer: str) -> Any:
    """An answer's JSON, also where it stands in a code block or among some words."""
    spans = [answer[answer.find(opening) : answer.rfind(closing) + 1] for opening, closing in ("{}", "[]")]
    texts = [answer, *_FENCED.findall(answer)[:1], *sorted(spans, key=len, reverse=True)]
    return next((value for value in map(_parsed, texts) if value is not _MISSING), _MISSING)


def _contains(answer: str, expected: str) -> float:
    return float(folded(expected) in folded(answer))


def _exact(answer: str, expected: str) -> float:
    return float(_trimmed(expected) == _trimmed(answer))


def _right_characters(answer: str, expected: str) -> float:
    answer, expected = _trimmed(answer), _trimmed(expected)
    return max(0.0, 1 - Levenshtein.distance(expected, answer) / len(expected))


_TEXT_METRICS = MappingProxyType({"contains": _contains, "exact": _exact, "cer": _right_characters})


def _trimmed(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return _MISSING


def _compared(wanted: Any, got: Any, path: str) -> Iterator[tuple[str, bool]]:
    """Each expected value by its path. Other keys do not count, but each item too many in a list does."""
    prefix = f"{path}." if path else ""
    if isinstance(wanted, dict) and wanted:
        for key, value in wanted.items():
            yield from _compared(value, got.get(key) if isinstance(got, dict) else _MISSING, f"{prefix}{key}")
    elif isinstance(wanted, list) and wanted:
        items = got if isinstance(got, list) else []
        for index, value in enumerate(wanted):
            yield from _compared(value, items[index] if index < len(items) else _MISSING, f"{prefix}{index}")
        yield from ((f"{prefix}{index}", False) for index in range(len(wanted), len(items)))
    else:
        yield path or "answer", _comparable(wanted) == _comparable(got)


def _comparable(value: Any) -> object:
    """12.5 is "12.50", but 7 is not "007", nor 1 true."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float) or (isinstance(value, str) and _NUMBER.fullmatch(value.strip())):
        return Decimal(str(value))
    return folded(value) if isinstance(value, str) else value
