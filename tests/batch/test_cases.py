"""Tables as people save them, and the files that they may reach."""

import csv
import datetime
import io
import json
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.batch.bundles import bundled_cases, unpack
from hub.batch.cases import Case, beside, files_under, table_cases
from hub.core.errors import InvalidRequest

ROWS = [
    ["file", "prompt", "expected"],
    ["pics/a.png", 'Größe, bitte; "genau"?', "12,50 €"],
    ["", "Zwei\nZeilen für Müller", "007"],
]


def as_csv(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


def as_workbook(merged=(), **sheets):
    workbook, data = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for number, row in enumerate(rows, 1):
            for column, cell in enumerate(row, 1):
                value, number_format = cell if isinstance(cell, tuple) else (cell, None)
                written = sheet.cell(number, column, value)
                written.number_format = number_format or written.number_format
        for place in merged:
            sheet.merge_cells(place)
    workbook.save(data)
    return data.getvalue()


def lay_out(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def read(folder, content, name="cases.csv", remarks=None):
    (table := folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return table_cases(table, beside(table), [] if remarks is None else remarks)


SAVED = {
    "clean.csv": as_csv(ROWS),
    "semicolons.csv": as_csv(ROWS, ";"),
    "tabs.tsv": as_csv(ROWS, "\t"),
    "bom.csv": as_csv(ROWS).encode("utf-8-sig"),
    "utf16.csv": as_csv(ROWS, "\t").encode("utf-16"),
    "windows.CSV": as_csv(ROWS, ";").encode("cp1252"),
    "mac.csv": as_csv(ROWS, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "case.csv": as_csv([[" File", "PROMPT ", "Expected"], *ROWS[1:]]),
    "empty-rows.csv": as_csv([[], ROWS[0], ["", "", ""], ROWS[1], [], ROWS[2], [" ", "", ""]], ";"),
    "title.csv": "sep=;\nPrompt\nMy cases, of March\n" + as_csv(ROWS, ";"),
    "padded.csv": as_csv([["", *row, "", ""] for row in ROWS]),
    "joined.csv": as_csv(ROWS[:2]) + as_csv(ROWS[::2]),
    "reordered.csv": as_csv([row[::-1] for row in ROWS]),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(json.dumps(dict(zip(ROWS[0], row, strict=True))) for row in ROWS[1:]),
    "sheets.xlsx": as_workbook(Notes=[["Read me"]], Cases=[["My cases"], [], *ROWS]),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_gives_the_same_cases_however_it_was_saved(tmp_path, name):
    lay_out(tmp_path, "pics/a.png")
    assert read(tmp_path, SAVED[name], name) == [
        Case("pics/a.png", (tmp_path / "pics/a.png",), ROWS[1][1], "12,50 €"),
        Case("", (), ROWS[2][1], "007"),
    ]


texts = st.text('ab ,;|\t"\n=é猫', min_size=1).map(str.strip).filter(bool)


@settings(max_examples=60)
@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_any_text_survives_any_delimiter(tmp_path_factory, rows, delimiter):
    cases = read(tmp_path_factory.getbasetemp(), as_csv([("prompt", "expected"), *rows], delimiter))
    assert [(case.prompt, case.expected) for case in cases] == rows


def test_a_lone_column_needs_no_quotes_and_a_cell_may_be_long(tmp_path):
    cases = read(tmp_path, f'prompt\nHello, world; hi\n"Yes, quoted"\n{"x" * 200_000}\n')
    assert [case.prompt for case in cases] == ["Hello, world; hi", "Yes, quoted", "x" * 200_000]


def test_a_workbook_gives_what_its_cells_show(tmp_path):
    shown = [
        (42, "42"), (0, "0"), (0.1 + 0.2, "0.3"), (True, "TRUE"), (datetime.date(2026, 3, 1), "2026-03-01"),
        ((12.5, "#,##0.00"), "12.50"), ((0.15, "0%"), "15%"), ((7, "000"), "007"), ((2.5, "0"), "3"),
        ((12.99, "[$$-409]#,##0.00;[Red]-0"), "12.99"), ((12.9, '_-* #,##0.00\\ "€"_-'), "12.90"),
        ((1.25, "0.##"), "1.25"), ((1.2, "0.0#"), "1.2"), ((0.000012, "0.00E+00"), "0.000012"),
        ((1.5, "0 ?/?"), "1.5"), ((1234.5, "0,"), "1234.5"),
    ]  # fmt: skip
    cases = read(tmp_path, as_workbook(One=[["expected"], *([cell] for cell, _ in shown)]), "cases.xlsx")
    assert [case.expected for case in cases] == [text for _, text in shown]


def test_a_merged_cell_counts_in_each_of_its_rows_that_is_a_case(tmp_path):
    rows = [["Prompt"], ["prompt", "expected"], ["Cat?", "yes"], ["Dog?"], ["Tall?", "no"], [], ["Open?"]]
    cases = read(tmp_path, as_workbook(["A1:B1", "B3:B4", "A5:A6", "B5:B6"], One=rows), "cases.xlsx")
    assert [(case.prompt, case.expected) for case in cases] == [
        ("Cat?", "yes"),
        ("Dog?", "yes"),
        ("Tall?", "no"),
        ("Open?", ""),
    ]


def test_what_is_left_out_is_said(tmp_path):
    remarks = []
    read(tmp_path, as_workbook(A=[["Title"], ["image", "prompt"], ["a.png", "Hi"]], B=ROWS), "t.xlsx", remarks)
    assert remarks == [
        "The header of t.xlsx is in row 2, and what stands above it is left out.",
        "Of t.xlsx, the sheet A is read, and not B.",
        "Of t.xlsx, only file, prompt, expected are read, and not image.",
    ]


def test_a_bad_row_is_a_case_with_a_problem(tmp_path):
    crowded, missing, good = read(tmp_path, "file,prompt\n,Hello, world\ngone.png,Hi\n,Fine\n")
    assert "Row 2 of cases.csv has more cells" in crowded.problem
    assert "There is no file gone.png" in missing.problem
    assert good == Case(prompt="Fine")
    torn, values = read(tmp_path, '{"prompt": \n{"Prompt": "\\ud83d", "expected": {"a": 0}, "file": null}', "c.jsonl")
    assert "Line 1 of c.jsonl is not a JSON object" in torn.problem
    assert values == Case(prompt="\ufffd", expected='{"a": 0}')


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "image,label\na.png,cat", "none of the columns file, prompt, expected. It begins 'image,label'"),
        ("t.csv", 'prompt,expected\n"Open,1\nNext,2', "Row 2 of t.csv opens a quote that never closes"),
        ("t.csv", 'prompt,expected\n"A "b" c",1', "Row 2 of t.csv has a quote inside"),
        ("t.csv", "prompt,Prompt,file\na,b,c", "two columns named prompt"),
        ("t.jsonl", '{"question": "Hi"}', "no line with file, prompt, expected"),
        ("t.xlsx", as_workbook(A=ROWS)[:900], "cut off or damaged"),
        ("t.xlsx", "prompt\nHi", "cut off or damaged"),
    ],
    ids=range(7),
)
def test_a_table_that_cannot_be_read_is_refused_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InvalidRequest, match=cause):
        read(tmp_path, content, name)


def test_a_cell_names_one_file_or_several_in_any_spelling(tmp_path):
    lay_out(tmp_path, "pics/a.png", "b;c.png")
    cases = read(tmp_path, "file,prompt\npics\\a.png; pics/a.png\nb;c.png\n")
    assert [case.files for case in cases] == [(tmp_path / "pics/a.png",) * 2, (tmp_path / "b;c.png",)]


def test_a_folder_is_listed_as_people_count_without_the_systems_files_or_circles(tmp_path):
    lay_out(tmp_path, "10.png", "2.png", "b/1.png", ".DS_Store", "Thumbs.db", ".git/config", "~$open.docx")
    (tmp_path / "b/up").symlink_to(tmp_path)
    assert [file.relative_to(tmp_path).as_posix() for file in files_under(tmp_path)] == ["2.png", "10.png", "b/1.png"]


def test_a_table_in_a_bundle_reaches_only_what_came_with_it(tmp_path):
    lay_out(tmp_path, "secret.txt", "in/a.png", "in/1.png", "in/wow.png", "in/spare.png")
    names = ["C:\\photos\\A.PNG", "wow!.png", "../secret.txt", tmp_path / "secret.txt", "http://127.0.0.1:1/b.png"]
    (tmp_path / "in/cases.csv").write_text(as_csv([[name] for name in ["file", *names, "cats/1.png", "dogs/1.png"]]))
    remarks = []
    cases = bundled_cases(tmp_path / "in", remarks)
    assert [case.files for case in cases] == [(tmp_path / "in/a.png",), (tmp_path / "in/wow.png",), *[()] * 5]
    assert all("did not come with the table" in case.problem for case in cases[2:5])
    assert all("cannot be told apart" in case.problem for case in cases[5:])
    assert remarks == ["Left out, since no row names them: 2 files, such as 1.png."]


def test_an_archive_keeps_its_folders_and_stays_inside_its_own(tmp_path):
    with zipfile.ZipFile(tmp_path / "cases.zip", "w") as archive:
        for name in ("set/cats/1.png", "set/dogs/1.png", "../out.png"):
            archive.writestr(name, name)
        archive.writestr("set/cases.jsonl", '{"file": ["dogs/1.png", "cats/1.png"]}')
    unpack(tmp_path / "cases.zip", tmp_path / "in")
    (case,) = bundled_cases(tmp_path / "in", [])
    assert [file.read_text() for file in case.files] == ["set/dogs/1.png", "set/cats/1.png"]
    assert not (tmp_path / "out.png").exists()


def test_a_missing_file_is_not_taken_from_another_folder(tmp_path):
    lay_out(tmp_path, "dogs/1.png")
    (tmp_path / "cases.csv").write_text("file\ncats/1.png\ndogs/1.png\nD:\\pets\\dogs\\1.png")
    assert [case.files for case in bundled_cases(tmp_path, [])] == [(), *[(tmp_path / "dogs/1.png",)] * 2]
