"""Scores, and what may be concluded from them."""

import random

import pytest

from hub.batch.experiment import Candidate, Experiment
from hub.batch.scoring import grade
from hub.batch.statistics import chance_of, interval

ONE = (Candidate("a/b"),)
RECEIPT = '{"shop": "Café", "total": 12.5, "paid": true, "items": [{"n": 1}, {"n": 2}]}'


@pytest.mark.parametrize(
    ("metric", "answer", "expected", "score"),
    [
        (None, "It says GATE\n47.", "gate 47", 1),
        (None, "Die STRASSE, Cafe\u0301", "straße, café", 1),
        (None, "gate 4", "gate 47", 0),
        (None, "anything", "", None),
        (None, "A kitten.", '["cat", "kitten"]', 1),
        ("json", 'Here: [{"a": 1}, {"a": 2}]', '[{"a": 1}, {"a": 2}]', 1),
        ("exact", " Paris\n", "Paris", 1),
        ("exact", "Paris.", "Paris", 0),
        ("cer", "sitting", "kitten", 0.5),
        ("cer", "a long and wrong answer", "no", 0),
        ("json", f"Here it is:\n```json\n{RECEIPT}\n```", RECEIPT, 1),
        ("json", '{"shop": " CAFÉ", "total": "12.50", "paid": 1, "items": [{"n": 1}], "more": 0}', RECEIPT, 3 / 5),
        ("json", '{"a": [1, 2, 3]}', '{"a": [1]}', 1 / 3),
        ("json", 'Sure! {"id": 7} Done.', '{"id": "007"}', 0),
        ("json", "{}", '{"a": null}', 1),
        ("json", "no JSON", '{"a": null}', 0),
        ("json", "{}", "no JSON", None),
    ],
)
def test_scores(metric, answer, expected, score):
    assert grade(answer, expected, Experiment(candidates=ONE, metric=metric)).score == score


def test_with_a_schema_json_is_compared_by_field_and_other_text_is_looked_for():
    experiment, answer = Experiment(candidates=ONE, schema={}), '{"total": 12.5, "shop": "Inn"}'
    assert grade(answer, '{"shop": "Café", "total": 12.50}', experiment).fields == {"shop": False, "total": True}
    assert grade(answer, "12.5", experiment).score == 1
    assert grade(answer, "{'total': 12.5}", experiment).score is None


def test_a_schemas_fields_go_into_objects_and_through_references():
    shop = {"properties": {"name": {}, "parent": {"$ref": "#/$defs/Shop"}}}
    schema = {"properties": {"shop": {"$ref": "#/$defs/Shop"}, "items": {"type": "array"}}, "$defs": {"Shop": shop}}
    assert Experiment(candidates=ONE, schema=schema).fields == ["shop.name", "shop.parent", "items"]
    assert Experiment(candidates=ONE, schema={"$ref": "#/$defs/x", "$defs": []}).fields == []


def test_candidates_are_named_by_what_sets_them_apart():
    def labels(*candidates):
        return Experiment(candidates=candidates).labels

    assert labels(Candidate("a/b"), Candidate("a/b", "4bit")) == ["b, full precision", "b, 4-bit"]
    assert labels(Candidate("a/b", prompt="x"), Candidate("c/b", prompt="y")) == ["a/b, prompt 1", "c/b, prompt 2"]
    assert labels(Candidate("b"), Candidate("b", engine="http://me:secret@host:8/v1")) == ["b, local", "b, on host:8"]


@pytest.mark.parametrize(
    ("right", "count", "bounds"), [(8, 10, (0.4794, 0.9541)), (0, 10, (0, 0.3209)), (1, 1, (0.1675, 1))]
)
def test_the_interval_of_rights_and_wrongs_is_agresti_and_coulls(right, count, bounds):
    assert interval([1] * right + [0] * (count - right)) == pytest.approx(bounds, abs=1e-4)


@pytest.mark.parametrize("count", [3, 10, 60])
@pytest.mark.parametrize("shape", [(8, 1), (0.3, 0.1), (20, 20)])
def test_the_interval_of_partial_scores_holds_their_true_mean(count, shape):
    rng, mean = random.Random(0), shape[0] / sum(shape)
    found = [interval([rng.betavariate(*shape) for _ in range(count)]) for _ in range(300)]
    assert sum(low <= mean <= high for low, high in found) >= 0.92 * len(found)


@pytest.mark.parametrize("count", [5, 10, 20, 30])
def test_the_interval_allows_for_a_rare_disaster_among_near_perfect_scores(count):
    rng = random.Random(0)
    found = [interval([rng.uniform(0.96, 1) * (rng.random() > 0.1) for _ in range(count)]) for _ in range(2000)]
    assert sum(low <= 0.9 * 0.98 <= high for low, high in found) >= 0.9 * len(found)


def test_close_scores_give_a_closer_interval_than_coin_flips():
    (low, high), (flips_low, flips_high) = interval([0.79, 0.81] * 50), interval([1] * 80 + [0] * 20)
    assert high - low < (flips_high - flips_low) / 3


@pytest.mark.parametrize(("wins", "losses", "chance"), [(0, 0, 1), (5, 0, 0.0625), (9, 1, 0.0215), (15, 6, 0.0784)])
def test_for_rights_and_wrongs_the_test_is_mcnemars(wins, losses, chance):
    assert chance_of([1] * wins + [-1] * losses + [0] * 30) == pytest.approx(chance, abs=0.003)
