from contextlib import closing

import pytest

from hub.batch.experiment import Candidate, Experiment
from hub.batch.saved_runs import SavedRuns
from hub.core.errors import Forbidden, InvalidRequest
from hub.service import OWNER, Caller
from tests.scripted import PATIENCE_SECONDS, Gate, ScriptedBackend, scripted_service

EXPERIMENT = Experiment(candidates=(Candidate("test/scripted"),), schema={"properties": {"b": {}, "a": {}}})


@pytest.fixture
def model():
    return ScriptedBackend()


@pytest.fixture
def service(model, tmp_path):
    with closing(scripted_service(model, data_dir=tmp_path)) as service:
        yield service


@pytest.fixture
def table(tmp_path):
    (tmp_path / "cases.csv").write_text("prompt,expected\nHi,hi\n")
    return tmp_path / "cases.csv"


def test_a_run_and_its_marks_open_again_without_the_uploads(service, table):
    run = SavedRuns(service).create(OWNER, [table], EXPERIMENT)
    assert run.job.wait(PATIENCE_SECONDS)
    run.results.mark(0, 0, "wrong")
    table.unlink()
    (record,) = (later := SavedRuns(service)).records(OWNER)
    assert (record.title, record.experiment) == ("cases.csv", EXPERIMENT)
    assert [(row.answer, row.score) for row in later.open(OWNER, record.id).results.rows()] == [("You said: Hi", 0)]


def test_a_run_of_the_first_format_opens(service, table, tmp_path):
    (folder := tmp_path / "runs" / ("a" * 16) / "files").mkdir(parents=True)
    table.rename(folder / table.name)
    (folder.parent / "run.json").write_text(
        '{"id": "aaaaaaaaaaaaaaaa", "title": "t", "created": 1, "cases": 1, "version": 1,'
        ' "experiment": {"candidates": [{"model": "test/scripted"}], "options": {"dtype": "float32"}}}'
    )
    (folder.parent / "rows.jsonl").write_text('{"case": 1, "answer": "Hi there", "key": "kfc85a2d841dd5a4a7936"}\n')
    assert [row.score for row in SavedRuns(service).open(OWNER, "a" * 16).results.rows()] == [1]


def test_runs_are_the_owners_alone_and_go_one_at_a_time(service, model, table):
    runs, visitor = SavedRuns(service), Caller("browser:1")
    model.say(gate := Gate())
    run_id = runs.create(OWNER, [table], EXPERIMENT).record.id
    gate.wait_until_reached()
    for call, *arguments in (
        (runs.records,),
        (runs.create, [table], EXPERIMENT),
        (runs.start, run_id),
        (runs.delete, run_id),
    ):
        with pytest.raises(Forbidden):
            call(visitor, *arguments)
    with pytest.raises(InvalidRequest, match="is under way"):
        runs.create(OWNER, [table], EXPERIMENT)
    with pytest.raises(InvalidRequest, match="no longer here"):
        runs.delete(OWNER, f"../runs/{run_id}")
    runs.delete(OWNER, run_id)
    model.wait_until_cancelled()
    assert runs.records(OWNER) == []


def test_a_refused_run_leaves_nothing(service, table, tmp_path):
    with pytest.raises(InvalidRequest, match=r"Two files are named cases\.csv"):
        SavedRuns(service).create(OWNER, [table, table], EXPERIMENT)
    assert list((tmp_path / "runs").iterdir()) == []
