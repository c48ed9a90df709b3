import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.output.table_markup import split_tables
from hub.output.tables import Cell, Table

PLAIN = Table(((Cell("Item"), Cell("Price")), (Cell("Tea"), Cell("3"))))
MERGED = Table(((Cell("A", 2, 2), None, Cell("B")), (None, None, Cell("")), (Cell("C", 1, 3), None, None)))


def csv_rows(table):
    return list(csv.reader(io.StringIO(table.to_csv(), newline="")))


@pytest.mark.parametrize(
    "markup",
    [
        "<fcel>Item<fcel>Price<nl><fcel>Tea<fcel>3<nl>",
        "<fcel>Item<fcel>Price<nl>\n<fcel>Tea<fcel>3",
        "<otsl><ched>Item<ched>Price<nl><fcel>Tea<fcel>3<nl></otsl>",
        "| Item | Price |\n|:--|--:|\n| Tea | 3 |",
        "Item | Price\n--- | ---\nTea | 3",
        "<table><thead><tr><th>Item</th><th>Price</th></tr></thead>\n<tr><td><b>Tea</b></td><td>3</td></tr></table>",
        "<TABLE border=1><tr><td>Item<td>Price<tr><td>Tea<td>3</TABLE>",
    ],
)
def test_every_markup_gives_the_same_table_between_its_prose(markup):
    assert split_tables(markup) == [PLAIN]
    assert split_tables(f"Before\n\n{markup}\n\nAfter") == ["Before", PLAIN, "After"]


def test_merged_cells():
    assert split_tables("<fcel>A<lcel><fcel>B<nl><ucel><xcel><ecel><nl><fcel>C<lcel><lcel><nl>") == [MERGED]
    assert '<td rowspan="2" colspan="2">A</td><td>B</td>' in MERGED.to_markdown()
    assert csv_rows(MERGED) == [["A", "", "B"], ["", "", ""], ["C", "", ""]]


@pytest.mark.parametrize(
    "markup",
    [
        "<fcel>a<nl><fcel>b<fcel>c<fcel>d<nl><fcel>e<fcel>f",
        "| a |\n|---|\n| b | c | d |\n| e | f",
        "<table><tr><td>a<tr><td>b<td>c<td>d<tr><td>e<td>f",
    ],
)
def test_ragged_and_cut_off_rows_lose_no_cell(markup):
    (table,) = split_tables(markup)
    assert csv_rows(table) == [["a", "", ""], ["b", "c", "d"], ["e", "f", ""]]


def test_rows_without_a_rule_are_a_table_only_when_one_was_asked_for():
    rows = "Item | Price\nTea | 3"
    assert split_tables(rows) == [rows]
    assert split_tables(rows, bare_rows=True) == [PLAIN]


def test_an_absurd_span_stays_small():
    (table,) = split_tables('<table><tr><td rowspan="999999" colspan="99999999999">a</table>')
    assert (len(table.grid), len(table.grid[0])) == (1, 100)


def test_markup_in_a_cell_stays_text():
    (table,) = split_tables("<fcel><script>x</script> | y<fcel>b<nl>")
    assert table.to_markdown().startswith(r"| &lt;script&gt;x&lt;/script&gt; \| y | b |")
    assert "<script>" not in table.to_html()


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1", "-1-cmd|' /C calc'!A0"])
def test_no_cell_becomes_a_formula(text):
    assert csv_rows(Table(((Cell(text),),))) == [[f"'{text}"]]


@pytest.mark.parametrize("text", ["-5", "+3.5%", "-1,200.50", "-", "a=b", 'say "x", then\ny'])
def test_numbers_and_words_are_saved_as_they_are(text):
    assert csv_rows(Table(((Cell(text),),))) == [[text]]


WORDS = st.text("ab|<>&=\"'é", max_size=4)
OTSL_CELLS = st.tuples(st.sampled_from(["fcel", "ecel", "lcel", "ucel", "xcel"]), st.just("") | WORDS)
OTSL_ROWS = st.lists(st.lists(OTSL_CELLS, min_size=1, max_size=5), min_size=1, max_size=5)


@given(OTSL_ROWS)
def test_any_otsl_tiles_a_rectangle_keeps_its_text_and_survives_saving(rows):
    (table,) = split_tables("".join("".join(f"<{tag}>{text}" for tag, text in row) + "<nl>" for row in rows))

    cells = {(y, x): cell for y, row in enumerate(table.grid) for x, cell in enumerate(row) if cell}
    covered = [(y + dy, x + dx) for (y, x), c in cells.items() for dy in range(c.rows) for dx in range(c.columns)]
    assert sorted(covered) == [(y, x) for y in range(len(rows)) for x in range(max(map(len, rows)))]
    assert all(cells[y, x].text == text for y, row in enumerate(rows) for x, (_, text) in enumerate(row) if text)
    assert split_tables(table.to_html()) == split_tables(table.to_markdown()) == [table]


PIECES = ["<table>", "</table>", "<tr>", "<td>", "<td rowspan=2 colspan=2>", "<fcel>", "<ucel>", "<nl>", "|", "-", "\n"]


@given(st.lists(st.sampled_from([*PIECES, "<![", "<!--", " ", "x"]), max_size=30), st.booleans())
def test_any_text_gives_rectangles(pieces, bare_rows):
    for block in split_tables("".join(pieces), bare_rows=bare_rows):
        assert block.strip() if isinstance(block, str) else len({len(row) for row in block.grid}) == 1
