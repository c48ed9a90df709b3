"""The output file: what is written is read back, wherever a crash cuts it."""

import csv
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.batch.cases import Case
from hub.batch.experiment import Candidate, Experiment
from hub.batch.keys import row_keys
from hub.batch.rows import ResultRow, RowFile
from hub.core.errors import InvalidRequest

ROW = ResultRow(answer='Größe: "猫",\nmore', seconds=1.5, prompt_tokens=7, key="k" * 21)


@settings(max_examples=60)
@given(st.text("=+-@'\" \t\n,;a1＝\u2028", max_size=6), st.sampled_from(["csv", "jsonl"]))
def test_any_text_comes_back_and_none_is_a_formula(tmp_path_factory, text, kind):
    file, row = RowFile(tmp_path_factory.getbasetemp() / f"out.{kind}"), replace(ROW, answer=text, file=text)
    file.replace([row])
    assert list(file.read()) == [row]
    if kind == "jsonl":
        assert [json.loads(line)["answer"] for line in file.path.read_text("utf-8").splitlines()] == [text]
        return
    with file.path.open(encoding="utf-8", newline="") as written:
        cell = next(csv.DictReader(written))["answer"]
    assert not cell.lstrip().startswith(("=", "＝", "@", "+a", "-a", "+1+", "-1-"))


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize("whole", [0, 2])
def test_a_row_that_was_cut_anywhere_costs_only_itself(tmp_path, kind, whole):
    file = RowFile(tmp_path / f"out.{kind}")
    file.replace([ROW] * whole)
    start = file.path.stat().st_size
    file.append(ROW)
    data = file.path.read_bytes()
    for end in range(start + 9, len(data) - 2):
        file.path.write_bytes(data[:end])
        assert list(file.read()) == [ROW] * whole


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "file,prompt,expected\na.png,Hi,cat\n"),
        ("a.csv", "name,age\nA,3\n"),
        ("a.csv", '"never closed'),
        ("a.jsonl", '{"prompt": "Hi"}\n'),
        ("a.jsonl", "Notes\nof mine\n"),
    ],
)
def test_another_kind_of_file_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InvalidRequest, match="Name another file for the output"):
        list(RowFile(tmp_path / name).read())


@pytest.mark.parametrize("note", ["Looks good", "Looks good\r\n"])
def test_a_note_under_the_last_row_is_not_taken_for_a_torn_one(tmp_path, note):
    (file := RowFile(tmp_path / "out.csv")).replace([ROW])
    file.path.write_bytes(file.path.read_bytes() + note.encode())
    with pytest.raises(InvalidRequest, match="is no result"):
        list(file.read())


def test_a_field_named_like_a_formula_is_known_again(tmp_path):
    (file := RowFile(tmp_path / "out.csv", ["@type"])).replace([row := replace(ROW, answer='{"@type": "A"}')])
    assert list(file.read()) == [row]


def test_the_keys_of_saved_rows_stay_the_same(tmp_path):
    (file := tmp_path / "a.txt").write_text("A")
    cases = [Case("a.txt", (file,), "Hi"), Case(prompt="Hi"), Case(prompt="Hi")]
    keys = row_keys(cases, Experiment(candidates=(Candidate("a/b", "4bit"),)))
    assert list(keys) == [["k5595cc9123cc77bca2cb"], ["k3efd4d41968e0f484f96"], ["k129c19c5147bbe0f970c"]]
